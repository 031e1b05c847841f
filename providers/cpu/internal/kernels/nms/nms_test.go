package nms

import (
	"math/rand/v2"
	"testing"

	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/internal/testing/guard"
)

func TestKernelAgreesWithItsTwin(t *testing.T) {
	rng, rule := rand.New(rand.NewPCG(1, 2)), Options{Centred: true}
	random := func() box {
		return rule.box([]float32{rng.Float32(), rng.Float32(), rng.Float32(), rng.Float32() - 0.1})
	}
	b := guard.Make[box](t, 1)
	for count := 1; count < 40; count++ {
		blocks := guard.Make[block](t, (count+lanes-1)/lanes)
		for i := range count {
			for field, x := range random() {
				blocks[i/lanes][field][i%lanes] = x
			}
		}
		for i := range 50 {
			threshold := float32(i%5) / 8
			b[0] = random()
			if got := isa.Pick(kernels)(&blocks[0], len(blocks), &b[0], threshold); got != overlapsAny(&blocks[0], len(blocks), &b[0], threshold) {
				t.Fatalf("box %v against %d at %v: got %v", b, count, threshold, got)
			}
		}
	}
}
