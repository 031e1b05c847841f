package systemtest

import (
	"math/rand/v2"
	"testing"

	dt "github.com/ortgo/ortgo/internal/testing/decodertest"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/session"
)

// Each act is done to two slots on the GPU and to two on the CPU, whose logits must then agree.
func TestSlotsGiveTheCPUsLogits(t *testing.T) {
	cudatest.Need(t)
	for _, form := range []dt.Form{dt.Grouped, dt.Windowed, dt.Plain, dt.Counted} {
		t.Run(string(form), func(t *testing.T) {
			var caches [2]*session.KVCache
			var slots [2][2]*session.Slot
			for side, options := range [2][]session.Option{{session.WithProviders(cuda.New())}, nil} {
				s := mt.Must(session.Load(dt.Network(form), append(options, session.WithKVCache(session.KVCacheConfig{HeadSize: dt.HeadSize}))...))
				caches[side] = mt.Must(s.NewKVCache())
				t.Cleanup(func() { succeed(t, caches[side].Close(), s.Close()) })
				slots[side] = [2]*session.Slot{caches[side].NewSlot(), caches[side].NewSlot()}
			}
			rng := rand.New(rand.NewPCG(1, 2))
			extend := func(slot int, counts ...int) {
				t.Helper()
				for _, count := range counts {
					tokens := make([]int32, count)
					for i := range tokens {
						tokens[i] = rng.Int32N(dt.Vocabulary)
					}
					for side, cache := range caches {
						succeed(t, cache.Run(t.Context(), session.Append{Slot: slots[side][slot], Tokens: tokens}))
					}
					mt.Close(t, "logits", mt.Of(slots[0][slot].Logits()), mt.Of(slots[1][slot].Logits()))
				}
			}
			extend(0, 7, 1, 1, 1, 1)
			succeed(t, slots[0][1].CopyPrefix(slots[0][0], 9), slots[1][1].CopyPrefix(slots[1][0], 9))
			extend(1, 1, 3, 1)
			succeed(t, slots[0][0].Truncate(4), slots[1][0].Truncate(4))
			if caches[0].Run(t.Context(), session.Append{Slot: slots[0][0], Tokens: []int32{dt.Vocabulary}}) == nil {
				t.Error("a token out of range was accepted")
			}
			extend(0, 1, 1, 14, 1, 1)
			extend(1, 1)
		})
	}
}
