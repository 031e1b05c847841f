package matmul

import (
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/nbits"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

// BenchmarkRowFromMemory multiplies one row by more matrices than the caches hold. The cases that only
// read, in one stream or in eight, show what memory can give.
func BenchmarkRowFromMemory(b *testing.B) {
	const k, n, total = 768, 3072, 192 << 20
	team, memory := pool.NewTeam(1), aligned.Make[float32](total/4)
	for i := range memory {
		memory[i] = 1.0 / 3
	}
	x, out := memory[:k], make([]float32, n)
	measure := func(name string, bytes int, multiply func(weights []float32, which int)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(bytes))
			for i := 0; b.Loop(); i = (i + 1) % (total / bytes) {
				multiply(memory[i*bytes/4:][:bytes/4], i)
			}
		})
	}
	measure("read/1", 4*k*n, func(weights []float32, _ int) { vmath.Dot(weights, weights) })
	measure("read/8", 4*k*n, func(weights []float32, _ int) {
		for i := 0; i < len(weights)/8; i += k {
			addDots(out[:8], x, matrix[float32]{&weights[i], 1, len(weights) / 8}, 0)
		}
	})

	plan := gemm.Layer{Plan: gemm.Plan{Product: gemm.Product{M: 1, A: x, StrideA: k, B: gemm.PackedIn(memory, k, n), C: out, StrideC: n}}}
	plan.Prepare(team)
	measure("float32", 4*k*n, func(weights []float32, _ int) {
		plan.B = gemm.PackedIn(weights, k, n)
		plan.Run(team)
	})

	half := HalfProduct{Layer: &plan, Weights: Halves{K: k, N: n}, Alpha: 1}
	half.Prepare(team)
	measure("float16", 2*k*n, func(weights []float32, _ int) {
		half.Weights.data = unsafe.Slice((*tensor.F16)(unsafe.Pointer(&weights[0])), k*n)
		half.Run()
	})

	shape := nbits.Shape{Depth: k, Columns: n, Bits: 4, Block: 32}
	blocks := shape.Blocks() * n
	narrow := make([]nbits.Weights, total/(k*n/2+4*blocks))
	for i := range narrow {
		narrow[i].Reserve(team, shape, false)
		narrow[i].Pack(team, nbits.Source{Data: make([]byte, k*n/2), Scales: memory[:blocks]})
	}
	for _, name := range []string{"int4", "int4/coarse"} {
		p := nbits.Plan{Weights: &narrow[0], In: x, Out: out, Int8: name != "int4"}
		p.Workspace = make([]float32, p.Prepare(team, 1))
		measure(name, k*n/2+4*blocks, func(_ []float32, which int) {
			p.Weights = &narrow[which]
			p.Run()
		})
	}
}
