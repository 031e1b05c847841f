// Command planar generates the sum and the maximum of several runs of float32, for pooling.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"

	"github.com/ortgo/ortgo/internal/gen/asm/typed"
)

func main() {
	ConstraintExpr("amd64,!noasm")
	merge("addRunsAVX2", typed.Float32.Add)
	merge("maxRunsAVX2", typed.Float32.Max)
	Generate()
}

func merge(name string, combine func(a, b typed.Value) typed.Value) {
	typed.Begin(name, "func(dst, src []float32, starts []int)", "is a merger.")
	dst, n := Load(Param("dst").Base(), GP64()), Load(Param("dst").Len(), GP64())
	src := Load(Param("src").Base(), GP64())
	starts, taps := Load(Param("starts").Base(), GP64()), Load(Param("starts").Len(), GP64())
	typed.Loop(n, 4, 8, 4, func(steps []typed.Step) {
		tap, run, results := GP64(), GP64(), make([]typed.Value, len(steps))
		nextRun := func() {
			MOVQ(Mem{Base: starts}.Idx(tap, 8), run)
			LEAQ(Mem{Base: src}.Idx(run, 4), run)
			INCQ(tap)
		}
		top, test := typed.NewLabel("tap"), typed.NewLabel("test")
		XORQ(tap, tap)
		nextRun()
		for i, step := range steps {
			results[i] = step.Load(run)
		}
		JMP(LabelRef(test))
		Label(top)
		nextRun()
		for i, step := range steps {
			VMOVAPS(combine(results[i], step.Load(run)), results[i])
		}
		Label(test)
		CMPQ(tap, taps)
		JL(LabelRef(top))
		for i, step := range steps {
			step.Store(dst, results[i])
		}
	})
	typed.Leave()
}
