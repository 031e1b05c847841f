package check

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// Tolerance lets a float differ from the wanted one by Absolute + Relative*|wanted|.
// Its JSON form is that of a case's data.json.
type Tolerance struct {
	Relative float64 `json:"rtol"`
	Absolute float64 `json:"atol"`
	// Norm lets a tensor pass anyway if the Euclidean norm of its error is at most this part of its own.
	// Narrow arithmetic errs by a part of the terms of a sum, which says nothing of a result near zero.
	Norm float64 `json:"-"`
}

// Default is the tolerance of ONNX's test runner.
var Default = Tolerance{Relative: 1e-3, Absolute: 1e-7}

// bfloat16Relative is the least that ONNX's test runner allows a bfloat16: two units in the last place.
const bfloat16Relative = 1.0 / 64

// Compare says how got differs from want, or returns nil if it does not.
func (t Tolerance) Compare(got, want tensor.Value) error {
	if fmt.Sprintf("%T", got) != fmt.Sprintf("%T", want) {
		return fmt.Errorf("got %s, want %s", describe(got), describe(want))
	}
	switch want := want.(type) {
	case nil:
		return nil
	case *tensor.Tensor:
		return t.compareTensors(got.(*tensor.Tensor), want)
	case tensor.Optional:
		return t.Compare(got.(tensor.Optional).Value, want.Value)
	case tensor.Sequence:
		return t.compareSequences(got.(tensor.Sequence), want)
	}
	gotKeys, gotValues, gotErr := elements.Columns(got)
	wantKeys, wantValues, wantErr := elements.Columns(want)
	if err := errors.Join(gotErr, wantErr); err != nil {
		return err
	}
	if err := t.compareTensors(gotKeys, wantKeys); err != nil {
		return fmt.Errorf("sorted keys: %w", err)
	}
	return t.compareTensors(gotValues, wantValues)
}

func describe(v tensor.Value) string {
	switch v := v.(type) {
	case nil:
		return "nothing"
	case *tensor.Tensor:
		return v.String()
	}
	return fmt.Sprintf("a %T", v)
}

func (t Tolerance) compareSequences(got, want tensor.Sequence) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d items, want %d", len(got), len(want))
	}
	for i := range want {
		if err := t.Compare(got[i], want[i]); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

func (t Tolerance) compareTensors(got, want *tensor.Tensor) error {
	if got.DType() != want.DType() || !got.Shape().Equal(want.Shape()) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	a, gotErr := elements.Of(got)
	b, wantErr := elements.Of(want)
	if err := errors.Join(gotErr, wantErr); err != nil {
		return err
	}
	if want.DType() == tensor.BFloat16 {
		t.Relative = max(t.Relative, bfloat16Relative)
	}
	first, differing := 0, 0
	for i := b.Len - 1; i >= 0; i-- {
		if !t.agree(a, b, i) {
			first = i
			differing++
		}
	}
	if differing == 0 {
		return nil
	}
	format := "%d of %d elements of %v differ; element %d is %v, want %v"
	if b.Class == elements.String {
		format = "%d of %d elements of %v differ; element %d is %.80q, want %.80q"
	}
	err := fmt.Errorf(format, differing, b.Len, want, first, a.At(first), b.At(first))
	if b.Class != elements.Float {
		return err
	}
	e := measure(a, b)
	if t.Norm > 0 && e.ofNorm <= t.Norm {
		return nil
	}
	return fmt.Errorf("%w; %s", err, e.explain(want.DType()))
}

// deviation is a tensor's error beside its scale. It is not finite unless the two tensors have their NaNs and infinities in common.
type deviation struct{ largest, scale, ofNorm float64 }

func measure(got, want *elements.List) (e deviation) {
	var difference, norm float64
	for i := range want.Len {
		if x, y := got.Float(i), want.Float(i); !math.IsNaN(y) && !math.IsInf(y, 0) {
			difference, norm = math.Hypot(difference, x-y), math.Hypot(norm, y)
			e.largest, e.scale = max(e.largest, math.Abs(x-y)), max(e.scale, math.Abs(y))
		} else if !(Tolerance{}).agree(got, want, i) {
			return deviation{largest: math.Inf(1), ofNorm: math.Inf(1)}
		}
	}
	e.ofNorm = difference / norm
	return e
}

// explain names the flag for a whole model only where rounding could be the cause.
func (e deviation) explain(dtype tensor.DType) string {
	if math.IsNaN(e.largest) || math.IsInf(e.largest, 0) {
		return "their NaNs or infinities differ"
	}
	text := fmt.Sprintf("the largest error is %.3g where values reach %.3g", e.largest, e.scale)
	if e.scale == 0 {
		return text
	}
	text += fmt.Sprintf(", and the error is %.3g of the norm", e.ofNorm)
	rounding := "1e-4"
	if dtype.Size() < 4 {
		rounding = "1e-2"
	}
	if most, _ := strconv.ParseFloat(rounding, 64); e.ofNorm <= most {
		text += ", as rounding in a whole model leaves it: check one with --norm-rtol " + rounding
	}
	return text
}

func (t Tolerance) agree(got, want *elements.List, i int) bool {
	switch want.Class {
	case elements.String:
		return got.Strings[i] == want.Strings[i]
	case elements.Float, elements.Complex:
		x, y := got.Float(i), want.Float(i)
		if math.IsNaN(y) || math.IsInf(y, 0) {
			return x == y || math.IsNaN(x) && math.IsNaN(y)
		}
		return math.Abs(x-y) <= t.Absolute+t.Relative*math.Abs(y)
	}
	return got.Bits(i) == want.Bits(i)
}
