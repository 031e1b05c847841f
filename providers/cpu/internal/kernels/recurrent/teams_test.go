package recurrent

import (
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
)

func TestALargeTeamSharesOutProductsThatAreWorthIt(t *testing.T) {
	layer := &Layer{Cell: LSTM, Directions: make([]Direction, 2)}
	for _, c := range []struct {
		threads, inputs, hidden int
		together                bool
	}{{2, 512, 512, true}, {16, 512, 512, false}, {64, 512, 512, false}, {16, 32, 32, true}, {16, 4096, 64, false}} {
		p := Plan[float32]{Layer: layer, Weights: &Weights[float32]{inputs: c.inputs, hidden: c.hidden}, Steps: 100, Batch: 1}
		p.Prepare(pool.NewTeam(c.threads))
		if p.together != c.together {
			t.Errorf("%+v: together is %v", c, p.together)
		}
	}
}
