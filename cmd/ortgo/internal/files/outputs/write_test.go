package outputs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// numbered gives the kth name the value k.
func numbered(names []string) map[string]tensor.Value {
	values := map[string]tensor.Value{}
	for k, name := range names {
		values[name], _ = tensor.Of([]int8{int8(k)})
	}
	return values
}

func TestFilesStayInsideAndApart(t *testing.T) {
	long := strings.Repeat("𝒙", 60)
	names := []string{"../up", "/root", "a/b", `a\b`, "a_b", "A_B", "a_b_2", "..", "", "nul", "-rf", "σ", "ς", long + "1", long + "2"}
	stems := []string{"_._up", "_root", "a_b_2_2", "a_b_3", "a_b", "A_B_5", "a_b_2", "_.", "_8", "_nul", "_rf", "σ", "ς_12", long, long + "_14"}
	folder := filepath.Join(t.TempDir(), "out")
	notes, err := Write(folder, "json", names, numbered(names))
	if err != nil || len(notes) != 6 || !slices.Contains(notes, `the output "a/b" is in a_b_2_2.json`) {
		t.Fatalf("got %q, %v", notes, err)
	}
	for k, stem := range stems {
		if data, err := os.ReadFile(filepath.Join(folder, stem+".json")); !strings.Contains(string(data), fmt.Sprintf("[%d]", k)) {
			t.Errorf("%s holds %s, %v; want the output %q", stem, data, err, names[k])
		}
	}
	_, err = Write(folder, "npy", []string{"s"}, map[string]tensor.Value{"s": tensor.Sequence{}})
	onnxtest.WantError(t, err, `"s"`, "pb or json")
}

func TestLinksLeadNeitherOutNorToAnotherOutput(t *testing.T) {
	t.Chdir(onnxtest.Write(t, map[string][]byte{"kept": []byte("kept"), "out/a.json": nil}))
	if err := errors.Join(os.Symlink("a.json", "out/b.json"), os.Symlink("../kept", "out/c.json"), os.Link("kept", "out/d.json")); err != nil {
		t.Skip(err)
	}
	names := []string{"a", "b", "c", "d"}
	if _, err := Write("out", "json", names, numbered(names)); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{"kept": "kept", "out/a.json": "[0]", "out/b.json": "[1]", "out/c.json": "[2]", "out/d.json": "[3]"} {
		if data, err := os.ReadFile(file); !strings.Contains(string(data), want) {
			t.Errorf("%s holds %q, %v; want %s", file, data, err, want)
		}
	}
}

func TestOneFailureReplacesNoFile(t *testing.T) {
	folder, values := onnxtest.Write(t, map[string][]byte{"a.npy": []byte("old")}), numbered([]string{"a"})
	values["s"] = tensor.Sequence{}
	_, err := Write(folder, "npy", []string{"a", "s"}, values)
	onnxtest.WantError(t, err, "pb or json")
	entries, _ := os.ReadDir(folder)
	if data, err := os.ReadFile(filepath.Join(folder, "a.npy")); string(data) != "old" || len(entries) != 1 {
		t.Errorf("got %q, %v among %v", data, err, entries)
	}
}
