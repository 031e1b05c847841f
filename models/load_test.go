package models

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/platform/mapped"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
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
		WantError(t, err, errorParts...)
		if len(errorParts) == 0 && err != nil {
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
		{[]string{"location", `sub\..\..\private`}, []string{"outside"}},
		{[]string{"location", "../m/data"}, []string{"outside"}},
		{[]string{"location", "data\x00"}, []string{"not the name of a file"}},
		{[]string{"location", strings.Repeat("a/", 1<<16)}, []string{"not the name of a file"}},
		{[]string{"location", "data", "offset", "18446744073709551616"}, []string{"not a number of bytes"}},
		{[]string{"location", "data", "length", "9223372036854775807"}, []string{"length is 9223372036854775807"}},
		{[]string{"offset", "0"}, []string{"no location"}},
	} {
		folder := Write(t, map[string][]byte{
			"m/model.onnx": externalModel(c.entries...), "m/data": weightData, "private": weightData,
			"m/sub/padded": []byte("pad" + string(weightData) + "pad"), "m/pointer": []byte("version https://git-lfs"),
		})
		expect(t, filepath.Join(folder, "m", "model.onnx"), c.want...)

		model, err := LoadFS(os.DirFS(folder), "m/model.onnx")
		WantError(t, err, c.want...)
		if c.want == nil && (err != nil || Show(t, model.Graph.Initializers["w"]) != wantWeight) {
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
		"blobs/a1": model, "blobs/b2": weightData, "private": weightData,
		"inside/model.onnx": model, "inside/sub/real": weightData, "outside/model.onnx": model,
		"chain/model.onnx": model, "chain/real": weightData, "chainout/model.onnx": model, "circle/model.onnx": model,
		"through/model.onnx": externalModel("location", "up/private"), "inside2/real": weightData,
		"in/model.onnx": model,
	})
	t.Chdir(folder)
	link(t, map[string]string{
		"snapshot/model.onnx": "../blobs/a1", "snapshot/data": "../blobs/b2",
		"leaky/model.onnx": "../blobs/a1", "leaky/data": "../private",
		"inside/data": filepath.Join(folder, "inside/sub/real"), "outside/data": "../blobs/b2",
		"chain/data": "next", "chain/next": "../chain/real", "chainout/data": "next", "chainout/next": "../private",
		"circle/data": "next", "circle/next": "data", "through/up": "..", "alias": "snapshot", "in/data": "../inside2/real",
	})
	for name, want := range map[string][]string{
		"snapshot": nil, "alias": nil, "chain": nil, "circle": {"too many links"},
		"leaky": {"lies outside"}, "outside": {"lies outside"}, "through": {"lies outside"}, "chainout": {"lies outside"}, "in": {"lies outside"},
	} {
		expect(t, name+"/model.onnx", want...)
		_, err := LoadFS(os.DirFS("."), name+"/model.onnx")
		WantError(t, err, want...)
		if want == nil && err != nil {
			t.Error(err)
		}
	}
	expect(t, "inside/model.onnx")
	for _, name := range []string{"leaky", "through", "inside"} {
		_, err := LoadFS(os.DirFS(name), "model.onnx")
		WantError(t, err, "lies outside the file system")
	}
	t.Chdir("snapshot")
	expect(t, "model.onnx")
}

func link(t *testing.T, targets map[string]string) {
	t.Helper()
	for name, target := range targets {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.Symlink(filepath.FromSlash(target), name)); err != nil {
			t.Skip("symbolic links cannot be made here:", err)
		}
	}
}

// TestSharedBlobs has a cache in which some of a repository's blobs are links to a store for all repositories.
func TestSharedBlobs(t *testing.T) {
	model := externalModel("location", "data")
	const marker = "hub/blobs/.huggingface-shared-blobs"
	t.Chdir(Write(t, map[string][]byte{
		marker: []byte("1\n"), "hub/blobs/a1/a1f": model, "hub/blobs/b2/b2f": weightData, "hub/token": weightData,
		"hub/repo/blobs/model": model, "hub/repo/blobs/data": weightData,
	}))
	link(t, map[string]string{
		"hub/repo/blobs/shared-model": "../../blobs/a1/a1f", "hub/repo/blobs/shared-data": "../../blobs/b2/b2f",
		"hub/repo/blobs/leak": "../../token",
	})
	for _, model := range []string{"model", "shared-model"} {
		for data, want := range map[string][]string{"data": nil, "shared-data": nil, "leak": {"lies outside"}} {
			snapshot := "hub/repo/snapshots/" + model + "+" + data + "/onnx/"
			link(t, map[string]string{snapshot + "m.onnx": "../../../blobs/" + model, snapshot + "data": "../../../blobs/" + data})
			expect(t, snapshot+"m.onnx", want...)
		}
	}
	if err := os.Remove(marker); err != nil {
		t.Fatal(err)
	}
	expect(t, "hub/repo/snapshots/model+shared-data/onnx/m.onnx", "lies outside")
}

// externalWeights returns a model with a tensor of size bytes at each location.
func externalWeights(size int, locations []string) []byte {
	var weights Message
	for i, location := range locations {
		weights = append(weights, Field(Initializers, Tensor(strconv.Itoa(i), tensor.Uint8, size).External("location", location))...)
	}
	return Model(weights)
}

func TestOverlappingTensors(t *testing.T) {
	const size = 4 << 20
	names := make([]string, 300)
	targets := map[string]string{}
	for i := range names {
		names[i] = strconv.Itoa(i)
		targets[names[i]] = "data"
	}
	t.Chdir(Write(t, map[string][]byte{
		"data": make([]byte, size), "tied.onnx": externalWeights(size, names[:20]),
		"repeated.onnx": externalWeights(size, slices.Repeat([]string{"data"}, 300)), "linked.onnx": externalWeights(size, names),
	}))
	link(t, targets)
	for name, want := range map[string][]string{"tied.onnx": nil, "repeated.onnx": {"overlap"}, "linked.onnx": {"overlap"}} {
		var err error
		allocated := Allocated(func() { _, err = Load(name) })
		WantError(t, err, want...)
		if allocated > 2*size || want == nil && err != nil {
			t.Errorf("%s: allocated %d bytes, with the error %v", name, allocated, err)
		}
	}
}

func TestThousandsOfFiles(t *testing.T) {
	names := make([]string, 4200)
	files := map[string][]byte{}
	for i := range names {
		names[i] = strconv.Itoa(i)
		files[names[i]] = []byte{byte(i)}
	}
	files["m.onnx"] = externalWeights(1, names)
	folder := Write(t, files)
	descriptors := func() int {
		list, _ := os.ReadDir("/proc/self/fd") // elsewhere they go uncounted
		return len(list)
	}
	before := descriptors()
	err := Borrow(filepath.Join(folder, "m.onnx"), func(m *graph.Model) error {
		mappings := 0
		for i, name := range names {
			data, err := m.Graph.Initializers[name].Bytes()
			if err != nil || data[0] != byte(i) {
				t.Fatalf("tensor %d is %v, %v", i, data, err)
			}
			if mapped.Holds(data) {
				mappings++
			}
		}
		if open := descriptors() - before; open > 0 || mappings == len(names) {
			t.Errorf("%d files took %d descriptors and %d mappings", len(names), open, mappings)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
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
