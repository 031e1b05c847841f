package ops

import (
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	body, list := schema.Required[*ir.Graph](), schema.Optional[[]int]()
	scan := schema.Attrs{"body": body, "num_scan_inputs": schema.Required[int]()}
	schema.Register(
		schema.Def{Op: "If", Since: 1, Sig: "bool -> _*", Check: checkIf,
			Attrs: schema.Attrs{"then_branch": body, "else_branch": body}},
		schema.Def{Op: "Loop", Since: 1, Sig: "int64? bool? value* -> _*", Check: checkLoop,
			Attrs: schema.Attrs{"body": body}, BodyInputs: loopBodyInputs},
		schema.Def{Op: "Scan", Since: 8, Sig: "int64? any* -> _*", Check: checkScan,
			Attrs: scan.With(schema.Attrs{"directions": list}), BodyInputs: scanBodyInputs},
		schema.Def{Op: "Scan", Since: 9, Sig: "any* -> _*", Check: checkScan, BodyInputs: scanBodyInputs,
			Attrs: scan.With(schema.Attrs{"scan_input_axes": list, "scan_input_directions": list,
				"scan_output_axes": list, "scan_output_directions": list})},
		schema.Def{Op: "SequenceMap", Since: 17, Sig: "sequence any|sequence* -> _*", Check: checkSequenceMap,
			Attrs: schema.Attrs{"body": body}, BodyInputs: sequenceMapBodyInputs},
	)
}

func typesOf(values []*ir.Value) []graph.Type {
	types := make([]graph.Type, len(values))
	for i, v := range values {
		if v != nil {
			types[i] = graph.Type{Kind: v.Type.Kind, DType: v.Type.DType, Elem: v.Type.Elem}
		}
	}
	return types
}

// bare is the type inside an optional. Subgraphs take and give either form.
func bare(t graph.Type) graph.Type {
	if t.Kind == graph.OptionalKind && t.Elem != nil {
		return *t.Elem
	}
	return t
}

func checkTypesAgree(what string, got, want []graph.Type) error {
	if len(got) != len(want) {
		return fmt.Errorf("%s has %d values, but must have %d", what, len(got), len(want))
	}
	for i := range got {
		if !schema.SameType(bare(got[i]), bare(want[i])) {
			return fmt.Errorf("value %d of %s is %v, but must be %v", i, what, got[i], want[i])
		}
	}
	return nil
}

func checkBodyInputs(n *ir.Node, name string, want []graph.Type) error {
	inputs := n.Body(name).Inputs
	return checkTypesAgree("the input of "+name, typesOf(inputs[:len(inputs)-n.Captures]), want)
}

// setOutputs gives a node an output for each type, including those that the model leaves off the end.
func setOutputs(n *ir.Node, types []graph.Type) error {
	if len(n.Out) > len(types) {
		return fmt.Errorf("it has %d outputs, but its subgraph makes only %d", len(n.Out), len(types))
	}
	for i, t := range types {
		if i == len(n.Out) {
			n.Out = append(n.Out, ir.NewValue("", t))
		}
		n.Out[i].Type = t
	}
	return nil
}

func checkAllTensors(types []graph.Type) error {
	for _, t := range types {
		if t.Kind != graph.TensorKind {
			return fmt.Errorf("its body makes a %v where only a tensor can be collected", t)
		}
	}
	return nil
}

func checkIf(n *ir.Node) error {
	types, others := typesOf(n.Body("then_branch").Outputs), typesOf(n.Body("else_branch").Outputs)
	if err := errors.Join(checkBodyInputs(n, "then_branch", nil), checkBodyInputs(n, "else_branch", nil),
		checkTypesAgree("the output of else_branch", others, types)); err != nil {
		return err
	}
	for i, other := range others {
		if other.Kind == graph.OptionalKind {
			types[i] = other
		}
	}
	return setOutputs(n, types)
}

func loopBodyInputs(n *ir.Node, _ string) []graph.Type {
	args := n.Args()
	return append([]graph.Type{{DType: tensor.Int64}, {DType: tensor.Bool}}, typesOf(args[min(2, len(args)):])...)
}

func checkLoop(n *ir.Node) error {
	inputs, results := loopBodyInputs(n, ""), typesOf(n.Body("body").Outputs)
	carried := min(len(inputs)-1, len(results)) // with the condition
	if err := errors.Join(checkBodyInputs(n, "body", inputs), checkAllTensors(results[carried:]),
		checkTypesAgree("what body carries", results[:carried], inputs[1:])); err != nil {
		return err
	}
	return setOutputs(n, results[1:])
}

func scanBodyInputs(n *ir.Node, _ string) []graph.Type {
	if args := n.Args(); n.Version < 9 {
		return typesOf(args[min(1, len(args)):])
	}
	return typesOf(n.Args())
}

func checkScan(n *ir.Node) error {
	inputs, results, scanned := scanBodyInputs(n, ""), typesOf(n.Body("body").Outputs), n.Int("num_scan_inputs")
	if scanned < 1 || scanned > len(inputs) {
		return fmt.Errorf("num_scan_inputs is %d, but must be between 1 and %d", scanned, len(inputs))
	}
	states := len(inputs) - scanned
	if err := errors.Join(checkBodyInputs(n, "body", inputs), checkAllTensors(results),
		checkTypesAgree("the state that body makes", results[:min(states, len(results))], inputs[:states])); err != nil {
		return err
	}
	collected := len(results) - states
	return errors.Join(setOutputs(n, results),
		checkScanList(n, "directions", scanned, true), checkScanList(n, "scan_input_directions", scanned, true),
		checkScanList(n, "scan_output_directions", collected, true),
		checkScanList(n, "scan_input_axes", scanned, false), checkScanList(n, "scan_output_axes", collected, false))
}

func checkScanList(n *ir.Node, name string, count int, flags bool) error {
	if n.Has(name) && len(n.Ints(name)) != count {
		return fmt.Errorf("%s has %d values, but must have %d", name, len(n.Ints(name)), count)
	}
	for _, value := range n.Ints(name) {
		if flags && value != 0 && value != 1 {
			return fmt.Errorf("%s holds %d, but must hold only 0 and 1", name, value)
		}
	}
	return nil
}

func sequenceMapBodyInputs(n *ir.Node, _ string) []graph.Type {
	types := typesOf(n.Args())
	for i, t := range types {
		if t.Kind == graph.SequenceKind && t.Elem != nil {
			types[i] = *t.Elem
		}
	}
	return types
}

func checkSequenceMap(n *ir.Node) error {
	inputs, results := sequenceMapBodyInputs(n, ""), typesOf(n.Body("body").Outputs)
	if err := errors.Join(checkBodyInputs(n, "body", inputs), checkAllTensors(inputs), checkAllTensors(results)); err != nil {
		return err
	}
	for i, t := range results {
		results[i] = graph.Type{Kind: graph.SequenceKind, Elem: &t}
	}
	return setOutputs(n, results)
}
