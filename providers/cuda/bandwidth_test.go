package cuda_test

import (
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

// large is a size that puts a benchmark far beyond any GPU's L2 cache, or with -short a token of it.
func large(b *testing.B, size int) int {
	if !cudatest.Real() {
		b.Skip("it needs a GPU")
	}
	if testing.Short() {
		return max(size/64, 2)
	}
	return size
}

func bytesOf(t *tensor.Tensor) int64 { return int64(t.Shape().Len() * t.DType().Size()) }

// measure warms up, so that compiling and recording are not timed.
func measure(b *testing.B, bytes int64, work func() error) {
	succeed(b, work(), work(), work())
	b.SetBytes(bytes)
	b.ReportAllocs()
	for b.Loop() {
		if err := work(); err != nil {
			b.Fatal(err)
		}
	}
}

func measureModel(b *testing.B, bytes int64, c mt.Case, x, y *tensor.Tensor) {
	r, ctx := runnerOf(b, c, x, y), b.Context()
	measure(b, bytes, func() error { return r.Run(ctx) })
}

// BenchmarkBandwidth counts the bytes read and written on the device. Copy is the driver's own, and the limit.
func BenchmarkBandwidth(b *testing.B) {
	keep, rng := keeper(b), rand.New(rand.NewPCG(1, 1))
	side, edge, batch := large(b, 8192), large(b, 500), large(b, 256)
	random := func(shape ...int) *tensor.Tensor { return keep(cuda.Upload(0, mt.Random(rng, shape...))) }
	zeros := func(shape ...int) *tensor.Tensor { return keep(cuda.NewTensor(0, tensor.Float32, shape...)) }
	cube, square, result := random(edge, edge, edge), random(side, side), zeros(side, side)
	expand := func(shape ...int64) mt.Case {
		return mt.Case{Nodes: []*graph.Node{mt.Node("Expand", "x,to", "y", nil)}, Weights: mt.Tensors{"to": mt.Ints(shape...)}}
	}
	b.Run("Copy", func(b *testing.B) {
		to := zeros(edge, edge, edge)
		measure(b, 2*bytesOf(cube), func() error { return to.CopyFrom(cube) })
	})
	for _, c := range []struct {
		name  string
		model mt.Case
		x, y  *tensor.Tensor
	}{
		{"Transpose", oneNode("Transpose", mt.Attrs{"perm": []int64{2, 0, 1}}), cube, zeros(edge, edge, edge)},
		{"Tanh", oneNode("Tanh", nil), square, result},
		{"PermutedTanh", oneNode("Tanh", nil), keep(square.Permute(1, 0)), keep(result.Permute(1, 0))},
		{"TransposedTanh", mt.Case{Nodes: []*graph.Node{mt.Node("Transpose", "x", "t", nil), mt.Node("Tanh", "t", "y", nil)}}, square, result},
		{"ExpandInner", expand(int64(side), int64(side)), random(side, 1), result},
		{"ExpandThree", expand(int64(batch), 64, 8, 64, 8), random(1, 64, 1, 64, 1), zeros(batch, 64, 8, 64, 8)},
		{"Cast", oneNode("Cast", mt.Attrs{"to": int64(tensor.Float32)}), keep(cuda.NewTensor(0, tensor.Uint8, batch, 240, 320, 3)), zeros(batch, 240, 320, 3)},
	} {
		b.Run(c.name, func(b *testing.B) { measureModel(b, bytesOf(c.x)+bytesOf(c.y), c.model, c.x, c.y) })
	}
}

// BenchmarkUpload sends a batch of frames to the device. Copy is the driver's own from pinned memory, and the limit.
func BenchmarkUpload(b *testing.B) {
	keep, shape := keeper(b), []int{large(b, 32), 240, 320, 3}
	pinned, to := keep(cuda.NewPinned(0, tensor.Uint8, shape...)), keep(cuda.NewTensor(0, tensor.Uint8, shape...))
	b.Run("Copy", func(b *testing.B) { measure(b, bytesOf(to), func() error { return to.CopyFrom(pinned) }) })
	b.Run("Pinned", func(b *testing.B) { measureModel(b, bytesOf(to), oneNode("Identity", nil), pinned, to) })
	b.Run("Slice", func(b *testing.B) { measureModel(b, bytesOf(to), oneNode("Identity", nil), keep(pinned.Clone()), to) })
}
