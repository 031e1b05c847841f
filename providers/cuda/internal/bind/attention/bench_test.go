package attention_test

import (
	"fmt"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
)

// BenchmarkHeads chains layers, so that starting a run counts for little.
func BenchmarkHeads(b *testing.B) {
	if !cudatest.Real() {
		b.Skip("it needs a GPU")
	}
	const layers, heads = 16, 12
	for _, s := range [][4]int{{1, 128, 128, 32}, {1, 128, 128, 64}, {32, 128, 128, 64}, {32, 197, 197, 64}, {1, 2048, 2048, 128}, {1, 1, 256, 64}, {1, 1, 4096, 64}} {
		c := mt.Case{Inputs: mt.Tensors{"q0": random(s[0], heads, s[1], s[3]), "k": random(s[0], heads, s[2], s[3]), "v": random(s[0], heads, s[2], s[3])}}
		for i := range layers {
			c.Nodes = append(c.Nodes, mt.Node("Attention", fmt.Sprintf("q%d,k,v", i), fmt.Sprint("q", i+1), nil))
		}
		c.Nodes = append(c.Nodes, mt.Node("ReduceMax", fmt.Sprint("q", layers), "y", nil))
		b.Run(fmt.Sprint(s, "/float32"), func(b *testing.B) { cudatest.Setup{}.Time(b, c, layers) })
		b.Run(fmt.Sprint(s, "/tf32"), func(b *testing.B) { cudatest.Setup{Precision: cuda.TF32}.Time(b, c, layers) })
		b.Run(fmt.Sprint(s, "/float16"), func(b *testing.B) {
			cudatest.Setup{Precision: cuda.Float16}.Time(b, cudatest.FromHalves(c, "q0", "k", "v"), layers)
		})
	}
}
