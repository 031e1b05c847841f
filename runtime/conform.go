package runtime

import (
	"fmt"
	"reflect"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/tensor"
)

// conform checks a caller's value against a declared type. A bare value is wrapped where an optional is expected.
func conform(v tensor.Value, want *graph.Type) (tensor.Value, error) {
	switch want.Kind {
	case graph.TensorKind:
		if t, ok := v.(*tensor.Tensor); ok && t.DType() == tensor.Undefined {
			return nil, tensor.ErrMoved
		} else if ok && hasType(t, want) {
			return t, nil
		}
	case graph.OptionalKind:
		if optional, ok := v.(tensor.Optional); ok {
			v = optional.Value
		}
		if v == nil {
			return tensor.Optional{}, nil
		}
		element, err := conformElement(v, want.Elem)
		return tensor.Optional{Value: element}, err
	case graph.SequenceKind:
		if sequence, ok := v.(tensor.Sequence); ok {
			return conformSequence(sequence, want.Elem)
		}
	case graph.MapKind:
		if want.DType == tensor.String && isMap[string](v, want.Elem.DType) || want.DType != tensor.String && isMap[int64](v, want.Elem.DType) {
			return v, nil
		}
	}
	if t, ok := v.(*tensor.Tensor); ok {
		return nil, fmt.Errorf("got %v, expected %v", t, *want)
	}
	return nil, fmt.Errorf("got %T, expected %v", v, *want)
}

func hasType(t *tensor.Tensor, want *graph.Type) bool {
	sizes := tensor.Header(t).Shape.Dims()
	if t.DType() != want.DType || want.Ranked && len(sizes) != len(want.Dims) {
		return false
	}
	for axis, d := range want.Dims {
		if want.Ranked && d.Size >= 0 && d.Size != sizes[axis] {
			return false
		}
	}
	return true
}

func conformSequence(sequence tensor.Sequence, want *graph.Type) (tensor.Value, error) {
	checked := make(tensor.Sequence, len(sequence))
	for i, element := range sequence {
		var err error
		checked[i], err = conformElement(element, want)
		if err != nil {
			return nil, fmt.Errorf("element %d: %w", i, err)
		}
	}
	return checked, nil
}

// conformElement leaves shapes unchecked: exporters declare one for a whole sequence and then vary it.
func conformElement(v tensor.Value, want *graph.Type) (tensor.Value, error) {
	if t, ok := v.(*tensor.Tensor); ok && t.Device() != "" {
		return nil, fmt.Errorf("the tensor is on %s, but those in a sequence or an optional must be on the host", t.Device())
	}
	return conform(v, &graph.Type{Kind: want.Kind, DType: want.DType, Elem: want.Elem})
}

func isMap[K int64 | string](v tensor.Value, values tensor.DType) bool {
	switch v.(type) {
	case tensor.Map[K, float32]:
		return values == tensor.Float32
	case tensor.Map[K, float64]:
		return values == tensor.Float64
	case tensor.Map[K, int64]:
		return values == tensor.Int64
	case tensor.Map[K, string]:
		return values == tensor.String
	}
	return false
}

// copyContainersIn and copyContainersOut keep a run's containers apart from the caller's.
func (f *Frame) copyContainersIn() {
	for _, s := range f.main.inputs {
		if s.DType == tensor.Undefined {
			s.Object = cloneElements(s.Object, f.cloneTensorOrMap)
		}
	}
}

func (f *Frame) copyContainersOut() error {
	for _, d := range f.main.outputs {
		if d.target.DType == tensor.Undefined {
			if err := f.reserveHeap(f.cloneBytes(d.result)); err != nil {
				return fmt.Errorf("output %q: %w", d.info.Name, err)
			}
			d.result = cloneElements(d.result, f.cloneTensor)
		}
	}
	return nil
}

// cloneElements rebuilds a container. One that comes in may hold views, or memory that the run
// overwrites, and one that goes out may share its tensors with another.
func cloneElements(v tensor.Value, clone func(tensor.Value) tensor.Value) tensor.Value {
	switch v := v.(type) {
	case nil:
		return nil
	case tensor.Optional:
		return tensor.Optional{Value: cloneElements(v.Value, clone)}
	case tensor.Sequence:
		clones := make(tensor.Sequence, len(v))
		for i, element := range v {
			clones[i] = cloneElements(element, clone)
		}
		return clones
	}
	return clone(v)
}

func (f *Frame) cloneTensor(v tensor.Value) tensor.Value {
	if t, ok := v.(*tensor.Tensor); ok {
		v, _ = assemble.CloneTensor(f.team, t) // cannot fail for a tensor that exists
	}
	return v
}

func (f *Frame) cloneTensorOrMap(v tensor.Value) tensor.Value {
	from := reflect.ValueOf(v)
	if from.Kind() != reflect.Map {
		return f.cloneTensor(v)
	}
	to := reflect.MakeMapWithSize(from.Type(), from.Len())
	for key, value := range from.Seq2() {
		f.team.Poll()
		to.SetMapIndex(key, value)
	}
	return to.Interface().(tensor.Value)
}
