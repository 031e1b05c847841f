package outputs

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

// Top says how outputs that hold scores are ranked. With a K of 0, none is.
type Top struct {
	K       int
	Labels  Labels
	Softmax bool
}

// scores is an output as rows of classes.
type scores struct {
	batch   []int // the shape of the rows
	rows    int
	classes int
	// quantised scores lack their scale.
	quantised bool
	// row returns one row's scores, and the classes' own names if it has them.
	row func(i int) (values []float64, keys *elements.List)
}

// scoresOf takes the last axis longer than 1 for the classes, or the keys of a classifier's maps.
func scoresOf(value tensor.Value) (s scores, ok bool) {
	switch v := value.(type) {
	case tensor.Optional:
		return scoresOf(v.Value)
	case tensor.Sequence:
		return mapScores(v)
	case *tensor.Tensor:
		shape := v.Shape().Dims()
		for len(shape) > 2 && shape[len(shape)-1] == 1 {
			shape = shape[:len(shape)-1]
		}
		list, err := elements.Of(v)
		quantised := v.DType() == tensor.Uint8 || v.DType() == tensor.Int8
		if err != nil || list.Class != elements.Float && !quantised || len(shape) == 0 || shape[len(shape)-1] < 2 {
			return s, false
		}
		classes := shape[len(shape)-1]
		return scores{shape[:len(shape)-1], list.Len / classes, classes, quantised, func(i int) ([]float64, *elements.List) {
			return floats(list, i*classes, classes), nil
		}}, true
	}
	return s, false
}

func mapScores(maps tensor.Sequence) (s scores, ok bool) {
	keys, values := make([]*elements.List, len(maps)), make([]*elements.List, len(maps))
	for i, m := range maps {
		keyColumn, valueColumn, err := elements.Columns(m)
		if err != nil || elements.ClassOf(valueColumn.DType()) != elements.Float {
			return s, false
		}
		keys[i], _ = elements.Of(keyColumn) // cannot fail: both are dense and on the host
		values[i], _ = elements.Of(valueColumn)
		s.classes = max(s.classes, keys[i].Len)
	}
	s.batch, s.rows = []int{len(maps)}, len(maps)
	s.row = func(i int) ([]float64, *elements.List) { return floats(values[i], 0, values[i].Len), keys[i] }
	return s, s.classes > 0
}

func floats(list *elements.List, start, count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = list.Float(start + i)
	}
	return values
}

// Print writes the best classes of each output that holds scores, and a Summary of every other.
func Print(w io.Writer, names []string, values map[string]tensor.Value, top Top) (notes []string, err error) {
	ranked, err := top.choose(names, values)
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriter(w)
	for _, name := range names {
		s, ok := ranked[name]
		if !ok {
			fmt.Fprintf(out, "%s: %s\n", Printable(name), Summary(values[name]))
			continue
		}
		if top.Softmax && s.areProbabilities() {
			notes = append(notes, fmt.Sprintf("the output %q seems to hold probabilities already, which --softmax distorts", name))
		}
		heading, _, _ := strings.Cut(Summary(values[name]), "  ")
		fmt.Fprintf(out, "%s: %s\n", Printable(name), strings.TrimSpace(heading))
		for i := range s.rows {
			indent := "  "
			if s.rows > 1 {
				fmt.Fprintf(out, "  row %s\n", strings.Trim(fmt.Sprint(elements.Index(i, s.batch)), "[]"))
				indent = "    "
			}
			top.printRow(out, indent, s, i)
		}
	}
	return notes, out.Flush()
}

func (s scores) areProbabilities() bool {
	for i := range s.rows {
		values, _ := s.row(i)
		sum := 0.0
		for _, x := range values {
			sum += x
		}
		if slices.ContainsFunc(values, func(x float64) bool { return !(x >= 0) }) || math.Abs(sum-1) > 0.01 {
			return false
		}
	}
	return s.rows > 0
}

// choose wants exactly as many classes as labels: one more or less, for a background, would shift them all.
func (top Top) choose(names []string, values map[string]tensor.Value) (map[string]scores, error) {
	if top.K == 0 {
		return nil, nil
	}
	ranked, others := map[string]scores{}, []string{}
	for _, name := range names {
		if s, ok := scoresOf(values[name]); ok && (top.Labels == nil || top.Labels.classes() == s.classes) {
			if top.Softmax && s.quantised {
				return nil, fmt.Errorf("the output %q is quantised, and --softmax would need its scale", name)
			}
			const bytesPerClass = 16 // a row's scores, and their order
			if err := disk.Reserve(limit.Product(s.classes, bytesPerClass)); err != nil {
				return nil, fmt.Errorf("ranking the output %q: %w", name, err)
			}
			ranked[name] = s
		} else if ok {
			others = append(others, fmt.Sprintf("%q has %d", name, s.classes))
		}
	}
	switch {
	case len(ranked) > 0:
		return ranked, nil
	case len(others) > 0:
		return nil, fmt.Errorf("the labels are for %d classes, but the output %s", top.Labels.classes(), strings.Join(others, ", and "))
	}
	return nil, fmt.Errorf("there is nothing to rank: none of the outputs %q holds scores for two or more classes", names)
}

func (top Top) printRow(out io.Writer, indent string, s scores, row int) {
	values, keys := s.row(row)
	order := make([]int, len(values))
	for i := range order {
		order[i] = i
	}
	// Compare puts NaN first, where it is seen.
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(-values[a], -values[b]), a-b) })
	if top.Softmax {
		softmax(values)
	}
	for _, i := range order[:min(top.K, len(order))] {
		class, label := strconv.Itoa(i), top.Labels[i]
		if keys != nil {
			class = fmt.Sprint(keys.At(i))
		}
		line := fmt.Sprintf("%-10.5g  %*s  %s", values[i], len(strconv.Itoa(s.classes-1)), class, label)
		fmt.Fprintln(out, indent+Printable(strings.TrimSpace(line)))
	}
}

func softmax(values []float64) {
	largest, sum := math.Inf(-1), 0.0
	for _, x := range values {
		largest = max(largest, x)
	}
	for i, x := range values {
		values[i] = math.Exp(x - largest)
		sum += values[i]
	}
	for i := range values {
		values[i] /= sum
	}
}
