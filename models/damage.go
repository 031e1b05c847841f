package models

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/tensor"
)

// forgives reports whether decoding goes on after an error.
func (d *decoder) forgives(err error) bool {
	return err != nil && d.damaged != nil && !errors.As(err, new(*graph.LimitError))
}

// forgive returns an error, or else reports it as damage.
func (d *decoder) forgive(err error) error {
	if !d.forgives(err) {
		return err
	}
	d.damaged("", err)
	return nil
}

// forgiveIn is forgive for an error that does not name its node yet.
func (d *decoder) forgiveIn(n *graph.Node, err error) error {
	if !d.forgives(err) {
		return err
	}
	d.damaged(n.String(), err)
	return nil
}

// weight is tensor for one whose elements decoding never reads, so that a salvaged model can do without them.
func (d *decoder) weight(message []byte) (namedTensor, error) {
	t, err := d.tensor(message)
	if !d.forgives(err) {
		return t, err
	}
	var dtype tensor.DType
	var sizes []int64
	for s := scan(message); s.Next(); {
		switch s.Number {
		case dimsField:
			sizes = s.AppendInt64s(sizes)
		case dataTypeField:
			dtype = tensor.DType(s.Int64())
		}
	}
	shape, _, shapeErr := d.shape(sizes)
	if shapeErr != nil || dtype.Size() == 0 || dtype == tensor.String {
		return t, err
	}
	if t.name != "" {
		err = errors.Unwrap(err)
	}
	d.damaged(fmt.Sprintf("tensor %.200q", t.name), err)
	t.Tensor, err = inPlace(dtype, nil, shape)
	return t, err
}

// salvageModel returns what there is of a model whose outermost message has failed, if that has any nodes.
func (d *decoder) salvageModel(m *graph.Model, file []byte, s scanner) (*graph.Model, error) {
	const graphField = 7
	if !d.forgives(s.Err) {
		return nil, s.Err
	}
	damaged := d.damaged
	if _, n := protowire.ConsumeVarint(s.Rest); m.Graph == nil && s.Number == graphField && errors.Is(s.Err, errCutOff) && n > 0 {
		d.damaged = func(part string, err error) {
			if !errors.Is(err, errCutOff) {
				damaged(part, err)
			}
		}
		var err error
		m.Graph, err = d.graph(s.Rest[n:])
		if err != nil {
			return nil, err
		}
	}
	if m.Graph == nil || !slices.ContainsFunc(m.Graph.Nodes, func(n *graph.Node) bool { return n != nil }) {
		return nil, s.Err
	}
	damaged("", diagnose(file, s.Err))
	return m, nil
}
