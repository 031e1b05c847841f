//go:build unix

package models

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/ortgo/ortgo/graph"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
)

// TestPipesAndDevices would hang, since nothing writes to the pipe.
func TestPipesAndDevices(t *testing.T) {
	folder := Write(t, map[string][]byte{"m.onnx": externalModel("location", "pipe")})
	if err := unix.Mkfifo(filepath.Join(folder, "pipe"), 0o600); err != nil {
		t.Skip("a named pipe cannot be made here:", err)
	}
	for name, want := range map[string]string{"pipe": "a pipe, a socket or a device", "m.onnx": "not a regular file"} {
		expect(t, filepath.Join(folder, name), want)
		_, err := LoadFS(os.DirFS(folder), name)
		WantError(t, err, want)
		if !errors.Is(err, graph.ErrInvalid) {
			t.Errorf("%v is not graph.ErrInvalid", err)
		}
	}
	expect(t, os.DevNull, "a device")
}
