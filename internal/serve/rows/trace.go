package rows

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/graph"
)

var (
	// ofShapes are the operators whose result has no element from their input.
	ofShapes = []string{"Shape", "Size", "SequenceLength", "EyeLike"}
	// quantising are those that take one scale from a whole tensor. Only the first shows it as an output.
	quantising = []string{"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}
	// sizedByData are those whose results do not have so many elements for each row.
	sizedByData = []string{"NonZero", "Unique", "NonMaxSuppression", "StringSplit", "StringNormalizer", "Tokenizer"}
	// With indices from a request, these could reach its neighbours. The value is the input that has the indices.
	alongAxis = map[string]int{"Gather": 1, "GatherElements": 1, "Scatter": 1, "ScatterElements": 1}
	anywhere  = map[string]int{"GatherND": 1, "ScatterND": 1, "RoiAlign": 2, "MaxRoiPool": 1, "MaxUnpool": 1, "Compress": 1}
	// containing are those that make something other than a tensor. What is taken out again is watched.
	containing = []string{"ZipMap", "Optional", "SequenceConstruct", "SequenceInsert", "SequenceErase", "SplitToSequence"}
)

// watched is a value that has elements from the inputs.
type watched struct {
	name string
	node *graph.Node
}

// lookup is a node that indexes one watched value by another.
type lookup struct {
	node *graph.Node
	axis int
}

// trace follows the inputs' elements through the graph. It fails at a node of which no trial could tell.
func trace(model *graph.Model, inputs []graph.ValueInfo) (values []watched, lookups []lookup, err error) {
	nodes, _, err := model.Graph.Sorted()
	if err != nil {
		return nil, nil, err
	}
	reached, contained := map[string]bool{}, map[string]bool{}
	for _, info := range inputs {
		reached[info.Name] = true
	}
	isReached := func(name string) bool { return reached[name] }
	for _, n := range needed(nodes, model.Graph.Outputs) {
		read, hasBody := reads(n)
		if n.Op == "CastLike" {
			read = read[:1]
		}
		if !slices.ContainsFunc(read, isReached) || slices.Contains(ofShapes, n.Op) {
			continue
		}
		indexed := func(indices map[string]int) bool {
			k, ok := indices[n.Op]
			return ok && k < len(n.Inputs) && reached[n.Inputs[0]] && reached[n.Inputs[k]]
		}
		axis, _ := n.Attributes["axis"].(int64)
		batchDims, _ := n.Attributes["batch_dims"].(int64)
		switch {
		case slices.Contains(quantising, n.Op):
			return nil, nil, fmt.Errorf("%v quantises all rows with one scale, which it takes from them", n)
		case slices.Contains(sizedByData, n.Op):
			return nil, nil, fmt.Errorf("%v gives a shape that depends on all rows", n)
		case hasBody || slices.ContainsFunc(model.Functions, func(f *graph.Function) bool { return f.Name == n.Op && f.Domain == n.Domain }):
			return nil, nil, fmt.Errorf("%v has a body of its own, in which the rows cannot be followed", n)
		case indexed(anywhere) && batchDims == 0:
			return nil, nil, reaches(n)
		case indexed(alongAxis):
			lookups = append(lookups, lookup{n, int(axis)})
		}
		for _, name := range n.Outputs {
			if name == "" {
				continue
			}
			reached[name] = true
			if contained[name] = slices.Contains(containing, n.Op) || n.Op == "Identity" && contained[n.Inputs[0]]; !contained[name] {
				values = append(values, watched{name, n})
			}
		}
	}
	return values, lookups, nil
}

func reaches(n *graph.Node) error {
	return fmt.Errorf("%v takes indices from one row that can reach into another", n)
}

// reads lists a node's inputs, and all that its subgraphs take from outside.
func reads(n *graph.Node) (names []string, hasBody bool) {
	names = slices.Clone(n.Inputs)
	for _, attribute := range n.Attributes {
		if body, ok := attribute.(*graph.Graph); ok {
			_, free, _ := body.Sorted() // the graph around it has been sorted, which checks it
			names, hasBody = append(names, free...), true
		}
	}
	return names, hasBody
}

// needed leaves out the nodes on which no output depends.
func needed(nodes []*graph.Node, outputs []graph.ValueInfo) (kept []*graph.Node) {
	used := map[string]bool{}
	for _, info := range outputs {
		used[info.Name] = true
	}
	for _, n := range slices.Backward(nodes) {
		if slices.ContainsFunc(n.Outputs, func(name string) bool { return name != "" && used[name] }) {
			read, _ := reads(n)
			for _, name := range read {
				used[name] = true
			}
			kept = append(kept, n)
		}
	}
	slices.Reverse(kept)
	return kept
}
