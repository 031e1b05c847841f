package table

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func parsed(t *testing.T, text string, header bool) *Table {
	t.Helper()
	table, err := Parse(text)
	if err == nil && header {
		err = table.TakeHeader()
	}
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return table
}

func TestCellsAndTheirLines(t *testing.T) {
	for text, want := range map[string]string{
		"a":                           `1["a"]`,
		"a,\"b\nc\"\n\n,d\n":          `1["a" "b\nc"] 4["" "d"]`,
		"a, \"b, c\"\n1, x y\n \n":    `1["a" "b, c"] 2["1" "x y"]`,
		"a,b, c\n1, 2,3":              `1["a" "b" " c"] 2["1" " 2" "3"]`,
		"a\t\tb\n1,5\t\t2\n":          `1["a" "" "b"] 2["1,5" "" "2"]`,
		"sep=|\n1|2":                  `2["1" "2"]`,
		"# note\n# a b\n  1   2\n3 4": `["a" "b"] 3["1" "2"] 4["3" "4"]`,
	} {
		table := parsed(t, text, false)
		var got []string
		if table.Header != nil {
			got = append(got, fmt.Sprintf("%q", table.Header))
		}
		for row := range table.Len() {
			got = append(got, fmt.Sprintf("%d%q", table.Line(row), table.Row(row)))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{" \n\n": "no rows", "sep=;\n1;2\n3": "line 3 has 1 cells, but line 2 has 2", "1,2\n3,4\"": "line 2 has a stray"} {
		_, err := Parse(text)
		onnxtest.WantError(t, err, want)
	}
}

func TestFirstRow(t *testing.T) {
	for text, want := range map[string]Verdict{
		"1,2\n3,4": Data, "a,b\n1,2": Names, "x,2\n1,2": Names, "a,2\n1,2": Mixed, "a,2\nb,3": Data, "a\n1": MaybeNames,
		"0,1\n0.5,1": MaybeNames, "0,1\n1,0": MaybeData, ",0\n0,5": Names, "NA,1\n2,3": Data, "# a,b\n1,2": Data,
	} {
		if got := parsed(t, text, false).FirstRow(func(word string) bool { return word == "x" }, true); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func TestLastRow(t *testing.T) {
	for rows, want := range map[string]Footer{
		"a;1;2\nb;3;4\nTotal;4;6":                 Totals,
		"a;1,004;2\nb;3,003;NA\n;Summe:;2":        Totals,
		"a;1,004;2\nb;3,003;4\nGrand total;4,01;": Totals,
		"a;1;2\nb;3;4\nTotal;9;9":                 MaybeTotals,
		"a;1;2\nb;3;4\nAverage;2;3":               MaybeTotals,
		"a;1;2\nb;3;4\nc;5;6\n;9;12":              MaybeTotals,
		"a;1;2\nb;3;4\nAverage;9;9":               NoTotals,
		"Total;1;2\nb;3;4\nTotal;4;6":             NoTotals,
		"a;1;x\nb;3;y\nTotal;9;oil":               NoTotals,
		"a;1;2\nb;3;4\nc;5;6\nd;9;12":             NoTotals,
		"1;1;2\n2;3;4\n3;4;6":                     NoTotals,
		"0;0;0\n0;1;0\n1;0;0\n1;1;0":              NoTotals,
		"Total;1;2":                               NoTotals,
	} {
		if got := parsed(t, "k;x;y\n"+rows, true).LastRow(); got != want {
			t.Errorf("%q: got %d, want %d", rows, got, want)
		}
	}
}

func TestColumns(t *testing.T) {
	table := parsed(t, ",f1,f0,\"a,b\",f3,\n0,1,2,3,4,\n", true)
	for list, want := range map[string][]int{"f0,f1": {2, 1}, "a,b": {3}, "4-5,2": {3, 4, 1}, "0": nil, "3-2": nil, "7": nil, "g": nil} {
		if got, err := table.Select(list); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %v, %v; want %v", list, got, err, want)
		}
	}
	inner, _ := table.DataColumns(0)
	all, _ := table.DataColumns(5)
	got := fmt.Sprint(inner, all, table.InOwnOrder([]int{1, 2}), table.InOwnOrder([]int{1, 2, 4}), table.InOwnOrder([]int{1, 3}))
	if want := "[1 2 3 4] [1 2 3 4 5] [2 1] [] []"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	_, _, err := table.Tensor([]int{1}, tensor.Complex64)
	onnxtest.WantError(t, err, "cannot hold complex64")
}
