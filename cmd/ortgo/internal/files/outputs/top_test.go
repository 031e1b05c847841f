package outputs

import (
	"maps"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func TestTop(t *testing.T) {
	logits, _ := tensor.Of([]float64{1000, 1000 + math.Log(3), -5}, 1, 3, 1, 1)
	rows, _ := tensor.Of([]float32{0.5, 0.5, 0.25, 0.75}, 2, 2)
	broken, _ := tensor.Of([]float32{1, float32(math.NaN())}, 2)
	quantised, _ := tensor.Of([]uint8{3, 200}, 2)
	ids, _ := tensor.Of([]int64{1, 2}, 2)
	for _, c := range []struct {
		value tensor.Value
		top   Top
		want  string // what is printed, then the notes or the error
	}{
		{logits, Top{2, Labels{0: "cat", 1: "\x1b[2J", 2: "dog"}, true}, "y: float64[1 3 1 1]\n  0.75        1  \\x1b[2J\n  0.25        0  cat\n"},
		{rows, Top{K: 1}, "y: float32[2 2]\n  row 0\n    0.5         0\n  row 1\n    0.75        1\n"},
		{broken, Top{K: 9}, "y: float32[2]\n  NaN         1\n  1           0\n"},
		{tensor.Sequence{tensor.Map[string, float32]{"a": 0.25, "b\a": 0.75}}, Top{K: 1}, "y: sequence of 1\n  0.75        b\\a\n"},
		{quantised, Top{K: 1}, "y: uint8[2]\n  200         1\n"},
		{rows, Top{K: 1, Softmax: true}, "probabilities already"},
		{quantised, Top{K: 1, Softmax: true}, "would need its scale"},
		{logits, Top{K: 1, Labels: Labels{0: "a", 1: "b"}}, `the labels are for 2 classes, but the output "y" has 3`},
		{ids, Top{K: 1}, "nothing to rank"},
	} {
		var out strings.Builder
		notes, err := Print(&out, []string{"y"}, map[string]tensor.Value{"y": c.value}, c.top)
		if err != nil {
			notes = []string{err.Error()}
		}
		if got := out.String() + strings.Join(notes, ""); got != c.want && (len(notes) == 0 || !strings.Contains(notes[0], c.want)) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

var labelFiles = []string{
	"[PAD]\né b\n", "\ufeff[PAD]\r\né b \r\n\r\n", "\xff\xfe[\x00P\x00A\x00D\x00]\x00\n\x00\xe9\x00 \x00b\x00",
	`[ "[PAD]", "é b"]`, `{"1": "é b", "0": "[PAD]"}`, `{"0": ["n01", "[PAD]"], "1": ["n02", "é b"]}`,
	`{"model_type": "vit", "id2label": {"0": "[PAD]", "1": "\u00e9 b"}}`,
}

func TestLabels(t *testing.T) {
	for _, file := range labelFiles {
		if got, err := ReadLabels(filepath.Join(onnxtest.Write(t, map[string][]byte{"labels": []byte(file)}), "labels")); err != nil || !maps.Equal(got, Labels{0: "[PAD]", 1: "é b"}) {
			t.Errorf("%q: got %v, %v", file, got, err)
		}
	}
	for file, want := range map[string]string{"a\n\xe9\n": "line 2 is not UTF-8", `{"vocab": 3}`: "no id2label", `["a", 1]`: "class 1", " \n": "no labels"} {
		_, err := ReadLabels(onnxtest.Write(t, map[string][]byte{"labels": []byte(file)}) + "/labels")
		onnxtest.WantError(t, err, want)
	}
	_, err := ReadLabels(onnxtest.Write(t, map[string][]byte{"a.json": []byte("// note\n[]")}) + "/a.json")
	onnxtest.WantError(t, err, "is not JSON")
}

// FuzzLabels wants no more labels than bytes, and none that a terminal would act on once it is escaped.
func FuzzLabels(f *testing.F) {
	for _, file := range labelFiles {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		labels, _ := parseLabels(string(file), false)
		for index, label := range labels {
			if index < 0 || len(labels) > len(file) || strings.ContainsAny(Printable(label), "\x1b\r\n\u009b") {
				t.Errorf("label %d of %d is %q", index, len(labels), label)
			}
		}
	})
}
