package table

import (
	"math"
	"regexp"
	"slices"
	"strings"
)

// Footer says what a table's last row is.
type Footer int

// The verdicts on the last row.
const (
	NoTotals    Footer = iota
	MaybeTotals        // it has the label or the sums of such a row, which data could have too
	Totals             // it has both
)

var (
	sumLabel  = regexp.MustCompile(`(?i)^((grand |sub-?)?total(s|e|es|t)?|totaal|sum(me|ma|a)?|somme|gesamt\pL*|итого|всего|合计|总计|合計|総計|합계):?$`)
	meanLabel = regexp.MustCompile(`(?i)^(average|mean):?$`)
)

// LastRow judges whether the last row holds the totals of the others. A label is its first cell that is not empty.
func (t *Table) LastRow() Footer {
	if t.Len() < 2 || t.width < 2 {
		return NoTotals
	}
	cells, above := trimmed(t.Row(t.Len()-1)), *t
	above.DropLastRow()
	first := max(slices.IndexFunc(cells, func(cell string) bool { return cell != "" }), 0)
	label, values := cells[first], cells[first+1:]
	isSum, isMean := sumLabel.MatchString(label), meanLabel.MatchString(label)
	switch {
	case !isSum && !isMean:
		return above.judgeUnlabelled(cells)
	case above.anyCell(first, func(cell string) bool { return strings.TrimSpace(cell) == label }): // so it is a category
		return NoTotals
	}
	for k, cell := range values {
		switch c := above.sum(first + 1 + k); {
		case isSum && c.terms > 0 && c.shows(cell, c.sum):
			return Totals
		case isMean && c.terms > 1 && c.shows(cell, c.sum/c.count):
			return MaybeTotals // "Average" is a rating too
		}
	}
	if isSum && !hasWords(values) {
		return MaybeTotals
	}
	return NoTotals
}

// judgeUnlabelled judges a row below the table. Sums happen by chance among few and small numbers, so it wants several.
func (t *Table) judgeUnlabelled(cells []string) Footer {
	sums := 0
	for column, cell := range cells {
		if cell == "" {
			continue
		}
		if t.Header == nil || t.Len() < 3 || !isNumber(cell) {
			return NoTotals
		}
		c := t.sum(column)
		if !c.shows(cell, c.sum) {
			return NoTotals
		}
		if c.terms > 1 {
			sums++
		}
	}
	if sums < 2 {
		return NoTotals
	}
	return MaybeTotals
}

func hasWords(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return !isBlank(cell) && !isNumber(cell) })
}

// columnSum is about a column's numbers. Size is the sum of their magnitudes, and terms counts those that are not 0.
type columnSum struct{ sum, size, count, terms float64 }

func (t *Table) sum(column int) (c columnSum) {
	for row := range t.Len() {
		x, err := parseCell(t.cell(row, column))
		if err != nil || math.IsNaN(x) {
			continue
		}
		c.sum, c.size, c.count = c.sum+x, c.size+math.Abs(x), c.count+1
		if x != 0 {
			c.terms++
		}
	}
	return c
}

// shows reports whether a cell holds a value, rounded to the decimals that it has.
func (c columnSum) shows(cell string, value float64) bool {
	slack := 1e-9 * c.size
	if point := strings.LastIndexAny(cell, ".,"); point >= 0 && !strings.ContainsAny(cell, "eE") {
		slack += math.Pow10(point+1-len(cell)) / 2
	}
	x, err := parseCell(cell)
	return err == nil && math.Abs(x-value) <= slack
}
