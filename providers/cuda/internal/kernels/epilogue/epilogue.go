// Package epilogue adds a bias and a residual and applies an activation, for a library that cannot fuse them.
package epilogue

//go:generate go run ../ptxgen

import (
	"embed"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

//go:embed ptx
var ptx embed.FS

var (
	module = gpu.NewModule(ptx, "epilogue")
	// kernels are by the size of an element, and the number in a pack.
	kernels = map[[2]int]*gpu.Kernel{
		{4, 1}: module.Kernel("epilogue_float_1"), {4, 4}: module.Kernel("epilogue_float_4"),
		{2, 1}: module.Kernel("epilogue_half_1"), {2, 8}: module.Kernel("epilogue_half_8"),
	}
)

// Pass works in place on a result that has no gaps. Its operands are aligned to 16 bytes.
type Pass struct{ launch gpu.Launch[epilogueParams] }

// Plan takes the size of an element, and the count of the result's elements and of its columns.
func (f *Pass) Plan(size, count, columns int, hasBias bool, activation param.Activation) {
	pack := 16 / size
	if count%pack != 0 || hasBias && columns%pack != 0 {
		pack = 1
	}
	f.launch = gpu.Launch[epilogueParams]{
		Kernel: kernels[[2]int{size, pack}],
		Grid:   [3]int{gpu.CeilDiv(count/pack, blockThreads*threadPacks)}, Block: [3]int{blockThreads},
		Params: epilogueParams{Columns: param.NewFastDivmod(gpu.CeilDiv(columns, pack)), Count: int32(count / pack), Activation: activation},
	}
}

// Run takes 0 for an addend that is left out.
func (f *Pass) Run(q *gpu.Queue, y, bias, residual param.Pointer) error {
	p := &f.launch.Params
	p.Y, p.Bias, p.Residual = y, bias, residual
	return f.launch.Run(q)
}
