package inputs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/table"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

type tableSource struct {
	loader *Loader
	*table.Table
}

// parts settles what the first row is, which depends on what the table is read for.
func (s tableSource) parts(part string, inputs []graph.ValueInfo) ([]string, error) {
	l, first := s.loader, s.Rows[0]
	l.Tables++
	if dropped := s.DropEmptyEnd(); dropped > 0 {
		l.notef("the empty rows after line %d are left out", s.Rows[len(s.Rows)-1].Line)
	}
	if line := s.Gap(); line > 0 {
		l.notef(`empty lines are left out, the first being line %d; a missing value is written as ""`, line)
	}
	numeric := !slices.ContainsFunc(inputs, func(input graph.ValueInfo) bool { return present(input.Type).DType == tensor.String })
	verdict := s.FirstRow(slices.Concat(l.inputs, strings.Split(part, ","), []string{part}), numeric)
	if l.Header != nil {
		verdict = table.Data
		if *l.Header && s.Header == nil {
			verdict = table.Names
		}
	}
	switch verdict {
	case table.Mixed:
		return nil, fmt.Errorf("line %d has both words and numbers, %s: say what it is with --csv-header yes or no", first.Line, few(first.Cells))
	case table.MaybeData:
		l.notef("line %d is read as data; if it is a header, add --csv-header yes", first.Line)
	case table.MaybeNames:
		l.notef("line %d is read as a header; if it is data, add --csv-header no", first.Line)
	}
	if verdict == table.Names || verdict == table.MaybeNames {
		if err := s.TakeHeader(); err != nil {
			return nil, err
		}
	}
	if s.Header == nil && part == "" && len(inputs) > 1 {
		return nil, fmt.Errorf("line %d holds %s, not a header with the inputs' names %q: %w:COLUMNS", first.Line, few(first.Cells), Names(inputs), ErrAmbiguous)
	}
	return slices.Clone(s.Header), nil
}

// rowSize is the number of elements after the first axis, or 0 if the model does not fix it.
func rowSize(declared graph.Type) int {
	if len(declared.Dims) < 2 {
		return 0
	}
	size := int64(1)
	for _, dim := range declared.Dims[1:] {
		size = limit.Product(int(size), max(dim.Size, 0))
		if size > 1<<30 {
			return 0
		}
	}
	return int(size)
}

func (s tableSource) value(part string, input graph.ValueInfo) (tensor.Value, error) {
	declared := present(input.Type)
	width := rowSize(declared)
	columns, emptyEnd := s.DataColumns(width)
	if part == "" && slices.Contains(s.Header, input.Name) && (width == 1 || len(declared.Dims) == 1) {
		part = input.Name
	}
	if part != "" {
		var err error
		columns, err = s.Select(part)
		if err != nil {
			return nil, err
		}
	} else if emptyEnd && width == 0 {
		s.loader.notef("column %d is empty and is left out; to keep it, choose FILE:1-%[1]d", s.Width())
	}
	matrix, notes, err := s.Tensor(columns, cmp.Or(declared.DType, tensor.Float32))
	if err != nil {
		return nil, err
	}
	for _, note := range notes {
		s.loader.notef("%s", note)
	}
	rows := len(s.Rows)
	shapes := [][]int{{rows, len(columns)}}
	if len(columns) == width { // each row is one item of the batch, flattened
		shape := []int{rows}
		for _, dim := range declared.Dims[1:] {
			shape = append(shape, dim.Size)
		}
		shapes = append(shapes, shape)
	}
	if len(columns) == 1 { // numpy.savetxt writes a vector as a column
		shapes = append(shapes, []int{rows})
	}
	for _, shape := range shapes {
		if shape, ok := fitted(shape, declared); ok {
			return matrix.Reshape(shape...)
		}
	}
	hint := ""
	if len(columns) > width && width > 0 {
		hint = fmt.Sprintf(": leave out an index or a label by choosing columns, as in FILE:1-%d", width)
	}
	return nil, fmt.Errorf("the table is %d by %d (rows by columns), but the model takes %v%s", rows, len(columns), declared, hint)
}
