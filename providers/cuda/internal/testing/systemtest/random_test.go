package systemtest

import (
	"flag"
	"strconv"
	"testing"

	"github.com/ortgo/ortgo/internal/backend"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/randomgraph"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/tensor"
)

var (
	first  = flag.Uint64("first", 0, "the first seed")
	graphs = flag.Uint64("graphs", 200, "how many random graphs to try")
)

// A random graph may magnify any rounding, so in float16 only the types and shapes of its results are checked.
func TestRandomGraphsGiveTheCPUsAnswers(t *testing.T) {
	cudatest.Need(t)
	for seed := *first; seed < *first+*graphs; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			c, devices := randomgraph.Generate(seed), cudatest.Devices()
			want := mt.Must(c.Try(t))
			backend.Poison.Store(true)
			defer backend.Poison.Store(false)
			for _, precision := range []cuda.Precision{cuda.Float32, cuda.Float16} {
				setup := cudatest.Setup{Precision: precision, Libraries: seed%3 == 0}
				got, err := setup.Open(t, c, devices[seed%uint64(len(devices))]).Run(t.Context(), c.Values())
				succeed(t, err)
				for name, value := range want {
					if want := value.(*tensor.Tensor); precision == cuda.Float32 {
						mt.Close(t, name, got[name], want)
					} else if got := got[name].(*tensor.Tensor); got.String() != want.String() {
						t.Errorf("%s is %v, want %v", name, got, want)
					}
				}
			}
		})
	}
}
