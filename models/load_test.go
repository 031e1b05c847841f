package models

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/mapped"
	. "github.com/ortgo/ortgo/internal/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

const wantWeight = "float32[2] 1.5 -2"

var weightData = Raw[float32](1.5, -2)

func externalModel(entries ...string) []byte {
	return withWeight(Tensor("w", tensor.Float32, 2).External(entries...))
}

// expect loads a model by copying and by mapping, and wants its weight, or else the given error.
func expect(t *testing.T, path string, errorParts ...string) {
	t.Helper()
	use := func(m *graph.Model) error {
		if got := Show(t, m.Graph.Initializers["w"]); got != wantWeight {
			t.Errorf("got %s, want %s", got, wantWeight)
		}
		return nil
	}
	model, err := Load(path)
	if err == nil {
		err = use(model)
	}
	for _, err := range []error{err, Borrow(path, use)} {
		if WantError(t, err, errorParts...); len(errorParts) == 0 && err != nil {
			t.Error(err)
		}
	}
}

func TestExternalData(t *testing.T) {
	for _, c := range []struct{ entries, want []string }{
		{entries: []string{"location", "data"}},
		{entries: []string{"location", "./sub/../data", "length", "0"}},
		{entries: []string{"location", "sub/padded", "offset", "3", "length", "8"}},
		{entries: []string{"location", `sub\padded`, "offset", "3"}},
		{[]string{"location", "data", "offset", "1"}, []string{`"w"`, `"data"`, "too short"}},
		{[]string{"location", "data", "offset", "9223372036854775807"}, []string{"too short"}},
		{[]string{"location", "data", "offset", "-1"}, []string{`offset "-1"`}},
		{[]string{"location", "data", "length", "4"}, []string{"length is 4"}},
		{[]string{"location", "missing"}, []string{`"w"`, `"missing"`, "does not exist"}},
		{[]string{"location", "sub"}, []string{"not a regular file"}},
		{[]string{"location", "pointer"}, []string{"Git LFS"}},
		{[]string{"location", "../private"}, []string{"outside"}},
		{[]string{"offset", "0"}, []string{"no location"}},
	} {
		folder := Write(t, map[string][]byte{
			"m/model.onnx": externalModel(c.entries...), "m/data": weightData, "private": weightData,
			"m/sub/padded": []byte("pad" + string(weightData) + "pad"), "m/pointer": []byte(lfsSignature),
		})
		expect(t, filepath.Join(folder, "m", "model.onnx"), c.want...)

		model, err := LoadFS(os.DirFS(folder), "m/model.onnx")
		if WantError(t, err, c.want...); c.want == nil && (err != nil || Show(t, model.Graph.Initializers["w"]) != wantWeight) {
			t.Errorf("%q: LoadFS did not give the weight: %v", c.entries, err)
		}
	}
}

func TestAbsoluteLocationIsRefused(t *testing.T) {
	private := filepath.Join(Write(t, map[string][]byte{"private": weightData}), "private")
	expect(t, filepath.Join(Write(t, map[string][]byte{"m.onnx": externalModel("location", private)}), "m.onnx"), "outside")
}

func TestSymbolicLinks(t *testing.T) {
	model := externalModel("location", "data")
	folder := Write(t, map[string][]byte{
		"blobs/a1": model, "blobs/b2": weightData, "private": weightData, "snapshot/.keep": nil, "leaky/.keep": nil,
		"inside/model.onnx": model, "inside/sub/real": weightData, "outside/model.onnx": model,
		"through/model.onnx": externalModel("location", "up/private"),
	})
	t.Chdir(folder)
	for link, target := range map[string]string{
		"snapshot/model.onnx": "../blobs/a1", "snapshot/data": "../blobs/b2",
		"leaky/model.onnx": "../blobs/a1", "leaky/data": "../private",
		"inside/data": filepath.Join(folder, "inside/sub/real"), "outside/data": "../blobs/b2",
		"through/up": "..", "alias": "snapshot",
	} {
		if err := os.Symlink(filepath.FromSlash(target), link); err != nil {
			t.Skip("symbolic links cannot be made here:", err)
		}
	}
	for _, name := range []string{"snapshot", "inside", "alias"} {
		expect(t, name+"/model.onnx")
	}
	for _, name := range []string{"leaky", "outside", "through"} {
		expect(t, name+"/model.onnx", "lies outside")
	}
	t.Chdir("snapshot")
	expect(t, "model.onnx")
}

func TestWrongPaths(t *testing.T) {
	folder := Write(t, map[string][]byte{"empty.onnx": nil})
	expect(t, folder, "this is a folder")
	expect(t, filepath.Join(folder, "empty.onnx"), "empty.onnx", "file is empty")
	if _, err := Load(filepath.Join(folder, "missing.onnx")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want %v", err, fs.ErrNotExist)
	}
}

func TestTruncationWhileInUse(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("what a truncated mapping does depends on the system")
	}
	folder := Write(t, map[string][]byte{"m.onnx": externalModel("location", "data"), "data": weightData})
	path := filepath.Join(folder, "m.onnx")
	kept, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	err = Borrow(path, func(m *graph.Model) error {
		if err := os.Truncate(filepath.Join(folder, "data"), 0); err != nil {
			return err
		}
		return errors.New(Show(t, m.Graph.Initializers["w"]))
	})
	if !errors.Is(err, mapped.ErrTruncated) {
		t.Errorf("got %v, want %v", err, mapped.ErrTruncated)
	}
	if got := Show(t, kept.Graph.Initializers["w"]); got != wantWeight {
		t.Errorf("the loaded weight became %s", got)
	}
}
