package randomgraph

import (
	"flag"
	"strconv"
	"testing"
)

var (
	first = flag.Uint64("first", 0, "the first seed")
	count = flag.Uint64("graphs", 400, "how many random graphs to try")
)

func TestOptimizingChangesNoAnswer(t *testing.T) {
	for seed := *first; seed < *first+*count; seed++ {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			c := Generate(seed)
			defer func() {
				if t.Failed() {
					logNodes(t, c.Nodes, "")
				}
			}()
			c.Run(t)
		})
	}
}
