package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Verdict says what a table's first row is.
type Verdict int

// The verdicts.
const (
	Data Verdict = iota
	Names
	MaybeData  // it could be a header too
	MaybeNames // it could be data too
	Mixed      // a header with numbers for names, or data with a mistake
)

// FirstRow judges the first row. Known says whether a word is a name that a header might have, and
// numeric whether the data are numbers.
func (t *Table) FirstRow(known func(word string) bool, numeric bool) Verdict {
	first := trimmed(t.Row(0))
	words := slices.DeleteFunc(slices.Clone(first), func(cell string) bool { return isMissing(cell) || isNumber(cell) })
	switch {
	case t.Header != nil:
		return Data
	case slices.ContainsFunc(words, known),
		len(first) > 1 && first[0] == "" && counts(first[1:]) && t.Len() > 1:
		return Names
	case counts(first) && t.Len() > 1: // what pandas calls columns that have no names
		if len(first) > 1 && strings.ContainsAny(strings.Join(t.Row(1), ""), ".,") {
			return MaybeNames
		}
		return MaybeData
	case len(words) == 0:
		return Data
	case !numeric:
		return MaybeData
	case len(first) == 1: // a mistyped number would look the same
		return MaybeNames
	case !slices.ContainsFunc(first, isNumber):
		return Names
	}
	for i, cell := range first {
		if t.Len() > 1 && !isMissing(cell) && !isNumber(cell) && isNumber(t.cell(1, i)) {
			return Mixed
		}
	}
	return Data
}

func counts(cells []string) bool {
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

// TakeHeader makes the first row the Header.
func (t *Table) TakeHeader() error {
	if t.Len() == 1 {
		return fmt.Errorf("there is no data: line %d, which starts with %.40q, is taken for a header", t.Line(0), t.cell(0, 0))
	}
	t.Header, t.bounds, t.lines = trimmed(t.Row(0)), t.bounds[t.width:], t.lines[1:]
	return nil
}

// DropEmptyEnd removes the rows of bare separators that spreadsheets leave, and returns their number.
func (t *Table) DropEmptyEnd() (dropped int) {
	for t.Len() > 1 && t.Width() > 1 && isBlank(strings.Join(t.Row(t.Len()-1), "")) {
		t.DropLastRow()
		dropped++
	}
	return dropped
}

// Gap returns the first empty line between the rows of a single column, or 0. It may stand for a missing value.
func (t *Table) Gap() int {
	for i := 1; i < t.Len() && t.Width() == 1; i++ {
		if next := t.Line(i-1) + 1 + strings.Count(t.cell(i-1, 0), "\n"); t.Line(i) > next {
			return next
		}
	}
	return 0
}

// DataColumns leaves out the nameless index that pandas and R write first, and a last column that
// is only a separator at the end of each line, unless it is one of the wanted number of columns.
func (t *Table) DataColumns(wanted int) (columns []int, emptyEnd bool) {
	first, end := 0, t.Width()
	for t.Header != nil && first < end-1 && (t.Header[first] == "" || strings.HasPrefix(t.Header[first], "Unnamed: ")) {
		first++
	}
	last := end - 1
	if last > first && end-first != wanted && (t.Header == nil || t.Header[last] == "") &&
		!t.anyCell(last, func(cell string) bool { return !isBlank(cell) }) {
		end--
	}
	return span(first, end), end == last
}

var numberedName = regexp.MustCompile(`^(\D*)(\d{1,9})$`)

// InOwnOrder sorts columns that are named like x0, x1 and x2 by those numbers. It returns nil for any other names.
func (t *Table) InOwnOrder(columns []int) []int {
	if t.Header == nil {
		return nil
	}
	numbers, prefixes := map[int]int{}, map[string]bool{}
	for _, c := range columns {
		name := numberedName.FindStringSubmatch(t.Header[c])
		if name == nil {
			return nil
		}
		prefixes[name[1]] = true
		numbers[c], _ = strconv.Atoi(name[2])
	}
	sorted := slices.SortedStableFunc(slices.Values(columns), func(a, b int) int { return numbers[a] - numbers[b] })
	for k, c := range sorted {
		if len(prefixes) > 1 || numbers[c] != numbers[sorted[0]]+k {
			return nil
		}
	}
	return sorted
}

func span(first, end int) (columns []int) {
	for c := first; c < end; c++ {
		columns = append(columns, c)
	}
	return columns
}

// Select finds columns in a list of names, numbers from 1 and ranges, such as "age,3,5-9".
func (t *Table) Select(list string) (columns []int, err error) {
	items := strings.Split(list, ",")
	if slices.Contains(t.Header, list) {
		items = []string{list}
	}
	for _, item := range items {
		if c := slices.Index(t.Header, item); c >= 0 {
			if slices.Contains(t.Header[c+1:], item) {
				return nil, fmt.Errorf("several columns are named %q: choose one by its number", item)
			}
			columns = append(columns, c)
			continue
		}
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		if first < 1 || last < first || last > t.Width() {
			return nil, fmt.Errorf("there is no column %q: they are numbered 1-%d, and named %.30q", item, t.Width(), t.Header[:min(len(t.Header), 20)])
		}
		columns = append(columns, span(first-1, last)...)
	}
	return columns, nil
}
