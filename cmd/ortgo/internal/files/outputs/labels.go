package outputs

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/internal/base/limit"
)

// Labels names classes by their index. Some may have no name.
type Labels map[int]string

// classes is the number of classes that the labels are for.
func (l Labels) classes() (n int) {
	for index := range l {
		n = max(n, index+1)
	}
	return n
}

// ReadLabels reads one label on each line, or JSON: an array, an object keyed by index, or a
// Hugging Face config.json, which has such an object as id2label.
func ReadLabels(path string) (Labels, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	labels, err := parseLabels(text, strings.EqualFold(filepath.Ext(path), ".json"))
	if err == nil && len(labels) == 0 {
		err = errors.New("there are no labels in it")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return labels, nil
}

func parseLabels(text string, isJSON bool) (Labels, error) {
	// A vocabulary may start with [PAD].
	if start := strings.Join(strings.Fields(text[:min(len(text), 256)]), ""); isJSON || strings.HasPrefix(start, "{") || strings.HasPrefix(start, `["`) {
		document, err := textfile.JSON(text)
		if err != nil {
			return nil, err
		}
		return jsonLabels(document)
	}
	const bytesPerLabel = 128
	if err := limit.Check("Memory", limit.Memory(), limit.Product(strings.Count(text, "\n"), bytesPerLabel)); err != nil {
		return nil, err
	}
	labels := Labels{}
	for line := range strings.Lines(strings.TrimRight(text, " \t\n")) {
		labels[len(labels)] = strings.TrimSpace(line)
	}
	return labels, nil
}

func jsonLabels(document any) (Labels, error) {
	object, _ := document.(map[string]any)
	if inner, ok := object["id2label"].(map[string]any); ok {
		object = inner
	} else if items, ok := document.([]any); ok {
		object = map[string]any{}
		for i, item := range items {
			object[strconv.Itoa(i)] = item
		}
	}
	labels := Labels{}
	for key, value := range object {
		index, err := strconv.ParseUint(key, 10, 30)
		if err != nil {
			return nil, errors.New("the JSON has no id2label, and its keys are not the numbers of classes")
		}
		if names, ok := value.([]any); ok && len(names) > 0 {
			value = names[len(names)-1] // Keras has ["n01440764", "tench"]
		}
		label, ok := value.(string)
		if !ok {
			return nil, fmt.Errorf("the label of class %d is not a string", index)
		}
		labels[int(index)] = label
	}
	return labels, nil
}
