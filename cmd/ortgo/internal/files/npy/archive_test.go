package npy

import (
	"archive/zip"
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

// fixture reads a file that NumPy wrote: see tools/cases/reader_fixtures.py.
func fixture(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestWhatNumPyWrites(t *testing.T) {
	const counting = "[2 3 4] 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23"
	dtypes := strings.NewReplacer("arr_0", "int64", "str64", "string")
	for file, arrays := range map[string]int{"layouts.npz": 23, "stored.npz": 2, "compressed.npz": 2} {
		a, err := OpenArchive(fixture(t, file))
		if err != nil || len(a.Names()) != arrays {
			t.Fatalf("%s: %v, %v; want %d arrays", file, a, err, arrays)
		}
		for _, name := range a.Names() {
			x, err := a.Array(name)
			if err != nil {
				t.Fatalf("%s in %s: %v", name, file, err)
			}
			dtype, _, _ := strings.Cut(dtypes.Replace(name), "-")
			if got := onnxtest.Show(t, x); got != dtype+counting {
				t.Errorf("%s in %s is %s", name, file, got)
			}
		}
	}
}

// claiming returns an archive whose one member says that it has a size, and a checksum of 0.
func claiming(t testing.TB, name string, size uint64) []byte {
	t.Helper()
	var archive bytes.Buffer
	w, data := zip.NewWriter(&archive), good["float16[] 1"]
	member, err := w.CreateRaw(&zip.FileHeader{Name: name, CompressedSize64: uint64(len(data)), UncompressedSize64: size})
	if err == nil {
		_, err = member.Write(data)
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func readArchive(file []byte) error {
	a, err := OpenArchive(file)
	if err != nil {
		return err
	}
	for _, name := range a.Names() {
		if _, err := a.Array(name); err != nil {
			return err
		}
	}
	return nil
}

func TestBadArchives(t *testing.T) {
	stored := fixture(t, "stored.npz")
	for want, data := range map[string][]byte{
		"cut off":       stored[:len(stored)/2],
		"checksum":      bytes.Replace(stored, []byte("\x17\x00\x00\x00\x00"), []byte("\x18\x00\x00\x00\x00"), 1),
		"holds no .npy": claiming(t, "data.pkl", 1),
		"would inflate": claiming(t, "a.npy", 1<<40),
		"it is damaged": claiming(t, "a.npy", 100<<20),
	} {
		var err error
		if size := onnxtest.Allocated(func() { err = readArchive(data) }); size > 1<<20 {
			t.Errorf("%s: allocated %d bytes", want, size)
		}
		onnxtest.WantError(t, err, want)
	}
}

// FuzzArchive wants memory in step with what the file can inflate to, whatever sizes it claims.
func FuzzArchive(f *testing.F) {
	f.Add(fixture(f, "stored.npz"))
	f.Add(fixture(f, "compressed.npz"))
	f.Add(claiming(f, "../a.npy", 100<<20))
	f.Fuzz(func(t *testing.T, data []byte) {
		if size := onnxtest.Allocated(func() { _ = readArchive(data) }); int64(size) > 4<<20+int64(len(data))<<15 {
			t.Errorf("%d bytes made it allocate %d", len(data), size)
		}
	})
}
