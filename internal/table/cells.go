package table

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/ortgo/ortgo/internal/elements"
	"github.com/ortgo/ortgo/tensor"
)

func isMissing(cell string) bool {
	return cell == "" || cell == "NA" || cell == "N/A" || cell == "#N/A" || strings.EqualFold(cell, "null")
}

func (t *Table) place(row Row, column int) string {
	place := fmt.Sprintf("line %d, column %d", row.Line, column+1)
	if t.Header != nil {
		place += fmt.Sprintf(" (%.40q)", t.Header[column])
	}
	return place
}

// Tensor returns some columns as a matrix. A missing float is NaN, which the note then says.
func (t *Table) Tensor(columns []int, dtype tensor.DType) (matrix *tensor.Tensor, note string, err error) {
	if matrix, err = tensor.New(dtype, len(t.Rows), len(columns)); err != nil {
		return nil, "", err
	}
	list, err := elements.Of(matrix)
	if err != nil {
		return nil, "", err
	}
	if list.Class == elements.Complex {
		return nil, "", fmt.Errorf("a table cannot hold %v: use .npy", dtype)
	}
	commas, missing, firstMissing := t.hasDecimalCommas(columns), 0, ""
	for r, row := range t.Rows {
		for k, column := range columns {
			i, cell := r*len(columns)+k, strings.TrimSpace(row.Cells[column])
			switch {
			case list.Class == elements.String:
				if list.Strings[i] = row.Cells[column]; !utf8.ValidString(cell) {
					err = errors.New("the text is not UTF-8: save the file in that encoding")
				}
			case isMissing(cell) && list.Class != elements.Float:
				err = fmt.Errorf("the value is missing, which %v cannot express", dtype)
			case isMissing(cell):
				if missing++; missing == 1 {
					firstMissing = t.place(row, column)
				}
				err = list.PutFloat(i, math.NaN())
			case commas && strings.Contains(cell, "."):
				err = fmt.Errorf("%.40q has a point, though the file has decimal commas: save it without thousands separators", cell)
			case commas:
				err = list.PutText(i, strings.Replace(cell, ",", ".", 1))
			case thousands.MatchString(cell):
				err = fmt.Errorf("the comma in %q may be a decimal one or mark thousands: save the number without it", cell)
			default:
				err = list.PutText(i, cell)
			}
			if err != nil {
				return nil, "", fmt.Errorf("%s: %w", t.place(row, column), err)
			}
		}
	}
	if missing > 0 {
		note = fmt.Sprintf("missing values are read as NaN: %d in all, the first at %s", missing, firstMissing)
	}
	return matrix, note, nil
}

var thousands = regexp.MustCompile(`^-?[1-9]\d{0,2},\d{3}$`)

// hasDecimalCommas needs semicolons, or a comma that cannot mark thousands.
func (t *Table) hasDecimalCommas(columns []int) bool {
	for _, row := range t.Rows {
		for _, column := range columns {
			cell := strings.TrimSpace(row.Cells[column])
			if strings.Contains(cell, ",") && isNumber(cell) && (t.separator == ';' || !thousands.MatchString(cell)) {
				return true
			}
		}
	}
	return false
}
