package tensor_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func counting(n int) []int32 {
	data := make([]int32, n)
	for i := range data {
		data[i] = int32(i)
	}
	return data
}

func TestWrappingDoesNotCopy(t *testing.T) {
	data := counting(8)
	for _, x := range []*tensor.Tensor{
		must(tensor.Of(data[2:], 2, 3)),
		must(tensor.FromPointer(tensor.Int32, unsafe.Pointer(&data[2]), 24, 6)),
	} {
		if got := must(tensor.Data[int32](x)); &got[0] != &data[2] || len(got) != 6 {
			t.Errorf("%v does not wrap the slice", x)
		}
	}
}

func TestViews(t *testing.T) {
	x := must(tensor.Of(counting(12), 3, 4))
	column := must(x.Slice(1, 1, 2, 1))
	for name, c := range map[string]struct {
		view *tensor.Tensor
		want []int32
	}{
		"permuted":  {must(x.Permute(1, 0)), []int32{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}},
		"stepped":   {must(x.Slice(1, 1, 4, 2)), []int32{1, 3, 5, 7, 9, 11}},
		"huge step": {must(x.Slice(0, 2, 3, math.MaxInt)), []int32{8, 9, 10, 11}},
		"empty":     {must(x.Slice(0, 3, 3, 1)), []int32{}},
		"broadcast": {must(column.Broadcast(3, 2)), []int32{1, 1, 5, 5, 9, 9}},
		"reshaped":  {must(column.Reshape(3)), []int32{1, 5, 9}},
	} {
		if got := must(tensor.Data[int32](must(c.view.Clone()))); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func second[T any](_ T, err error) error { return err }

func TestMistakesAreErrors(t *testing.T) {
	x := must(tensor.Of(counting(6), 2, 3))
	transposed := must(x.Permute(1, 0))
	for name, err := range map[string]error{
		"too few elements": second(tensor.Of(counting(5), 2, 3)),
		"negative":         second(tensor.NewShape(2, -3)),
		"overflow":         second(tensor.New(tensor.Int8, 1<<30, 1<<30, 1<<30)),
		"unknown type":     second(tensor.New(99, 1)),
		"ragged bytes":     second(tensor.FromBytes(tensor.Int32, make([]byte, 5), 1)),
		"raw strings":      second(tensor.FromBytes(tensor.String, make([]byte, 16), 1)),
		"other type":       second(tensor.Data[float32](x)),
		"not a tensor":     second(tensor.Data[int32](tensor.Sequence{})),
		"data of a view":   second(tensor.Data[int32](transposed)),
		"bad order":        second(x.Permute(0, 0)),
		"bad slice":        second(x.Slice(1, 0, 4, 1)),
		"bad broadcast":    second(x.Broadcast(4, 3)),
		"copying reshape":  second(transposed.Reshape(6)),
		"unequal samples":  second(tensor.Stack(x, transposed)),
		"unequal copy":     x.CopyFrom(transposed),
	} {
		if err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestMoveEmptiesTheOldTensor(t *testing.T) {
	old := must(tensor.Of(counting(6), 2, 3))
	if moved := old.Move(); moved.String() != "int32[2 3]" {
		t.Errorf("got %v", moved)
	}
	for _, err := range []error{second(tensor.Data[int32](old)), second(old.Clone()), second(old.Permute())} {
		if !errors.Is(err, tensor.ErrMoved) {
			t.Errorf("got %v, want ErrMoved", err)
		}
	}
}

func TestShapesAreImmutableAtAnyRank(t *testing.T) {
	for _, rank := range []int{0, 8, 11} {
		sizes := slices.Repeat([]int{2}, rank)
		shape := must(tensor.NewShape(sizes...))
		clear(sizes)
		clear(shape.Dims())
		if shape.Rank() != rank || shape.Len() != 1<<rank {
			t.Errorf("rank %d: got %v", rank, shape)
		}
	}
}

func TestShapesAndRefillsDoNotAllocate(t *testing.T) {
	sample := must(tensor.Of(counting(4), 4))
	batch, samples := must(tensor.New(tensor.Int32, 2, 4)), []*tensor.Tensor{sample, sample}
	allocations := allocs.Count(func() {
		shape, err := tensor.NewShape(1, 2, 3, 4, 5, 6, 7, 8)
		if err != nil || shape.Equal(batch.Shape()) || tensor.StackInto(batch, samples...) != nil {
			t.Error("failed")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
