// Package outputs prints a run's results and writes them to files.
package outputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ortgo/ortgo/internal/elements"
	"github.com/ortgo/ortgo/internal/npy"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/tensor"
)

// Formats lists the formats that Write knows.
var Formats = []string{"npy", "pb", "json"}

// Write writes each of the named values to a file in folder, which it creates if need be.
func Write(folder, format string, names []string, values map[string]tensor.Value) (err error) {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(folder) // which follows no link out of the folder
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	taken := map[string]bool{}
	for k, name := range names {
		data, err := encode(format, name, values[name])
		if err != nil {
			return fmt.Errorf("output %q: %w", name, err)
		}
		file := fmt.Sprintf("output_%d", k)
		if format != "pb" {
			file = fileName(name, k, taken)
		}
		if err := root.WriteFile(file+"."+format, data, 0o666); err != nil {
			return fmt.Errorf("%s: %w", folder, err)
		}
	}
	return nil
}

var (
	unsafeInFileName = regexp.MustCompile(`[^\pL\pN_.-]|^[.-]`)
	// Windows reserves these with any extension. They are avoided everywhere, since folders get copied.
	reservedName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\.|$)`)
)

// fileName makes a name from the model into one path element that no other output has, even where
// file names ignore case.
func fileName(output string, k int, taken map[string]bool) string {
	name := fmt.Sprintf("%.60s", unsafeInFileName.ReplaceAllString(output, "_"))
	if reservedName.MatchString(name) {
		name = "_" + name
	}
	for name == "" || taken[strings.ToLower(name)] {
		name += fmt.Sprintf("_%d", k)
	}
	taken[strings.ToLower(name)] = true
	return name
}

func encode(format, name string, value tensor.Value) ([]byte, error) {
	switch format {
	case "pb":
		return models.EncodeValue(name, value)
	case "json":
		return marshal(jsonValue{value})
	}
	t, ok := value.(*tensor.Tensor)
	if !ok {
		return nil, errors.New("an .npy file holds only a tensor: use the format pb or json")
	}
	data, err := npy.Encode(t)
	if err != nil {
		return nil, fmt.Errorf("%w: use the format pb or json", err)
	}
	return data, nil
}

// JSON returns one object with all the values.
func JSON(values map[string]tensor.Value) ([]byte, error) {
	object := map[string]jsonValue{}
	for name, value := range values {
		object[name] = jsonValue{value}
	}
	return marshal(object)
}

// marshal also escapes the characters that JSON allows but a terminal would act on.
func marshal(v any) ([]byte, error) {
	data, err := json.Marshal(v)
	escaped := make([]byte, 0, len(data)+1)
	for _, r := range string(data) {
		if strconv.IsPrint(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return append(escaped, '\n'), err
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

// jsonElements gives "NaN", "+Inf" and "-Inf" as strings, since JSON has no such numbers.
func jsonElements(t *tensor.Tensor) ([]any, error) {
	list, err := elements.Of(t)
	if err != nil {
		return nil, err
	}
	data := make([]any, list.Len)
	for i := range data {
		data[i] = list.At(i)
		if list.Class != elements.String && (math.IsNaN(list.Float(i)) || math.IsInf(list.Float(i), 0)) {
			data[i] = fmt.Sprint(data[i])
		}
	}
	return data, nil
}
