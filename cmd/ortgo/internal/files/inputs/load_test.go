package inputs

import (
	"archive/zip"
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/npy"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// signature turns "x float32 ? 2; y int64" into inputs.
func signature(text string) (declared []graph.ValueInfo) {
	for input := range strings.SplitSeq(text, ";") {
		fields, t := strings.Fields(input), graph.Type{Kind: graph.TensorKind, Ranked: true}
		for t.DType.String() != fields[1] {
			t.DType++
		}
		for _, field := range fields[2:] {
			size, err := strconv.Atoi(field)
			if err != nil {
				size = graph.Dynamic
			}
			t.Dims = append(t.Dims, graph.Dim{Size: size})
		}
		declared = append(declared, graph.ValueInfo{Name: fields[0], Type: t})
	}
	return declared
}

// loadCase is a file that is given as arg, whose name is the part of that between = and :.
// Want is the values, or after "!" a part of the error. Note is a part of the notes, or "" for none.
type loadCase struct{ inputs, arg, file, want, note string }

func (c loadCase) check(t *testing.T, l Loader) {
	t.Helper()
	name, _, _ := strings.Cut(c.arg[strings.Index(c.arg, "=")+1:], ":")
	t.Chdir(onnxtest.Write(t, map[string][]byte{name: []byte(c.file)}))
	declared := signature(c.inputs)
	values, err := l.Load(declared, []string{c.arg})
	if part, fails := strings.CutPrefix(c.want, "!"); fails || err != nil {
		if !fails || !strings.Contains(fmt.Sprint(err), part) {
			t.Errorf("%s, %.80q: got the error %v, want %s", c.arg, c.file, err, c.want)
		}
		return
	}
	var shown []string
	for _, info := range declared {
		if values[info.Name] != nil {
			shown = append(shown, onnxtest.Show(t, values[info.Name]))
		}
	}
	got, notes := strings.Join(shown, "; "), strings.Join(l.Notes, "\n")
	if c.note == "" && len(l.Notes) == 1 && strings.Contains(notes, "columns are taken in the order") {
		notes = "" // any header brings it
	}
	if got != c.want || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
		t.Errorf("%s, %.80q:\ngot  %s, %q\nwant %s, %q", c.arg, c.file, got, notes, c.want, c.note)
	}
}

func checkAll(t *testing.T, cases []loadCase) {
	t.Helper()
	for _, c := range cases {
		c.check(t, Loader{})
	}
}

func array[T float64 | int64 | uint8 | string](values []T, shape ...int) string {
	x, _ := tensor.Of(values, shape...)
	header, data, _ := npy.Encode(x)
	return string(header) + string(data)
}

func archive(namesAndArrays ...string) string {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	for i := 0; i < len(namesAndArrays); i += 2 {
		member, _ := w.Create(namesAndArrays[i] + ".npy")
		fmt.Fprint(member, namesAndArrays[i+1])
	}
	_ = w.Close() // it writes to memory
	return file.String()
}

var (
	pair     = array([]float64{1, 2}, 2)
	twoPairs = archive("x", pair, "y", array([]int64{3, 4}, 2))
	proto    = string(onnxtest.Tensor("", tensor.Float64, 2).With(9, onnxtest.Raw(1.0, 2.0)))
)

var arrayCases = []loadCase{
	{"x float32 ?", "a.npy", array([]float64{0.1, 1e-60}, 2), "float32[2] 0.1 0", ""},
	{"x float32 ?", "a.npy", array([]float64{0, 1e39}, 2), "!element [1]: 1e+39 is outside the range of float32", ""},
	{"x int64 ? ?", "a.npy", array([]float64{1, 2.5}, 2, 1), "!element [1 0]: 2.5 is not a whole number", ""},
	{"x int32 ?", "a.npy", array([]int64{1 << 31}, 1), "!outside the range of int32", ""},
	{"x float32 ?", "a.npy", array([]int64{1<<24 + 1}, 1), "!would become 16777216", ""},
	{"x float32 ?", "a.npy", array([]uint8{255}, 1), "float32[1] 255", "without scaling"},
	{"x float32 ?", "a.npy", array([]string{"1"}, 1), "!holds string, but the model takes float32", ""},
	{"x int8 ? 2", "a.npy", pair, "int8[1 2] 1 2", ""},
	{"x int8 ? 1", "a.npy", pair, "int8[2 1] 1 2", ""},
	{"x int8", "a.npy", array([]int64{7}, 1, 1), "int8[] 7", ""},
	{"x int8 3", "a.npy", pair, "!holds float64[2], but the model takes int8[3]", ""},
	{"x uint8 1 3 2 2", "a.npy", array(make([]uint8, 12), 2, 2, 3), "!axes seem to be in another order", ""},
	{"x int8 2", "a.pb", proto, "int8[2] 1 2", ""},

	{"x int8 2; y int8 2", "a.npz", twoPairs, "int8[2] 1 2; int8[2] 3 4", ""},
	{"x int8 2; z int8 2", "a.npz", twoPairs, "int8[2] 1 2", `no inputs named ["y"]`},
	{"x int8 2; z int8 2", "z=a.npz:y", twoPairs, "int8[2] 3 4", ""},
	{"z int8 2", "a.npz", archive("arr_0", pair), "int8[2] 1 2", ""},
	{"z int8 2", "a.npz", twoPairs, `!holds ["x" "y"], but no "z"`, ""},
	{"v int8 2; w int8 2", "a.npz", twoPairs, `!holds ["x" "y"], but the inputs are ["v" "w"]`, ""},
	{"x int8 2; y int8 2", "a.npy", pair, "!could be for any of the inputs", ""},
	{"x int8 2", "a.npy:x", pair, "!holds one value", ""},
	{"x int8 2", "y=a.npy", pair, "!no such name", ""},
	{"x:0 int8 2; y int8 2", "x:0=a.npy", pair, "int8[2] 1 2", ""},
}

