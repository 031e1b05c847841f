package rows

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
)

// reads lists a node's inputs, and all that its subgraphs take from outside.
func reads(n *graph.Node) (names []string, hasBody bool) {
	names = slices.Clone(n.Inputs)
	if n.Op == "CastLike" {
		return names[:1], false // of the second it takes the type alone
	}
	for _, attribute := range n.Attributes {
		if body, ok := attribute.(*graph.Graph); ok {
			_, free, _ := body.Sorted() // the graph around it has been sorted, which checks it
			names, hasBody = append(names, free...), true
		}
	}
	return names, hasBody
}

// liveNodes leaves out the nodes on which no output depends.
func liveNodes(nodes []*graph.Node, outputs []graph.ValueInfo) (kept []*graph.Node) {
	used := map[string]bool{}
	for _, info := range outputs {
		used[info.Name] = true
	}
	for _, n := range slices.Backward(nodes) {
		if slices.ContainsFunc(n.Outputs, func(name string) bool { return name != "" && used[name] }) {
			read, _ := reads(n)
			for _, name := range append(read, n.Inputs...) {
				used[name] = true
			}
			kept = append(kept, n)
		}
	}
	slices.Reverse(kept)
	return kept
}
