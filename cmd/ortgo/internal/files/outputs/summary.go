package outputs

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/tensor"
)

// shown is how many elements or items a summary spells out.
const shown = 10

// Printable escapes what a terminal would act on, in text that came from a file.
func Printable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

// Summary describes a value in one line, or a sequence in a few.
func Summary(value tensor.Value) string {
	switch v := value.(type) {
	case nil:
		return "none"
	case tensor.Optional:
		return Summary(v.Value)
	case tensor.Sequence:
		text := fmt.Sprintf("sequence of %d", len(v))
		for i, item := range v[:min(len(v), shown)] {
			text += fmt.Sprintf("\n  %d: %s", i, Summary(item))
		}
		return text
	case *tensor.Tensor:
		return v.String() + "  " + tensorSummary(v)
	}
	keys, values, err := elements.Columns(value)
	if err != nil {
		return err.Error()
	}
	return "map from " + tensorSummary(keys) + " to " + tensorSummary(values)
}

func tensorSummary(t *tensor.Tensor) string {
	list, err := elements.Of(t)
	if err != nil {
		return err.Error()
	}
	var first []string
	for i := range min(list.Len, shown) {
		format := "%v"
		switch list.Class {
		case elements.String:
			format = "%.60q"
		case elements.Float, elements.Complex:
			format = "%.5g"
		}
		first = append(first, fmt.Sprintf(format, list.At(i)))
	}
	text := "[" + strings.Join(first, " ")
	switch {
	case list.Len <= shown:
		return text + "]"
	case list.Class == elements.String || list.Class == elements.Complex:
		return text + " ...]"
	}
	return text + " ...]  " + statistics(list)
}

func statistics(list *elements.List) string {
	low, high, sum, nans := math.Inf(1), math.Inf(-1), 0.0, 0
	for i := range list.Len {
		if x := list.Float(i); math.IsNaN(x) {
			nans++
		} else {
			low, high, sum = min(low, x), max(high, x), sum+x
		}
	}
	if nans == list.Len {
		return "all NaN"
	}
	text := fmt.Sprintf("min %.5g  max %.5g  mean %.5g", low, high, sum/float64(list.Len-nans))
	if nans > 0 {
		text += fmt.Sprintf("  %d NaN", nans)
	}
	return text
}
