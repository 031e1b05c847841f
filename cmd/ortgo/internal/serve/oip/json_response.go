package oip

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// JSON returns the parts of a response's body over HTTP: the JSON, and then each output that is binary.
func (r *Response) JSON() (parts [][]byte, err error) {
	parts = make([][]byte, 1)
	text := appendQuoted([]byte(`{"model_name":`), r.Model)
	text = appendQuoted(append(text, `,"model_version":`...), r.Version)
	if r.ID != "" {
		text = appendQuoted(append(text, `,"id":`...), r.ID)
	}
	text = append(text, `,"outputs":[`...)
	for k, out := range r.Outputs {
		text = appendQuoted(append(separate(text, k), `{"name":`...), out.Name)
		text = fmt.Appendf(text, `,"datatype":%q,"shape":[`, Datatype(out.Tensor.DType()))
		for axis, size := range out.Tensor.Shape().Dims() {
			text = strconv.AppendInt(separate(text, axis), int64(size), 10)
		}
		if out.Binary {
			var data []byte
			data, err = r.rawOf(out.Tensor)
			parts = append(parts, data)
			text = fmt.Appendf(text, `],"parameters":{"binary_data_size":%d}}`, len(data))
		} else {
			text, err = r.appendElements(append(text, `],"data":[`...), out.Tensor)
			text = append(text, "]}"...)
		}
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", out.Name, err)
		}
	}
	parts[0] = append(text, "]}"...)
	return parts, nil
}

func separate(text []byte, index int) []byte {
	if index > 0 {
		return append(text, ',')
	}
	return text
}

// longestQuoted is the most that appendQuoted adds.
func longestQuoted(s string) int64 {
	size := int64(len(s) + len(`""`))
	for _, r := range s {
		if r < ' ' || strings.ContainsRune("\"\\<>&\u2028\u2029", r) {
			size += int64(len(`\u0000`) - 1)
		}
	}
	return size
}

func appendQuoted(text []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // no string fails
	return append(text, quoted...)
}

func (r *Response) appendElements(text []byte, t *tensor.Tensor) ([]byte, error) {
	list, err := elements.Of(t)
	if err != nil {
		return nil, err
	}
	precision := max(32, 8*t.DType().Size())
	const longestNumber = 32
	for i := range list.Len {
		text, err = r.grow(text, longestNumber)
		if err != nil {
			return nil, err
		}
		text = separate(text, i)
		switch list.Class {
		case elements.String:
			if !utf8.ValidString(list.Strings[i]) {
				return nil, fmt.Errorf("element %d is not UTF-8, so JSON cannot carry it: ask for it with the parameter binary_data", i)
			}
			text, err = r.grow(text, longestQuoted(list.Strings[i]))
			if err != nil {
				return nil, err
			}
			text = appendQuoted(text, list.Strings[i])
		case elements.Bool:
			text = strconv.AppendBool(text, list.Bits(i) != 0)
		case elements.Signed:
			text = strconv.AppendInt(text, list.Int(i), 10)
		case elements.Unsigned:
			text = strconv.AppendUint(text, list.Bits(i), 10)
		default:
			text = appendFloat(text, list.Float(i), precision)
		}
	}
	return text, nil
}

func appendFloat(text []byte, x float64, precision int) []byte {
	switch {
	case math.IsNaN(x):
		return append(text, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(text, `"-Infinity"`...)
	case x == 0 && math.Signbit(x):
		return append(text, "-0.0"...) // parsers take -0 for an integer, which has no sign
	}
	return strconv.AppendFloat(text, x, 'g', -1, precision)
}
