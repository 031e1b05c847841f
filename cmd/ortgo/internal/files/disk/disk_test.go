package disk

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func saying(text string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, result)
	}
}

func wantFolder(t *testing.T, entries int, name, contents string) {
	t.Helper()
	found, _ := os.ReadDir(".")
	if data, err := os.ReadFile(name); string(data) != contents || len(found) != entries {
		t.Errorf("%s holds %.20q (%v) among %v, want %q among %d", name, data, err, found, contents, entries)
	}
}

func TestFailedWriteChangesNothing(t *testing.T) {
	t.Chdir(folderOf(t, "a"))
	onnxtest.WantError(t, Write("a", saying(strings.Repeat("new", 1<<16), errors.New("disk full"))), "disk full")
	onnxtest.WantError(t, Write("missing/a", saying("new", nil)), "write missing/a")
	wantFolder(t, 1, "a", "old")
}

func TestWriteKeepsLinksAndPermissions(t *testing.T) {
	t.Chdir(folderOf(t, "a"))
	if err := os.Symlink("a", "link"); err != nil || runtime.GOOS == "windows" {
		t.Skip(err)
	}
	if err := Write("link", saying("new", nil)); err != nil {
		t.Fatal(err)
	}
	wantFolder(t, 2, "a", "new")
	if info, err := os.Stat("a"); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the private file became %v, %v", info, err)
	}
	if err := errors.Join(Write(os.DevNull, saying("new", nil)), os.Chmod("a", 0o400)); err != nil {
		t.Fatal(err)
	}
	onnxtest.WantError(t, Write("a", saying("newer", nil)), "read-only")
}

func TestSourcesAreSparedUnderAnyName(t *testing.T) {
	weights := onnxtest.Tensor("w", tensor.Int8, 3).With(13, onnxtest.Field(1, "location").With(2, "weights")).With(14, 1)
	t.Chdir(folderOf(t, "x", "weights", "other"))
	if err := os.WriteFile("model", onnxtest.Model(onnxtest.Field(5, weights)), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.Symlink("x", "soft"), os.Link("x", "hard"), os.Symlink(".", "here")); err != nil {
		t.Skip(err)
	}
	sources := Sources{Model: "model", Inputs: []string{"missing", "soft"}}
	for path, want := range map[string]string{"x": "input soft", "hard": "input soft", "here/soft": "input soft", "model": "model", "here/weights": "model"} {
		onnxtest.WantError(t, sources.Spare("other", path), "writing "+path+" would overwrite the "+want)
	}
	if err := sources.Spare("other", "new", "missing", "."); err != nil {
		t.Error(err)
	}
}

func TestStreams(t *testing.T) {
	_, err := readStream(rand.Reader, 2<<20)
	onnxtest.WantError(t, err, "has not ended after 2 MiB")
	for _, size := range []int{0, 1 << 20, 1<<20 + 3} {
		want := strings.Repeat("abc", size)[:size]
		if got, err := readStream(strings.NewReader(want), 2<<20); string(got) != want || err != nil {
			t.Errorf("got %d of %d bytes, %v", len(got), size, err)
		}
	}
}

// folderOf returns a folder whose files hold "old".
func folderOf(t *testing.T, names ...string) string {
	t.Helper()
	files := map[string][]byte{}
	for _, name := range names {
		files[name] = []byte("old")
	}
	return onnxtest.Write(t, files)
}
