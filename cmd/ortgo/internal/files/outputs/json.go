package outputs

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// WriteJSON writes one object with all the values. It holds none of the text in memory.
func WriteJSON(w io.Writer, values map[string]tensor.Value) error {
	names := slices.Sorted(maps.Keys(values))
	return writeJSON(w, func(j *jsonWriter) error {
		return j.list("{}", len(names), func(i int) error {
			return cmp.Or(j.key(names[i]), j.value(values[names[i]]))
		})
	})
}

func writeJSON(w io.Writer, document func(*jsonWriter) error) error {
	j := &jsonWriter{bufio.NewWriterSize(w, 1<<16)}
	if err := document(j); err != nil {
		return err
	}
	return cmp.Or(j.WriteByte('\n'), j.Flush())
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

type jsonWriter struct{ *bufio.Writer }

func (j *jsonWriter) text(text string) error {
	_, err := j.WriteString(text)
	return err
}

func (j *jsonWriter) key(name string) error {
	return cmp.Or(j.text(string(quoted(name))), j.WriteByte(':'))
}

// list writes n items between a pair of brackets.
func (j *jsonWriter) list(brackets string, n int, item func(i int) error) error {
	err := j.WriteByte(brackets[0])
	for i := 0; i < n && err == nil; i++ {
		if i > 0 {
			_ = j.WriteByte(',') // the next write has its error too
		}
		err = item(i)
	}
	return cmp.Or(err, j.WriteByte(brackets[1]))
}

func (j *jsonWriter) value(value tensor.Value) error {
	switch v := value.(type) {
	case nil:
		return j.text("null")
	case tensor.Optional:
		return j.value(v.Value)
	case tensor.Sequence:
		return j.list("[]", len(v), func(i int) error { return j.value(v[i]) })
	case *tensor.Tensor:
		return j.tensor(v)
	}
	keyColumn, valueColumn, err := elements.Columns(value)
	if err != nil {
		return err
	}
	keys, keyErr := elements.Of(keyColumn)
	values, valueErr := elements.Of(valueColumn)
	if err := errors.Join(keyErr, valueErr); err != nil {
		return err
	}
	return j.list("{}", keys.Len, func(i int) error {
		return cmp.Or(j.key(fmt.Sprint(keys.At(i))), j.element(values, valueColumn.DType(), i))
	})
}

func (j *jsonWriter) tensor(t *tensor.Tensor) error {
	data, err := elements.Of(t)
	if err != nil {
		return err
	}
	shape, dtype := t.Shape().Dims(), t.DType()
	return cmp.Or(
		j.text(`{"dtype":"`+dtype.String()+`","shape":`),
		j.list("[]", len(shape), func(axis int) error { return j.text(strconv.Itoa(shape[axis])) }),
		j.text(`,"data":`),
		j.list("[]", data.Len, func(i int) error { return j.element(data, dtype, i) }),
		j.WriteByte('}'),
	)
}

func (j *jsonWriter) element(list *elements.List, dtype tensor.DType, i int) error {
	text := j.AvailableBuffer()
	switch list.Class {
	case elements.String:
		text = quoted(list.Strings[i])
	case elements.Bool:
		text = strconv.AppendBool(text, list.Bits(i) != 0)
	case elements.Signed:
		text = strconv.AppendInt(text, list.Int(i), 10)
	case elements.Unsigned:
		text = strconv.AppendUint(text, list.Bits(i), 10)
	default:
		bits := 32
		if dtype == tensor.Float64 || dtype == tensor.Complex128 {
			bits = 64
		}
		text = appendFloat(text, list.Float(i), bits)
	}
	_, err := j.Write(text)
	return err
}

func quoted(text string) []byte {
	data, _ := json.Marshal(text) // which cannot fail for a string
	return PrintableJSON(data)
}

// appendFloat gives "NaN", "Infinity" and "-Infinity" as strings, since JSON has no such numbers.
// The server spells them so too, and both JavaScript and Python parse them.
func appendFloat(text []byte, x float64, bits int) []byte {
	switch size := math.Abs(x); {
	case math.IsNaN(x):
		return append(text, `"NaN"`...)
	case math.IsInf(x, 1):
		return append(text, `"Infinity"`...)
	case math.IsInf(x, -1):
		return append(text, `"-Infinity"`...)
	case size != 0 && size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(text, x, 'e', -1, bits)
	}
	return strconv.AppendFloat(text, x, 'f', -1, bits)
}
