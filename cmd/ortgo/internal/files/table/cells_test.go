package table

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func TestTensor(t *testing.T) {
	for _, c := range []struct {
		text  string
		dtype tensor.DType
		want  string // a part of the values and the notes, or of the error
	}{
		{"a;b\n1,200;2\n", tensor.Float32, "float32[1 2] 1.2 2 []"},
		{"a\tb\n1,200\t2,5\n", tensor.Float32, "float32[1 2] 1.2 2.5 []"},
		{"a\tb\n1,200\t2\n", tensor.Float32, `line 2, column 1 ("a"): the comma in "1,200" may be`},
		{"a;b\n1.200;2,5\n", tensor.Float32, "has a point, though the file has decimal commas"},
		{"a;b\n1.200;2.5\n", tensor.Float32, "1.2 2.5 []"},
		{"a;b\n1;2.500\n", tensor.Float32, `could mark thousands are read as decimal ones: 1 in all, the first at line 2, column 2 ("b")`},
		{"a,b\n1'200,2\n", tensor.Float32, "has thousands separators"},
		{"a,b\n1,NULL\n#N/A,2\n", tensor.Float32, "1 NaN NaN 2 [missing values are read as NaN: 2 in all, the first at line 2, column 2"},
		{"a,b\n1,NA\n", tensor.Int8, "missing, which int8 cannot express"},
		{"a,b\n1,128\n", tensor.Int8, "outside the range of int8"},
		{"a,b\n1,16777217\n", tensor.Float32, "integers are rounded to float32"},
		{"a,b\nm,kg\n1,2\n", tensor.Float32, "several header rows"},
		{"a,b\n1,x\n2,y\n", tensor.Float32, "leave that column out"},
		{"a,b\nNA,x \n", tensor.String, "string[1 2] NA x  [spaces around a text"},
	} {
		matrix, notes, err := parsed(t, c.text, true).Tensor([]int{0, 1}, c.dtype)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %v", onnxtest.Show(t, matrix), notes)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestEmptyRows(t *testing.T) {
	if table := parsed(t, "1,2\n,\n3,4\n, \n,\n", false); table.DropEmptyEnd() != 2 || table.Len() != 3 {
		t.Errorf("%d rows are left, want 3", table.Len())
	}
	for text, want := range map[string]int{"\"a\nb\"\nc\n\nd\n": 4, "1\n2\n\n": 0, "1,2\n\n3,4\n": 0} {
		if got := parsed(t, text, false).Gap(); got != want {
			t.Errorf("%q: the gap is at line %d, want %d", text, got, want)
		}
	}
}
