package outputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// JSON returns one object with all the values.
func JSON(values map[string]tensor.Value) ([]byte, error) {
	object := map[string]jsonValue{}
	for name, value := range values {
		object[name] = jsonValue{value}
	}
	return marshal(object)
}

func marshal(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	return append(PrintableJSON(data), '\n'), err
}

// PrintableJSON escapes the characters that JSON allows in a string but a terminal would act on.
func PrintableJSON(data []byte) []byte {
	escaped := make([]byte, 0, len(data)+1)
	for _, r := range string(data) {
		if r < ' ' || strconv.IsPrint(r) { // the first can only be the space between values
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

type jsonValue struct{ tensor.Value }

func (j jsonValue) MarshalJSON() ([]byte, error) {
	switch v := j.Value.(type) {
	case nil:
		return []byte("null"), nil
	case tensor.Optional:
		return jsonValue{v.Value}.MarshalJSON()
	case tensor.Sequence:
		items := make([]jsonValue, len(v))
		for i, item := range v {
			items[i].Value = item
		}
		return json.Marshal(items)
	case *tensor.Tensor:
		data, err := jsonElements(v)
		if err != nil {
			return nil, err
		}
		return json.Marshal(struct {
			DType string `json:"dtype"`
			Shape []int  `json:"shape"`
			Data  []any  `json:"data"`
		}{v.DType().String(), v.Shape().Dims(), data})
	}
	keyColumn, valueColumn, err := elements.Columns(j.Value)
	if err != nil {
		return nil, err
	}
	keys, keyErr := jsonElements(keyColumn)
	values, valueErr := jsonElements(valueColumn)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	object := map[string]any{}
	for i, key := range keys {
		object[fmt.Sprint(key)] = values[i]
	}
	return json.Marshal(object)
}

// jsonElements gives "NaN", "Infinity" and "-Infinity" as strings, since JSON has no such numbers.
// The server spells them so too, and both JavaScript and Python parse them.
func jsonElements(t *tensor.Tensor) ([]any, error) {
	list, err := elements.Of(t)
	if err != nil {
		return nil, err
	}
	data := make([]any, list.Len)
	for i := range data {
		data[i] = list.At(i)
		if list.Class == elements.String {
			continue
		}
		switch x := list.Float(i); {
		case math.IsNaN(x):
			data[i] = "NaN"
		case math.IsInf(x, 1):
			data[i] = "Infinity"
		case math.IsInf(x, -1):
			data[i] = "-Infinity"
		}
	}
	return data, nil
}