func TestArrays(t *testing.T) { checkAll(t, arrayCases) }

func TestContentsCountMoreThanNames(t *testing.T) {
	for _, c := range [][3]string{
		{"a.csv", pair}, {"a.npy", archive("x", pair)}, {"a.csv", proto}, {"a", proto}, {"a.txt", "[1, 2]"}, {"a.dat", "1,2"},
		{"a.npy", "", "the file is empty"}, {"a.jpg", "\x00\x00\x00\x18ftypheic", "HEIC"}, {"a.dat", "\xe4,b\n1,2", "line 1 is not UTF-8"}, {"a.csv", "BMI,PAR1,c\n1,2,3\n", "is 1 by 3"}, {"a.csv", "\x1f\x8b\x08\x00", "gzip"},
		{"a.png", "<!DOCTYPE html>", "web page"}, {"a.npy", "\x01\x02\x03\xff", "this is not .npy"},
		{"a.csv", "1\n2\x00\n", "line 2 has a NUL"}, {"a.json", "// note\n[1, 2]", "line 1, column 1 is not JSON"},
	} {
		want := "int8[2] 1 2"
		if c[2] != "" {
			want = "!" + c[2]
		}
		loadCase{"x int8 2", c[0], c[1], want, ""}.check(t, Loader{})
	}
}

func TestPaths(t *testing.T) {
	t.Chdir(onnxtest.Write(t, map[string][]byte{"d/input_0.pb": nil, "d/output_0.pb": nil}))
	want := []string{"x=a:b", "x=a", "a:b", "a", filepath.Join("d", "input_0.pb")}
	if got := Paths([]string{"x=a:b"}, "d"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTwoFilesForOneInput(t *testing.T) {
	t.Chdir(onnxtest.Write(t, map[string][]byte{"a.npy": []byte(pair)}))
	_, err := new(Loader).Load(signature("x int8 2; y int8 2"), []string{"x=a.npy", "x=a.npy"})
	onnxtest.WantError(t, err, "one file too many")
}

// FuzzLoad wants an error, or values that have the inputs' types and shapes.
func FuzzLoad(f *testing.F) {
	signatures := []string{
		"x float32 ? 2", "x int64 ?", "x string ? ?", "x float16 ? 1; y uint8 ? 1", "x bool", "x complex64 ?", "x float32 1 3 4 5", "x uint8 ? ? ? 1",
	}
	names := []string{"a.csv", "a.json", "a.pb", "a"}
	for _, cases := range [][]loadCase{arrayCases, tableCases, jsonCases, imageCases} {
		for i, c := range cases {
			f.Add([]byte(c.file), uint8(i), "")
		}
	}
	f.Add([]byte("a,b\n1,2\n"), uint8(0), "b,1-1")
	f.Fuzz(func(t *testing.T, file []byte, choice uint8, part string) {
		declared := signature(signatures[int(choice)%len(signatures)])
		l, values := Loader{inputs: Names(declared)}, Values{}
		l.Image.MaxPixels = 1 << 14
		a := argument{path: names[int(choice)/len(signatures)%len(names)], part: part}
		if l.assign(values, a, file, slices.Clone(declared)) != nil {
			return
		}
		for _, info := range declared {
			if x, ok := values[info.Name].(*tensor.Tensor); ok && (x.DType() != info.Type.DType || !fits(x.Shape().Dims(), info.Type)) {
				t.Errorf("got %s for %v", x, info.Type)
			}
		}
		if len(values) == 0 {
			t.Error("there is neither an error nor a value")
		}
	})
}
