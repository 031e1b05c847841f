package serve

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/oip"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// signature is what a model takes and gives, in the protocol's terms.
type signature struct {
	declared        []graph.ValueInfo
	inputs, outputs []oip.TensorMetadata
}

// signatureOf also returns the outputs that the protocol cannot carry.
func signatureOf(s *session.Session) (sig signature, omitted []graph.ValueInfo, err error) {
	sig = signature{declared: s.Inputs(), inputs: []oip.TensorMetadata{}}
	for _, info := range sig.declared {
		described, ok := describe(info)
		if !ok {
			return sig, nil, fmt.Errorf("input %q is %v, which the protocol cannot carry", info.Name, info.Type)
		}
		sig.inputs = append(sig.inputs, described)
	}
	for _, info := range s.Outputs() {
		if isScores(info.Type) {
			info.Type = graph.TensorType(tensor.Float32, graph.Dynamic, graph.Dynamic)
		}
		if described, ok := describe(info); !ok {
			omitted = append(omitted, info)
		} else if indexOf(sig.outputs, info.Name) < 0 {
			sig.outputs = append(sig.outputs, described)
		}
	}
	if len(sig.outputs) == 0 {
		return sig, nil, errors.New("it has no output that the protocol can carry")
	}
	return sig, omitted, nil
}

func describe(info graph.ValueInfo) (described oip.TensorMetadata, ok bool) {
	described = oip.TensorMetadata{Name: info.Name, Datatype: oip.Datatype(info.Type.DType), Shape: []int{}}
	for _, dim := range info.Type.Dims {
		described.Shape = append(described.Shape, dim.Size)
	}
	if !info.Type.Ranked { // the protocol has no way to say so
		described.Shape = []int{graph.Dynamic}
	}
	return described, info.Type.Kind == graph.TensorKind && described.Datatype != ""
}

func namesOf(list []oip.TensorMetadata) []string {
	names := make([]string, len(list))
	for i, t := range list {
		names[i] = t.Name
	}
	return names
}

func indexOf(list []oip.TensorMetadata, name string) int {
	return slices.IndexFunc(list, func(t oip.TensorMetadata) bool { return t.Name == name })
}

// arrange checks a request's inputs, and returns them in the model's order.
func (sig *signature) arrange(given []oip.Input) ([]*oip.Input, error) {
	arranged := make([]*oip.Input, len(sig.inputs))
	for i := range given {
		in := &given[i]
		k := indexOf(sig.inputs, in.Name)
		switch {
		case k < 0:
			return nil, refuse(invalid, "the model has no input %.200q: expected %q", in.Name, namesOf(sig.inputs))
		case arranged[k] != nil:
			return nil, refuse(invalid, "input %q is given twice", in.Name)
		case !fits(in, sig.declared[k].Type):
			return nil, refuse(invalid, "input %q is %s%v, but the model takes %s%v", in.Name, oip.Datatype(in.DType), in.Shape, sig.inputs[k].Datatype, sig.inputs[k].Shape)
		}
		arranged[k] = in
	}
	if k := slices.Index(arranged, nil); k >= 0 {
		return nil, refuse(invalid, "input %q is missing", sig.inputs[k].Name)
	}
	return arranged, nil
}

func fits(in *oip.Input, t graph.Type) bool {
	return in.DType == t.DType && (!t.Ranked || slices.EqualFunc(in.Shape, t.Dims, func(size int, dim graph.Dim) bool {
		return dim.Size == graph.Dynamic || dim.Size == size
	}))
}

// wanted checks the outputs that a request names, or lists all if it names none.
func (sig *signature) wanted(request *oip.Request) (outputs []oip.Output, err error) {
	for _, w := range request.Outputs {
		if indexOf(sig.outputs, w.Name) < 0 {
			return nil, refuse(invalid, "the model has no output %.200q: expected one of %q", w.Name, namesOf(sig.outputs))
		}
		if slices.ContainsFunc(outputs, func(out oip.Output) bool { return out.Name == w.Name }) {
			return nil, refuse(invalid, "output %q is asked for twice", w.Name)
		}
		outputs = append(outputs, oip.Output{Wanted: w})
	}
	if outputs == nil {
		for _, t := range sig.outputs {
			outputs = append(outputs, oip.Output{Wanted: oip.Wanted{Name: t.Name, Binary: request.Binary}})
		}
	}
	return outputs, nil
}

// isScores tells the type that ZipMap gives, with which exporters end a classifier unless told otherwise.
func isScores(t graph.Type) bool {
	return t.Kind == graph.SequenceKind && t.Elem != nil && t.Elem.Kind == graph.MapKind && t.Elem.Elem != nil && t.Elem.Elem.DType == tensor.Float32
}

// asTensor makes a matrix of scores, with the classes in ascending order.
func asTensor(v tensor.Value) (*tensor.Tensor, error) {
	if t, ok := v.(*tensor.Tensor); ok {
		return t, nil
	}
	list, _ := v.(tensor.Sequence)
	var scores []float32
	for _, row := range list {
		switch row := row.(type) {
		case tensor.Map[int64, float32]:
			scores = appendByKey(scores, row)
		case tensor.Map[string, float32]:
			scores = appendByKey(scores, row)
		}
	}
	return tensor.Of(scores, len(list), len(scores)/max(len(list), 1))
}

func appendByKey[K int64 | string](scores []float32, row tensor.Map[K, float32]) []float32 {
	for _, key := range slices.Sorted(maps.Keys(row)) {
		scores = append(scores, row[key])
	}
	return scores
}
