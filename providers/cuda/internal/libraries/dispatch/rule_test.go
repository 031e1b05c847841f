package dispatch

import (
	"testing"

	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/gemm"
)

func problem(rows, depth, columns int, half bool) *gemm.Problem {
	return &gemm.Problem{Half: half, Rows: gemm.Axis{Size: rows}, Depth: gemm.Axis{Size: depth}, Columns: gemm.Axis{Size: columns}}
}

// The layers are the smallest of each network that the libraries won, and the largest of each that they lost.
func TestLayersGoToTheSideThatWasMeasuredFaster(t *testing.T) {
	for name, c := range map[string]struct{ got, want bool }{
		"MiniLM":                  {libraryWinsProduct(problem(128, 384, 1536, false)), false},
		"MiniLM in float16":       {libraryWinsProduct(problem(128, 384, 384, true)), true},
		"32 of MiniLM":            {libraryWinsProduct(problem(32*128, 384, 384, false)), true},
		"BERT":                    {libraryWinsProduct(problem(128, 768, 768, false)), true},
		"ResNet in TF32":          {libraryWinsConvolution(problem(112*112, 49*4, 64, false), true), false},
		"32 of ResNet":            {libraryWinsConvolution(problem(32*112*112, 49*4, 64, false), false), false},
		"32 of ResNet in TF32":    {libraryWinsConvolution(problem(32*56*56, 64, 64, false), true), true},
		"32 of ResNet in float16": {libraryWinsConvolution(problem(32*56*56, 64, 64, true), false), true},
	} {
		if c.got != c.want {
			t.Errorf("%s goes to a library: %v, want %v", name, c.got, c.want)
		}
	}
}
