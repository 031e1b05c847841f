// Package table reads CSV and its relatives, and works out the dialect from the file.
package table

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/base/elements"
	"github.com/ortgo/ortgo/internal/base/limit"
)

// bytesPerCell is generous for a cell, its share of a row, and the slices that grew to hold them.
const bytesPerCell = 128

// Table is rows of equal length. There is at least one.
type Table struct {
	// Header is nil if the columns have no names.
	Header []string
	Rows   []Row

	separator rune
}

// Row is the cells of one record, and the line on which it starts.
type Row struct {
	Line  int
	Cells []string
}

// Width is the number of columns.
func (t *Table) Width() int { return len(t.Rows[0].Cells) }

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
	cells := strings.Count(text, string(t.separator)) + strings.Count(text, "\n")
	if err := limit.Check("Memory", limit.Memory(), limit.Product(cells, bytesPerCell)); err != nil {
		return nil, err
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

func isNumber(cell string) bool {
	_, err := elements.ParseNumber(strings.Replace(strings.TrimSpace(cell), ",", ".", 1))
	return !errors.Is(err, elements.ErrNotNumber)
}

// separatorOf goes by the first line. The comma comes late, as it may be a decimal one.
func separatorOf(text string) rune {
	first := firstLine(quotedText.ReplaceAllString(text[:min(len(text), 1<<16)], `""`))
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

func (t *Table) split(text string, linesBefore int) error {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord = t.separator, -1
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
		if len(cells) == 0 || len(cells) == 1 && cells[0] != "" && isBlank(cells[0]) {
			continue
		}
		if len(t.Rows) > 0 && len(cells) != t.Width() {
			return fmt.Errorf("line %d has %d cells, but line %d has %d, when they are split at %q",
				linesBefore+line, len(cells), t.Rows[0].Line, t.Width(), t.separator)
		}
		t.Rows = append(t.Rows, Row{linesBefore + line, cells})
	}
	if len(t.Rows) == 0 {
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
