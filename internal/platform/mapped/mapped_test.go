package mapped

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"testing"
)

func mapContents(t *testing.T, contents []byte) (*File, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	if err := os.WriteFile(path, contents, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	file, err := Map(f, Read)
	if err := errors.Join(err, f.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := file.Close(); err != nil {
			t.Error(err)
		}
	})
	return file, path
}

func TestContentsSurviveRelease(t *testing.T) {
	for _, size := range []int{0, 1, 40_000} {
		want := bytes.Repeat([]byte("abc"), size)
		file, _ := mapContents(t, want)
		Release(file.Bytes[size:])
		Release(want)
		if !bytes.Equal(file.Bytes, want) || bytes.Count(want, []byte("abc")) != size {
			t.Errorf("size %d: Release changed the contents", size)
		}
		if Holds(want) {
			t.Errorf("size %d: Go memory counts as mapped", size)
		}
	}
}

func residentKB(t *testing.T, file *File) int {
	t.Helper()
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Skip("resident pages cannot be counted here:", err)
	}
	match := regexp.MustCompile(fmt.Sprintf(`(?ms)^0*%x-.*?^Rss: +(\d+)`, address(file.Bytes))).FindSubmatch(smaps)
	if match == nil {
		t.Skip("the mapping is not listed in /proc/self/smaps")
	}
	kb, _ := strconv.Atoi(string(match[1]))
	return kb
}

func TestReleaseDropsPages(t *testing.T) {
	file, _ := mapContents(t, make([]byte, 1<<20))
	if bytes.IndexByte(file.Bytes, 1) >= 0 || residentKB(t, file) != 1024 {
		t.Skip("reading did not make the pages resident")
	}
	Release(file.Bytes[5:])
	if kb := residentKB(t, file); kb != 0 {
		t.Errorf("%d KB are still resident", kb)
	}
	data := file.Bytes
	if !Holds(data[9:]) || file.Close() != nil || Holds(data) {
		t.Error("a mapping must hold its bytes until Close, and no longer")
	}
}

func TestCatchReportsTruncation(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("what a truncated mapping does depends on the system")
	}
	file, path := mapContents(t, make([]byte, 1<<20))
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	err := Catch(func() error { return fmt.Errorf("read %d", bytes.IndexByte(file.Bytes, 1)) })
	if !errors.Is(err, ErrTruncated) {
		t.Errorf("got %v, want %v", err, ErrTruncated)
	}
}

func TestCatchPassesOtherPanics(t *testing.T) {
	defer func() {
		if cause := recover(); cause != "other" {
			t.Errorf("recovered %v", cause)
		}
	}()
	t.Error("Catch returned", Catch(func() error { panic("other") }))
}

func TestFaultWithoutAddressNeedsATruncatedFile(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("what a truncated mapping does depends on the system")
	}
	_, path := mapContents(t, make([]byte, 1<<20))
	var nowhere *error
	try := func() (cause any, err error) {
		defer func() { cause = recover() }()
		return nil, Catch(func() error { return *nowhere })
	}
	if cause, err := try(); cause == nil {
		t.Errorf("with the file whole, a nil pointer gave %v", err)
	}
	if err := os.Truncate(path, 1<<19); err != nil {
		t.Fatal(err)
	}
	if cause, err := try(); !errors.Is(err, ErrTruncated) {
		t.Errorf("got %v and the panic %v, want %v", err, cause, ErrTruncated)
	}
}
