// Package testmodels finds the trained models for the examples' tests.
package testmodels

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Folder returns a folder that tools/models/example_models.py has filled, and reads Python's answers from it.
// It looks in $ORTGO_EXAMPLE_MODELS, by default examples/models, and skips the test if the model is absent.
func Folder(t *testing.T, name string, answers any) string {
	t.Helper()
	folder := filepath.Join(cmp.Or(os.Getenv("ORTGO_EXAMPLE_MODELS"), "../models"), name)
	file, err := os.ReadFile(filepath.Join(folder, "python.json"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("%v: examples/README.md says how to get the model", err)
	}
	if err == nil {
		err = json.Unmarshal(file, answers)
	}
	if err != nil {
		t.Fatal(err)
	}
	return folder
}
