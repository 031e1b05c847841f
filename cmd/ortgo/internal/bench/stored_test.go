package bench

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// version1 stands for what users have stored. It must never be changed to suit the code.
const version1 = "testdata/version1.json"

func readStored(t *testing.T, path string) []*Report {
	t.Helper()
	reports, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return reports
}

// keeps reports whether got has all that want has. It may have more fields.
func keeps(got, want any) bool {
	kept := reflect.TypeOf(got) == reflect.TypeOf(want)
	switch want := want.(type) {
	case map[string]any:
		for name, field := range want {
			kept = kept && keeps(got.(map[string]any)[name], field)
		}
	case []any:
		kept = kept && len(got.([]any)) == len(want)
		for i, element := range want {
			kept = kept && keeps(got.([]any)[i], element)
		}
	default:
		kept = got == want
	}
	return kept
}

func TestNoFieldOfVersion1IsLost(t *testing.T) {
	stored, _ := os.ReadFile(version1)
	var written strings.Builder
	var got, want any
	if err := WriteJSON(&written, readStored(t, version1)); err != nil {
		t.Fatal(err)
	}
	if json.Unmarshal(stored, &want) != nil || json.Unmarshal([]byte(written.String()), &got) != nil || !keeps(got, want) {
		t.Error("the report became", &written)
	}
}

func TestEveryFieldIsDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/reference/bench.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, part := range []any{Report{}, Round{}, OpTime{}, NodeTime{}, GPU{}, Library{}} {
		for _, field := range reflect.VisibleFields(reflect.TypeOf(part)) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.Anonymous && !strings.Contains(string(manual), "`"+name+"`") {
				t.Errorf("the manual lacks %T's %q", part, name)
			}
		}
	}
}

func TestInputsAreDescribedAsInVersion1(t *testing.T) {
	matrix, _ := tensor.Of(make([]float32, 6), 2, 3)
	scalar, _ := tensor.Of([]int64{1})
	r := NewReport("", 0, map[string]tensor.Value{
		"a": matrix, "b": tensor.Optional{Value: scalar}, "c": tensor.Optional{}, "d": tensor.Sequence{matrix}, "e": tensor.Map[int64, string]{},
	})
	if got, want := fmt.Sprint(r.Inputs), "map[a:float32[2 3] b:int64[] c:none d:sequence[1] e:map]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRead(t *testing.T) {
	const good = `{"version": 1, "model": "é", "later": [1], "rounds": [{"runs": 1, "p50_ms": 2, "mean_ms": 2}]}` + "\r\n"
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+good)))
	for text, want := range map[string]string{
		good: "1 é", good + good: "2 é", "\ufeff" + good: "1 é", string(wide): "1 é",
		"":                                 "is empty",
		"model demo":                       "report 1 is not from",
		"[1]":                              "report 1 is not from",
		good + good[:30]:                   "report 2 is not from",
		`{"version": 1, "model": "m"}`:     "lacks a version, or rounds",
		`{"version": 2, "rounds": "many"}`: "has version 2 of the format, and this release knows up to 1",

		strings.Replace(good, `"p50_ms": 2`, `"p50_ms": -2`, 1): "rounds with their times",
		strings.Replace(good, `"later": [1]`, `"ops": [{}]`, 1): "rounds with their times",
	} {
		reports, err := Read(filepath.Join(onnxtest.Write(t, map[string][]byte{"r.json": []byte(text)}), "r.json"))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(len(reports), " ", reports[0].Model)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestBenchstat(t *testing.T) {
	r := &Report{
		Model: filepath.Join("my net-2", "model.onnx"), Dims: map[string]int{"a/b": 8}, Threads: 2, Concurrency: 4, Platform: "linux/arm64", CPU: "A B",
		Rounds: []Round{{7, 0.5, 1}, {9, 0.25, 0.5}}, Ops: []OpTime{{Op: "Flatten (copy)", Rounds: []Round{{3, 0, 0.001}}}},
	}
	const keys = "/model=my_net_2/a_b=8/threads=2/concurrency=4"
	const want = "goos: linux\ngoarch: arm64\ncpu: A B\n" +
		"BenchmarkRun" + keys + "\t7\t500000.0 ns/op\t4000 runs/s\t0 allocs/op\n" +
		"BenchmarkRun" + keys + "\t9\t250000.0 ns/op\t8000 runs/s\t0 allocs/op\n" +
		"BenchmarkOp" + keys + "/op=Flatten_(copy)\t3\t1000.0 ns/op\nUnit runs/s better=higher\n"
	var got strings.Builder
	if err := WriteBenchstat(&got, []*Report{r}); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}

func TestText(t *testing.T) {
	reports := readStored(t, version1)
	reports[0].Ops = []OpTime{{Op: "Con\x1bv", Nodes: 2, Cost: Cost{Mean: 2, FLOPs: 100e6, Bytes: 3e6}}}
	reports[0].Runs, reports[0].Nodes = 99, make([]NodeTime, slowestNodes+2)
	var got strings.Builder
	if err := WriteText(&got, reports); err != nil {
		t.Fatal(err)
	}
	words := strings.Join(strings.Fields(got.String()), " ")
	for _, want := range []string{
		`2 ms 100.0% 50 1.5 Con\x1bv 2`, "CPU AMD EPYC (linux/amd64, avx2)", "pattern cache 0 of 1 lookups hit", "and 2 more",
		"p50 4.158 µs p90 4.238 µs p99 4.37 µs mean 4.23 µs with under 100 runs", "p50 from 4.158 µs to 4.23 µs over 3 rounds",
	} {
		if !strings.Contains(words, want) {
			t.Errorf("%q is not in\n%s", want, &got)
		}
	}
}
