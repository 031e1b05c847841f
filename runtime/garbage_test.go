package runtime

import (
	goruntime "runtime"
	"testing"

	"github.com/ortgo/ortgo/tensor"
)

func TestOnlyFoldedGarbageForcesACollection(t *testing.T) {
	const bytes = 32 << 20
	weights, err := tensor.New(tensor.Uint8, bytes)
	if err != nil {
		t.Fatal(err)
	}
	for folded, want := range map[int]uint32{0: 0, 1 << 20: 0, bytes: 1} {
		var before, after goruntime.MemStats
		goruntime.GC()
		goruntime.ReadMemStats(&before)
		l := garbage{folded: folded}
		l.drop(weights)
		l.drop(weights)
		goruntime.ReadMemStats(&after)
		if got := after.NumForcedGC - before.NumForcedGC; got != want {
			t.Errorf("with %d bytes folded: %d collections, want %d", folded, got, want)
		}
	}
}
