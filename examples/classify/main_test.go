package main

import (
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/examples/internal/testmodels"
)

// Python's percentages are those of Pillow and ONNX Runtime. Ours are printed to one decimal.
func TestAgreesWithPython(t *testing.T) {
	var answers map[string][]struct {
		Label   string
		Percent float64
	}
	folder := testmodels.Folder(t, "resnet18", &answers)
	for photo, classes := range answers {
		var out strings.Builder
		if err := run(t.Context(), folder, filepath.Join(folder, photo), &out); err != nil {
			t.Fatal(err)
		}
		lines := strings.Split(out.String(), "\n")
		for i, want := range classes {
			number, label, _ := strings.Cut(strings.TrimSpace(lines[i]), "%  ")
			if percent, err := strconv.ParseFloat(number, 64); err != nil || label != want.Label || math.Abs(percent-want.Percent) > 0.051 {
				t.Errorf("%s: line %d is %q, want %v", photo, i+1, lines[i], want)
			}
		}
	}
}
