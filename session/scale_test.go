package session_test

import (
	"strconv"
	"strings"
	"testing"

	mt "github.com/ortgo/ortgo/internal/modeltest"
)

// BenchmarkHugeGraphs loads and runs graphs of two sizes, to show that the time for each node stays level.
func BenchmarkHugeGraphs(b *testing.B) {
	// Each kind makes the nodes from one value to the next.
	kinds := map[string]func(from, to string) nodes{
		"chain":   func(from, to string) nodes { return nodes{mt.Node("Add", from+",one", to, nil)} },
		"repeats": func(_, to string) nodes { return nodes{mt.Node("Neg", "v0", to, nil)} },
		"layers": func(from, to string) nodes {
			return nodes{mt.Node("MatMul", from+",w", to+"m", nil), mt.Node("Add", to+"m,one", to, nil)}
		},
		"views":    func(from, to string) nodes { return nodes{mt.Node("Reshape", from+",shape", to, nil)} },
		"segments": func(from, to string) nodes { return nodes{mt.Node("Compress", from+",keep", to, mt.Attrs{"axis": 0})} },
		"softmax":  func(from, to string) nodes { return nodes{mt.Node("Softmax", from, to, nil)} },
	}
	for kind, link := range kinds {
		for _, ending := range []string{"last", "joined", "outputs"} {
			for _, count := range []int{2000, 20000} {
				b.Run(kind+"/"+ending+"/"+strconv.Itoa(count), func(b *testing.B) {
					c := mt.Case{Inputs: mt.Tensors{"v0": mt.Of([]float32{1}, 1, 1)},
						Weights: mt.Tensors{"one": floats(1), "w": mt.Of([]float32{1}, 1, 1), "shape": mt.Ints(1, -1), "keep": mt.Of([]bool{true}, 1)}}
					var names []string
					for i := range count {
						names = append(names, "v"+strconv.Itoa(i+1))
						c.Nodes = append(c.Nodes, link("v"+strconv.Itoa(i), names[i])...)
					}
					switch ending {
					case "joined":
						c.Nodes = append(c.Nodes, mt.Node("Concat", strings.Join(names, ","), "y", mt.Attrs{"axis": 0}))
					case "outputs":
						c.Outputs = strings.Join(names, ",")
					}
					for b.Loop() {
						c.Runner(b)
					}
					b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/link")
				})
			}
		}
	}
}
