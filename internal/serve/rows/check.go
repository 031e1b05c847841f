package rows

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/elements"
	"github.com/ortgo/ortgo/internal/inputs"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const (
	// A trial runs a batch of trialRows, and replaces each by a spare row in turn.
	trialRows = 3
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
// neighbour has an outlier. So Check looks at every value inside the model that has elements from the inputs.
// Each must grow in step with the rows, and none of its elements may change with two different rows.
func Check(ctx context.Context, s Subject) error {
	samples, err := s.samples()
	if err != nil {
		return err
	}
	if err := (&trial{Subject: s}).run(ctx, samples); err != nil {
		return err
	}
	return s.compareAnswers(ctx, samples)
}

// samples makes up requests of one row each.
func (s Subject) samples() ([][]*tensor.Tensor, error) {
	sizes, values := map[string]int{}, session.Values{}
	if len(s.Inputs) == 0 {
		return nil, errors.New("it has no inputs")
	}
	for _, info := range s.Inputs {
		if dims := info.Type.Dims; len(dims) == 0 || dims[0].Size != graph.Dynamic {
			return nil, fmt.Errorf("input %q is %v, whose first axis is not open", info.Name, info.Type)
		}
		sizes[info.Name+":0"] = 2 * trialRows
	}
	if err := inputs.Generate(values, s.Inputs, sizes, inputs.TableRows(s.Model.Graph)); err != nil {
		return nil, err
	}
	all := make([]*tensor.Tensor, len(s.Inputs))
	for k, info := range s.Inputs {
		all[k], _ = values[info.Name].(*tensor.Tensor)
	}
	return Split(all, slices.Repeat([]int{1}, 2*trialRows))
}

// compareAnswers catches what depends on the number of rows or on a row's place, and outputs that have their rows elsewhere.
func (s Subject) compareAnswers(ctx context.Context, samples [][]*tensor.Tensor) (err error) {
	alone := make([][]*tensor.Tensor, len(samples))
	for i, sample := range samples {
		if alone[i], err = s.Run(ctx, sample); err != nil {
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
