package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
)

// The release check of .ci/run unpacks a tar file, but makes no archive for Windows.
func TestZipHoldsTheFilesInOneFolder(t *testing.T) {
	files := []file{{name: "ortgo.exe", mode: 0o755, data: []byte("MZ")}, {name: "docs/reference/cli.md", mode: 0o644, data: []byte("# CLI")}}
	packed, err := packZip("ortgo_v1", files)
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil || len(archive.File) != len(files) {
		t.Fatal(archive, err)
	}
	for i, want := range files {
		data, err := fs.ReadFile(archive, "ortgo_v1/"+want.name)
		if got := archive.File[i]; err != nil || !bytes.Equal(data, want.data) || got.Mode() != want.mode || !got.Modified.Equal(stamp) {
			t.Errorf("%s holds %q, with mode %v and time %v: %v", want.name, data, got.Mode(), got.Modified, err)
		}
	}
}
