package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/tensor"
)

func isMissing(cell string) bool {
	return cell == "" || cell == "NA" || cell == "#N/A" || strings.EqualFold(cell, "n/a") || strings.EqualFold(cell, "null")
}

func (t *Table) place(row, column int) string {
	place := fmt.Sprintf("line %d, column %d", t.Line(row), column+1)
	if t.Header != nil {
		place += fmt.Sprintf(" (%.40q)", t.Header[column])
	}
	return place
}

// Tensor returns some columns as a matrix. The notes say what was assumed or lost on the way.
func (t *Table) Tensor(columns []int, dtype tensor.DType) (matrix *tensor.Tensor, notes []string, err error) {
	if err := disk.Reserve(limit.Product(t.Len(), len(columns), dtype.Size())); err != nil {
		return nil, nil, err
	}
	matrix, err = tensor.New(dtype, t.Len(), len(columns))
	if err != nil {
		return nil, nil, err
	}
	list, err := elements.Of(matrix)
	if err != nil {
		return nil, nil, err
	}
	if list.Class == elements.Complex {
		return nil, nil, fmt.Errorf("a table cannot hold %v: use .npy", dtype)
	}
	var missing, rounded, spaced tally
	commas := t.hasDecimalCommas(columns)
	for row := range t.Len() {
		for k, column := range columns {
			i, cell := row*len(columns)+k, strings.TrimSpace(t.cell(row, column))
			switch {
			case list.Class == elements.String:
				list.Strings[i] = t.cell(row, column)
				if cell != list.Strings[i] {
					spaced.add(row, column)
				}
			case isMissing(cell) && list.Class != elements.Float:
				err = fmt.Errorf("the value is missing, which %v cannot express", dtype)
			case isMissing(cell):
				missing.add(row, column)
				err = list.PutFloat(i, math.NaN())
			default:
				err = putNumber(list, i, cell, commas)
			}
			if errors.Is(err, elements.ErrRounded) { // a spreadsheet writes no point in a whole float
				rounded.add(row, column)
			} else if err != nil {
				return nil, nil, fmt.Errorf("%s: %w%s", t.place(row, column), err, t.advice(err, row, column))
			}
			err = nil
		}
	}
	notes = slices.Concat(missing.note(t, "missing values are read as NaN"), rounded.note(t, "integers are rounded to "+dtype.String()),
		spaced.note(t, "spaces around a text are kept as part of it"))
	if !commas && list.Class != elements.String {
		notes = append(notes, t.doubtfulPoints(columns)...)
	}
	return matrix, notes, nil
}

// tally counts cells of one kind, and remembers the first.
type tally struct {
	count, row, column int
}

func (c *tally) add(row, column int) {
	c.count++
	if c.count == 1 {
		c.row, c.column = row, column
	}
}

func (c *tally) note(t *Table, what string) []string {
	if c.count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s: %d in all, the first at %s", what, c.count, t.place(c.row, c.column))}
}

// advice guesses why there is a word in row r where a number should be.
func (t *Table) advice(err error, r, column int) string {
	const mostTitleRows = 5
	switch {
	case !errors.Is(err, elements.ErrNotNumber):
	case t.Header != nil && r < mostTitleRows && !slices.ContainsFunc(t.Row(r), isNumber):
		return "; if the file starts with a title or several header rows, remove all but the row of names"
	case t.Width() > 1 && !t.anyCell(column, isNumber):
		return "; leave that column out by choosing the others, as FILE:NAME,NAME or FILE:FIRST-LAST"
	}
	return ""
}

var (
	commaOrThousands = regexp.MustCompile(`^-?[1-9]\d{0,2},\d{3}$`)
	pointOrThousands = regexp.MustCompile(`^-?[1-9]\d{0,2}\.\d{3}$`)
	grouped          = regexp.MustCompile(`^-?[1-9]\d{0,2}([,.'\pZ]\d{3})+([.,]\d+)?$`)
)

func putNumber(list *elements.List, i int, cell string, commas bool) error {
	text := cell
	switch {
	case commas && strings.Contains(cell, "."):
		return fmt.Errorf("%.40q has a point, though the file has decimal commas: save it without thousands separators", cell)
	case commas:
		text = strings.Replace(cell, ",", ".", 1)
	case strings.Contains(cell, ",") && commaOrThousands.MatchString(cell):
		return fmt.Errorf("the comma in %q may be a decimal one or mark thousands: save the number without it", cell)
	}
	err := list.PutText(i, text)
	switch {
	case !errors.Is(err, elements.ErrNotNumber):
		return err
	case grouped.MatchString(cell):
		return fmt.Errorf("%.40q has thousands separators: save the numbers without them", cell)
	}
	return fmt.Errorf("%.40q %w", cell, elements.ErrNotNumber)
}

// hasDecimalCommas needs semicolons, or a comma that cannot mark thousands.
func (t *Table) hasDecimalCommas(columns []int) bool {
	if t.separator == ';' { // a locale's choice, so it holds for every column
		columns = span(0, t.Width())
	}
	for row := range t.Len() {
		for _, column := range columns {
			cell := strings.TrimSpace(t.cell(row, column))
			if strings.Contains(cell, ",") && isNumber(cell) && (t.separator == ';' || !commaOrThousands.MatchString(cell)) {
				return true
			}
		}
	}
	return false
}

// doubtfulPoints has a note if there are semicolons and every point could mark thousands, as it does where those are used.
func (t *Table) doubtfulPoints(columns []int) []string {
	if t.separator != ';' {
		return nil
	}
	var doubtful tally
	for row := range t.Len() {
		for _, column := range columns {
			switch cell := strings.TrimSpace(t.cell(row, column)); {
			case !strings.Contains(cell, "."):
			case pointOrThousands.MatchString(cell):
				doubtful.add(row, column)
			default:
				return nil
			}
		}
	}
	return doubtful.note(t, "points that could mark thousands are read as decimal ones")
}
