package session_test

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// The layers choose by the data whether to skip zeros, and by the size whether to use Winograd's method.
func TestBitsDependOnNeitherHistoryNorContention(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	c := mt.Case{Inputs: mt.Tensors{"x": f32(1, 64, 8, 8)},
		Weights: mt.Tensors{"w": mt.Random(rng, 128, 64, 1, 1), "v": mt.Random(rng, 64, 128, 3, 3)},
		Nodes: nodes{mt.Node("Relu", "x", "a", nil), mt.Node("Conv", "a,w", "b", nil), mt.Node("Relu", "b", "c", nil),
			mt.Node("Conv", "c,v", "d", nil), mt.Node("ReduceSum", "d", "sum", nil), mt.Node("Div", "d,sum", "y", nil)}}
	var inputs []session.Values
	var want [][]byte
	for i := range 12 {
		x := mt.Random(rng, 1, 64, 3+rng.IntN(20), 3+rng.IntN(20))
		for j, data := 0, mt.Must(tensor.Data[float32](x)); j < len(data); j++ {
			data[j] += float32(i-6) / 8
		}
		inputs = append(inputs, session.Values{"x": x})
		want = append(want, bitsOf(mt.Must(open(t, c.Model(), session.WithThreads(3)).Run(t.Context(), inputs[i]))["y"]))
	}
	s := open(t, c.Model(), session.WithThreads(3))
	var callers sync.WaitGroup
	for range 4 {
		order := rng.Perm(3 * len(inputs))
		callers.Go(func() {
			for _, i := range order {
				if out, err := s.Run(t.Context(), inputs[i%len(inputs)]); err != nil || !bytes.Equal(bitsOf(out["y"]), want[i%len(inputs)]) {
					t.Errorf("%v has other bits than in a fresh session, or fails: %v", inputs[i%len(inputs)], err)
				}
			}
		})
	}
	callers.Wait()
}

// A window this large is computed in pieces, between which the run can be cancelled.
func TestALargeWindowMeetsEveryPixel(t *testing.T) {
	const length, window = 6000, 2000
	ramp := make([]float32, length)
	for i := range ramp {
		ramp[i] = float32(i)
	}
	one("MaxPool", mt.Attrs{"kernel_shape": []int{window}}, mt.Of(ramp, 1, 1, length)).Expect(t, mt.Of(ramp[window-1:], 1, 1, length-window+1))
}
