// Command dgemm generates the tile of a float64 matrix product.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"

	"github.com/ortgo/ortgo/internal/gen/asm/target"
	"github.com/ortgo/ortgo/internal/gen/asm/typed"
)

const mr = 6

func main() {
	ConstraintExpr("amd64,!noasm")
	typed.Begin("tile"+target.Suffix, "func(sums, a, panel []float64, rows, rowStep, depth, depthStep int)", "is a tileKernel.")
	width := target.Choose(2, 4) // in vectors
	sums, weights, factor := target.Vectors[:mr*width], target.Vectors[mr*width:][:width], target.Vectors[(mr+1)*width]
	starts := rowStarts()
	panel, depth, step, k := Load(Param("panel").Base(), GP64()), typed.Argument("depth"), typed.Argument("depthStep"), GP64()
	for _, sum := range sums {
		VXORPD(sum, sum, sum)
	}
	XORQ(k, k)
	Label("step")
	for j, weight := range weights {
		VMOVUPD(Mem{Base: panel, Disp: j * target.VectorBytes}, weight)
	}
	for i, start := range starts {
		VBROADCASTSD(Mem{Base: start}.Idx(k, 8), factor)
		for j, weight := range weights {
			VFMADD231PD(factor, weight, sums[i*width+j])
		}
	}
	ADDQ(step, k)
	ADDQ(U32(width*target.VectorBytes), panel)
	DECQ(depth)
	JG(LabelRef("step"))
	out := Load(Param("sums").Base(), GP64())
	for i, sum := range sums {
		VMOVUPD(sum, Mem{Base: out, Disp: i * target.VectorBytes})
	}
	typed.Leave()
	Generate()
}

// rowStarts returns the address of each row of a. Those that do not exist repeat the last that does.
func rowStarts() []Register {
	starts, rows, step := []Register{Load(Param("a").Base(), GP64())}, typed.Argument("rows"), typed.Argument("rowStep")
	for i := 1; i < mr; i++ {
		next := GP64()
		LEAQ(Mem{Base: starts[i-1]}.Idx(step, 8), next)
		CMPQ(rows, U8(i))
		CMOVQLE(starts[i-1], next)
		starts = append(starts, next)
	}
	return starts
}
