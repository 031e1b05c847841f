package rows

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const (
	// A trial runs batches of fewerRows and trialRows. One row would not do, since an axis of 1 may be broadcast or squeezed.
	fewerRows, trialRows = 2, 3
	// openDimSize stands for an open dimension of 1, which would hide how a Reshape orders the elements.
	openDimSize = 5
	// Rounding differs with the size of a batch, since kernels do. It is relative to an output's largest element.
	rounding, halfRounding = 1e-3, 2e-2
)

// Subject is a model that is to be given batches.
type Subject struct {
	Model  *graph.Model
	Limits graph.Limits
	// Inputs are those that Run takes.
	Inputs []graph.ValueInfo
	// Run runs the model as it is served.
	Run func(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error)
	// Half says that Run may compute in 16 bits, whatever the model's types.
	Half    bool
	MaxRows int
}

// Check returns the reason why a row's answer may depend on the rows beside it, or nil if it finds none.
//
// Comparing answers is not enough: dynamic quantisation moves them no more than rounding does, until a
// neighbour has an outlier. So Check follows the rows through the graph, by what each operator does
// and by the shapes of a trial, whatever the elements are.
func Check(ctx context.Context, s Subject) error {
	samples, err := s.samples(openDimSize)
	if err == nil {
		_, err = s.Run(ctx, samples[0])
	}
	if err != nil { // not every open dimension takes any size
		samples, err = s.samples(1)
		if err != nil {
			return err
		}
	}
	if err := s.trace(ctx, samples); err != nil {
		return err
	}
	return s.compareAnswers(ctx, samples)
}

// samples makes up requests of one row each. An open dimension that would be 1 is least instead.
func (s Subject) samples(least int) ([][]*tensor.Tensor, error) {
	if len(s.Inputs) == 0 {
		return nil, errors.New("it has no inputs")
	}
	sizes := map[string]int{}
	for _, info := range s.Inputs {
		if dims := info.Type.Dims; len(dims) == 0 || dims[0].Size != graph.Dynamic {
			return nil, fmt.Errorf("input %q is %v, whose first axis is not open", info.Name, info.Type)
		}
		sizes[info.Name+":0"] = trialRows
	}
	all, err := s.generate(sizes)
	if err != nil {
		return nil, err
	}
	for k, info := range s.Inputs {
		for axis, dim := range info.Type.Dims {
			if dim.Size == graph.Dynamic && all[k].Shape().Dim(axis) == 1 {
				sizes[cmp.Or(dim.Name, fmt.Sprintf("%s:%d", info.Name, axis))] = least
			}
		}
	}
	all, err = s.generate(sizes)
	if err != nil {
		return nil, err
	}
	return Split(all, slices.Repeat([]int{1}, trialRows))
}

func (s Subject) generate(sizes map[string]int) ([]*tensor.Tensor, error) {
	values, all := session.Values{}, make([]*tensor.Tensor, len(s.Inputs))
	err := inputs.Generate(values, s.Inputs, sizes, inputs.TableRows(s.Model.Graph))
	for k, info := range s.Inputs {
		all[k], _ = values[info.Name].(*tensor.Tensor)
	}
	return all, err
}

// compareAnswers catches what is random, and what the provider computes differently in a batch.
func (s Subject) compareAnswers(ctx context.Context, samples [][]*tensor.Tensor) (err error) {
	alone := make([][]*tensor.Tensor, len(samples))
	for i, sample := range samples {
		alone[i], err = s.Run(ctx, sample)
		if err != nil {
			return failed(1, err)
		}
	}
	for _, count := range slices.Compact([]int{min(trialRows, s.MaxRows), s.MaxRows}) {
		requests := make([][]*tensor.Tensor, count)
		for i := range requests {
			requests[i] = samples[i%len(samples)]
		}
		batch, err := Join(requests)
		if err == nil {
			batch, err = s.Run(ctx, batch)
		}
		if err != nil {
			return failed(count, err)
		}
		answers, err := Split(batch, slices.Repeat([]int{1}, count))
		for i, answer := range answers {
			for k, got := range answer {
				if want := alone[i%len(alone)][k]; !s.agree(got, want) {
					return fmt.Errorf("output %d, %v, is not the same for row %d of %d as for that row alone", k, want, i, count)
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func failed(rows int, err error) error {
	return fmt.Errorf("a trial with %d made-up rows failed: %w", rows, err)
}

func (s Subject) agree(got, want *tensor.Tensor) bool {
	a, errA := elements.Of(got)
	b, errB := elements.Of(want)
	if errA != nil || errB != nil || !got.Shape().Equal(want.Shape()) {
		return false
	}
	tolerance := 0.0
	if b.Class == elements.Float {
		relative := rounding
		if s.Half || want.DType().Size() == 2 {
			relative = halfRounding
		}
		for i := range b.Len {
			if x := math.Abs(b.Float(i)); x <= math.MaxFloat64 {
				tolerance = max(tolerance, relative*x)
			}
		}
	}
	for i := range b.Len {
		if !same(a, b, i) && (b.Class != elements.Float || !near(a.Float(i), b.Float(i), tolerance)) {
			return false
		}
	}
	return true
}

func near(x, y, tolerance float64) bool {
	return math.Abs(x-y) <= tolerance || math.IsNaN(x) && math.IsNaN(y)
}

func same(a, b *elements.List, i int) bool {
	if a.Class == elements.String {
		return a.Strings[i] == b.Strings[i]
	}
	size := len(a.Bytes) / a.Len
	return bytes.Equal(a.Bytes[i*size:][:size], b.Bytes[i*size:][:size])
}
