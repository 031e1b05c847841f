package matrix_test

import (
	"fmt"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
)

// BenchmarkLayers times a chain of layers that widen and narrow in turn. It is for tuning the choice of tiles.
func BenchmarkLayers(b *testing.B) {
	if !cudatest.Real() {
		b.Skip("it needs a GPU")
	}
	const layers = 16
	for _, s := range [][3]int{{1, 1024, 4096}, {16, 1024, 4096}, {128, 512, 2048}, {128, 1024, 4096}, {4096, 1024, 4096}, {100000, 64, 256}} {
		c := mt.Case{Inputs: mt.Tensors{"x0": mt.Random(rng, s[0], s[1])}, Weights: mt.Tensors{}}
		for i := range layers {
			c.Weights[fmt.Sprint("w", i)] = weights(s[1+i%2], s[2-i%2])
			c.Nodes = append(c.Nodes, mt.Node("MatMul", fmt.Sprintf("x%d,w%[1]d", i), fmt.Sprint("x", i+1), nil))
		}
		c.Nodes = append(c.Nodes, mt.Node("ReduceMax", fmt.Sprint("x", layers), "y", nil))
		for name, precision := range precisions {
			b.Run(fmt.Sprintf("%dx%dx%d/%s", s[0], s[1], s[2], name), func(b *testing.B) {
				x := mt.Must(cuda.Upload(0, c.Inputs["x0"]))
				runner := mt.Must(cudatest.Setup{Precision: precision}.Open(b, c, 0).NewRunner())
				defer runner.Close()
				run := func() {
					if err := runner.Run(b.Context()); err != nil {
						b.Fatal(err)
					}
				}
				if err := runner.Bind("x0", x); err != nil {
					b.Fatal(err)
				}
				run()
				run()
				for b.Loop() {
					run()
				}
				b.ReportMetric(2e-12*layers*float64(s[0])*float64(s[1])*float64(s[2])*float64(b.N)/b.Elapsed().Seconds(), "TFLOP/s")
			})
		}
	}
}
