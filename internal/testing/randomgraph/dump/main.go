// Command dump prints random graphs, one JSON object a line, for tools/cases/random_graphs.py.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/randomgraph"
)

type object = map[string]any

func tensors(all modeltest.Tensors) object {
	described := object{}
	for name, t := range all {
		described[name] = object{"dtype": t.DType().String(), "shape": t.Shape().Dims(), "bytes": modeltest.Must(t.Bytes())}
	}
	return described
}

func nodes(all []*graph.Node) (described []object) {
	for _, n := range all {
		attributes := object{}
		for name, value := range n.Attributes {
			switch v := value.(type) {
			case *graph.Graph:
				value = object{"nodes": nodes(v.Nodes), "output": v.Outputs[0].Name}
			case float64:
				value = object{"float": v} // JSON would not tell 1.0 from 1
			}
			attributes[name] = value
		}
		described = append(described, object{"op": n.Op, "inputs": n.Inputs, "outputs": n.Outputs, "attributes": attributes})
	}
	return described
}

func main() {
	first, count := flag.Uint64("first", 0, "the first seed"), flag.Uint64("graphs", 100, "how many graphs")
	flag.Parse()
	out := json.NewEncoder(os.Stdout)
	for seed := *first; seed < *first+*count; seed++ {
		c := randomgraph.Generate(seed)
		err := out.Encode(object{"seed": seed, "opset": c.Opset, "nodes": nodes(c.Nodes),
			"inputs": tensors(c.Inputs), "weights": tensors(c.Weights), "outputs": strings.Split(c.Outputs, ",")})
		if err != nil {
			log.Fatal(err)
		}
	}
}
