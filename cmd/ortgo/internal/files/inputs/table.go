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
	l, firstLine, firstCells := s.loader, s.Line(0), s.Row(0)
	l.Tables++
	if dropped := s.DropEmptyEnd(); dropped > 0 {
		l.notef("the empty rows after line %d are left out", s.Line(s.Len()-1))
	}
	if line := s.Gap(); line > 0 {
		l.notef(`empty lines are left out, the first being line %d; a missing value is written as ""`, line)
	}
	numeric := !slices.ContainsFunc(inputs, func(input graph.ValueInfo) bool { return present(input.Type).DType == tensor.String })
	verdict := s.FirstRow(func(word string) bool {
		return word == part || slices.Contains(strings.Split(part, ","), word) || isInputName(word, l.inputs, s.Width() > 1)
	}, numeric)
	if l.Header != nil {
		verdict = table.Data
		if *l.Header && s.Header == nil {
			verdict = table.Names
		}
	}
	switch verdict {
	case table.Mixed:
		return nil, fmt.Errorf("line %d has both words and numbers, %s: say what it is with --csv-header yes or no", firstLine, few(firstCells))
	case table.MaybeData:
		l.notef("line %d is read as data; if it is a header, add --csv-header yes", firstLine)
	case table.MaybeNames:
		l.notef("line %d is read as a header; if it is data, add --csv-header no", firstLine)
	}
	if verdict == table.Names || verdict == table.MaybeNames {
		if err := s.TakeHeader(); err != nil {
			return nil, err
		}
	}
	if s.Header == nil && part == "" && len(inputs) > 1 {
		return nil, fmt.Errorf("line %d holds %s, not a header with the inputs' names %q: %w:COLUMNS", firstLine, few(firstCells), Names(inputs), ErrAmbiguous)
	}
	return slices.Clone(s.Header), s.dropTotals()
}

// isInputName takes a mere likeness for the name only if it is told to, since a lone text may be any word.
func isInputName(word string, inputs []string, loosely bool) bool {
	return slices.Contains(inputs, word) || slices.Contains(inputs, sanitized(word)) ||
		loosely && slices.ContainsFunc(inputs, func(input string) bool { return alike(word, input) })
}

func (s tableSource) dropTotals() error {
	line, said := s.Line(s.Len()-1), s.loader.Footer
	if said != nil {
		if *said && s.Len() == 1 {
			return fmt.Errorf("there is no data: line %d is taken for a footer", line)
		} else if *said {
			s.DropLastRow()
		}
		return nil
	}
	switch s.LastRow() {
	case table.MaybeTotals:
		return fmt.Errorf("line %d, %s, may be a row of totals: leave it out with --csv-footer yes, or keep it with no", line, few(s.Row(s.Len()-1)))
	case table.Totals:
		s.DropLastRow()
		s.loader.notef("line %d holds totals and is left out; if it is data, add --csv-footer no", line)
	}
	return nil
}

// checkOrder is for named columns that all go into one input. The model has no names to hold them against.
func (s tableSource) checkOrder(columns []int) error {
	if s.Header == nil || len(columns) < 2 {
		return nil
	}
	names := func(columns []int) (names []string) {
		for _, c := range columns {
			names = append(names, s.Header[c])
		}
		return names
	}
	switch sorted := s.InOwnOrder(columns); {
	case sorted == nil:
		s.loader.notef("the columns are taken in the order %s, which must be the one that the model was trained on; FILE:NAME,NAME sets it", few(names(columns)))
	case !slices.Equal(sorted, columns):
		return fmt.Errorf("the columns %s are not in the order of their numbers: give the model's order as FILE:NAME,NAME, or keep the file's with FILE:%d-%d",
			few(names(columns)), columns[0]+1, columns[len(columns)-1]+1)
	}
	return nil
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
	if found := namedAfter(s.Header, input.Name, s.loader.inputs); part == "" && len(found) > 0 && (width == 1 || len(declared.Dims) == 1) {
		var err error
		part, err = only(found, input.Name)
		if err != nil {
			return nil, err
		}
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
	if part == "" {
		if err := s.checkOrder(columns); err != nil {
			return nil, err
		}
	}
	rows := s.Len()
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
