package oip

import (
	"fmt"
	"math"
	"strconv"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// jsonData stands before an array, which is flat or nested as the shape is.
type jsonData scanner

// nonFinite has the strings that stand for what JSON's numbers cannot say, as in protobuf's JSON.
var nonFinite = map[string]float64{`"NaN"`: math.NaN(), `"Infinity"`: math.Inf(1), `"-Infinity"`: math.Inf(-1)}

func (d jsonData) encodedSize() int { return len(d.text) - d.at }

func (d jsonData) check(in *Input, count int) error {
	found := 0
	err := d.each(in.Shape, func([]byte) error {
		found++
		return nil
	})
	if err == nil && found != count {
		err = in.miscount(count, found)
	}
	return err
}

func (d jsonData) tensor(in *Input) (*tensor.Tensor, error) {
	f, err := newFiller(in)
	if err != nil {
		return nil, err
	}
	return f.tensor, d.each(in.Shape, f.addJSON)
}

func (d jsonData) each(shape []int, visit func(token []byte) error) error {
	s, ahead := scanner(d), scanner(d)
	element := func() error {
		token, err := s.scalar()
		if err != nil {
			return err
		}
		return visit(token)
	}
	switch {
	case !ahead.accept('[') && len(shape) == 0:
		return element()
	case ahead.peek() != '[' || len(shape) == 0:
		return s.array(element)
	}
	var nested func(axis int) error
	nested = func(axis int) error {
		if axis == len(shape) {
			return element()
		}
		length := 0
		err := s.array(func() error {
			length++
			return nested(axis + 1)
		})
		if err == nil && length != shape[axis] {
			err = fmt.Errorf("the shape is %v, but the data has %d items along axis %d", shape, length, axis)
		}
		return err
	}
	return nested(0)
}

func (f *filler) addJSON(token []byte) error {
	var bits uint64
	var ok bool
	if len(token) > maxWord && (f.class != elements.String || token[0] != '"') {
		return f.misfit(string(token[:maxWord]))
	}
	switch f.class {
	case elements.String:
		if token[0] == '"' {
			text, err := unquote(token)
			f.addString(text)
			return err
		}
	case elements.Bool:
		ok = string(token) == "false" || string(token) == "0"
		if string(token) == "true" || string(token) == "1" {
			bits, ok = 1, true
		}
	case elements.Float:
		bits, ok = parseFloat(token, f.tensor.DType())
	default:
		bits, ok = parseInteger(token, f.class == elements.Signed)
		if ok {
			return f.addInteger(bits)
		}
	}
	if !ok {
		return f.misfit(string(token))
	}
	f.addBits(bits)
	return nil
}

// parseInteger also takes a number such as 3.0, while a float64 holds it exactly.
func parseInteger(token []byte, signed bool) (uint64, bool) {
	if signed {
		if n, err := strconv.ParseInt(string(token), 10, 64); err == nil {
			return uint64(n), true
		}
	} else if n, err := strconv.ParseUint(string(token), 10, 64); err == nil {
		return n, true
	}
	x, err := strconv.ParseFloat(string(token), 64)
	return uint64(int64(x)), err == nil && x == math.Trunc(x) && math.Abs(x) < 1<<53 && (signed || x >= 0)
}

// parseFloat fails for a finite number that would become infinite.
func parseFloat(token []byte, dtype tensor.DType) (bits uint64, ok bool) {
	var x float64
	if token[0] == '"' {
		x, ok = nonFinite[string(token)]
	} else {
		var err error
		x, err = strconv.ParseFloat(string(token), max(32, 8*dtype.Size()))
		ok = err == nil
	}
	rounded := float32(x)
	switch dtype {
	case tensor.Float64:
		return math.Float64bits(x), ok
	case tensor.Float16:
		half := tensor.NewF16(rounded)
		bits, rounded = uint64(half), half.Float32()
	case tensor.BFloat16:
		half := tensor.NewBF16(rounded)
		bits, rounded = uint64(half), half.Float32()
	default:
		bits = uint64(math.Float32bits(rounded))
	}
	return bits, ok && math.IsInf(float64(rounded), 0) == math.IsInf(x, 0)
}
