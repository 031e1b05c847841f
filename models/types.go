package models

import (
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

var errSparseValue = failure.Unsupported(errors.New("sparse tensors are supported only as initializers and attributes"))

func (d *decoder) valueInfo(message []byte) (info graph.ValueInfo, err error) {
	s := d.part(message)
	for s.Next() {
		switch s.Number {
		case 1:
			info.Name = s.Text()
		case 2:
			info.Type = nested(&s, d.valueType)
		}
	}
	if s.Err != nil {
		return info, d.within(s.Err, fmt.Sprintf("value %.200q", peek(message, 1)))
	}
	return info, nil
}

func (d *decoder) valueType(message []byte) (t graph.Type, err error) {
	s := d.descend(message)
	defer d.ascend()
	for s.Next() {
		switch s.Number {
		case 1:
			t = nested(&s, d.tensorType)
		case 4:
			t = d.containerType(&s, graph.SequenceKind)
		case 5:
			t = d.containerType(&s, graph.MapKind)
		case 9:
			t = d.containerType(&s, graph.OptionalKind)
		case 7:
			s.Fail(failure.Unsupported(errors.New("opaque types are not supported")))
		case 8:
			s.Fail(errSparseValue)
		}
	}
	return t, s.Err
}

func (d *decoder) containerType(outer *scanner, kind graph.Kind) graph.Type {
	t := graph.Type{Kind: kind, Elem: &graph.Type{}}
	s := scan(outer.Bytes())
	for s.Next() {
		switch {
		case kind == graph.MapKind && s.Number == 1:
			t.DType = tensor.DType(s.Int64())
		case kind == graph.MapKind && s.Number == 2, s.Number == 1:
			*t.Elem = nested(&s, d.valueType)
		}
	}
	outer.Fail(s.Err)
	return t
}

func (d *decoder) tensorType(message []byte) (t graph.Type, err error) {
	s := scan(message)
	for s.Next() {
		switch s.Number {
		case 1:
			t.DType = tensor.DType(s.Int64())
		case 2:
			t.Dims, t.Ranked = nested(&s, d.declaredShape), true
		}
	}
	return t, s.Err
}

func (d *decoder) declaredShape(message []byte) (shape []graph.Dim, err error) {
	s := scan(message)
	for s.Next() {
		if s.Number == 1 {
			shape = append(shape, nested(&s, declaredDim))
			s.Fail(limit.Check("Rank", d.limits.Rank, len(shape)))
		}
	}
	return shape, s.Err
}

func declaredDim(message []byte) (graph.Dim, error) {
	dim := graph.Dim{Size: graph.Dynamic}
	s := scan(message)
	for s.Next() {
		switch s.Number {
		case 1:
			dim = graph.Dim{Size: max(scanInt(&s), graph.Dynamic)} // some exporters write -1 for "any"
		case 2:
			dim = graph.Dim{Size: graph.Dynamic, Name: s.Text()}
		}
	}
	return dim, s.Err
}
