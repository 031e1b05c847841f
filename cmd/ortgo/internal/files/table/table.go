// Package table reads CSV and its relatives, and works out the dialect from the file.
package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
)

// Table is rows of equal length. There is at least one.
type Table struct {
	// Header is nil if the columns have no names.
	Header []string

	// The cells lie one after another in text, so that a large table costs little more than its file.
	// Cell i is text[bounds[i]:bounds[i+1]].
	text      string
	bounds    []int
	lines     []int // on which the rows start
	width     int
	separator rune
}

// Len is the number of rows.
func (t *Table) Len() int { return len(t.lines) }

// Width is the number of columns.
func (t *Table) Width() int { return t.width }

// Line is the line on which a row starts.
func (t *Table) Line(row int) int { return t.lines[row] }

// Row returns the cells of a row.
func (t *Table) Row(row int) []string {
	cells := make([]string, t.width)
	for column := range cells {
		cells[column] = t.cell(row, column)
	}
	return cells
}

// DropLastRow needs a table of at least two rows.
func (t *Table) DropLastRow() { t.lines = t.lines[:t.Len()-1] }

func (t *Table) cell(row, column int) string {
	i := row*t.width + column
	return t.text[t.bounds[i]:t.bounds[i+1]]
}

// anyCell reports whether a column has such a cell.
func (t *Table) anyCell(column int, such func(cell string) bool) bool {
	for row := range t.Len() {
		if such(t.cell(row, column)) {
			return true
		}
	}
	return false
}

var (
	excelHint  = regexp.MustCompile(`^sep=([,;|\t])\n`)
	comments   = regexp.MustCompile(`^(# [^\n]*\n)+`)
	quotedText = regexp.MustCompile(`"[^"]*"`)
)

// Parse splits text, whose lines end in "\n", into cells. Only a comment becomes the Header.
func Parse(text string) (*Table, error) {
	t, skipped, comment := &Table{}, "", ""
	if hint := excelHint.FindStringSubmatch(text); hint != nil {
		skipped, t.separator = hint[0], rune(hint[1][0])
	} else if lead := comments.FindString(text); lead != "" && len(numbersIn(firstLine(text[len(lead):]))) > 0 {
		skipped, comment = lead, lastLine(lead)[1:] // numpy.savetxt writes its header so
	} else if next := separatorOf(text[len(lead):]); strings.ContainsRune(firstLine(text[len(lead):]), next) && !strings.ContainsRune(lastLine(lead), next) {
		skipped = lead // and not a header such as "# of rooms,price"
	}
	text = text[len(skipped):]
	if t.separator == 0 {
		t.separator = separatorOf(text)
	}
	if err := t.split(text, strings.Count(skipped, "\n")); err != nil {
		return nil, err
	}
	if names := strings.FieldsFunc(comment, func(r rune) bool { return r == t.separator }); len(names) == t.Width() {
		t.Header = trimmed(names)
	}
	return t, nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimLeft(text, " \n"), "\n")
	return line
}

func lastLine(text string) string {
	text = strings.TrimRight(text, " \t\n")
	return text[strings.LastIndex(text, "\n")+1:]
}

// numbersIn splits a line of nothing but numbers, and returns nil for any other.
func numbersIn(line string) []string {
	fields := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t,;", r) })
	if slices.ContainsFunc(fields, func(field string) bool { return !isNumber(field) }) {
		return nil
	}
	return fields
}

// parseCell takes a comma for a decimal one.
func parseCell(cell string) (float64, error) {
	return elements.ParseNumber(strings.Replace(strings.TrimSpace(cell), ",", ".", 1))
}

func isNumber(cell string) bool {
	_, err := parseCell(cell)
	return !errors.Is(err, elements.ErrNotNumber)
}

// firstRecord is the first line, with nothing left between its quotes.
func firstRecord(text string) string {
	return firstLine(quotedText.ReplaceAllString(text[:min(len(text), 1<<16)], `""`))
}

// separatorOf goes by the first line. The comma comes late, as it may be a decimal one.
func separatorOf(text string) rune {
	first := firstRecord(text)
	for _, separator := range "\t;," {
		if strings.ContainsRune(first, separator) {
			return separator
		}
	}
	if last := lastLine(text); strings.Contains(strings.TrimSpace(last), " ") && len(numbersIn(last)) > 1 {
		return ' '
	}
	return '\t' // one column, whose commas are its own
}

// padded reports whether a space follows every separator of the first line, and so belongs to the separator.
func padded(text string, separator rune) bool {
	first := firstRecord(text)
	count := strings.Count(first, string(separator))
	return !unicode.IsSpace(separator) && count > 0 && strings.Count(first, string(separator)+" ") == count
}

func (t *Table) split(text string, linesBefore int) error {
	rows := strings.Count(text, "\n") + 1
	cells := strings.Count(text, string(t.separator)) + rows
	if err := disk.Reserve(limit.Product(rows+cells, bits.UintSize/8) + int64(len(text))); err != nil {
		return err
	}
	var joined strings.Builder
	joined.Grow(len(text) - cells + 1)
	t.bounds, t.lines = make([]int, 1, cells+1), make([]int, 0, rows)
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = t.separator, -1, true
	reader.TrimLeadingSpace = padded(text, t.separator)
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if quote, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("line %d has a stray or unclosed quote: put the whole cell in quotes, and double those inside it", linesBefore+quote.StartLine)
		} else if err != nil {
			return err
		}
		line, _ := reader.FieldPos(0)
		if t.separator == ' ' {
			cells = slices.DeleteFunc(cells, func(cell string) bool { return cell == "" })
		}
		if len(cells) == 0 || len(cells) == 1 && (cells[0] != "" || reader.TrimLeadingSpace) && isBlank(cells[0]) {
			continue
		}
		if t.Len() > 0 && len(cells) != t.Width() {
			return fmt.Errorf("line %d has %d cells, but line %d has %d, when they are split at %q",
				linesBefore+line, len(cells), t.Line(0), t.Width(), t.separator)
		}
		t.width, t.lines = len(cells), append(t.lines, linesBefore+line)
		for _, cell := range cells {
			joined.WriteString(cell)
			t.bounds = append(t.bounds, joined.Len())
		}
	}
	t.text = joined.String()
	if t.Len() == 0 {
		return errors.New("the file has no rows")
	}
	return nil
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

func trimmed(cells []string) []string {
	cells = slices.Clone(cells)
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}
