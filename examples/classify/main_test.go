package main

import (
	"io"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/examples/internal/testmodels"
)

func TestPrintsTheLikeliest(t *testing.T) {
	var out strings.Builder
	logits := []float32{100, 100 + math.Ln2, 0, 100 + float32(math.Log(5))}
	err := printTop(&out, 2, logits, []string{"ant", "bee\r", "cat", "dog"})
	if want := " 62.5%  dog\n 25.0%  bee\n"; err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", &out, err, want)
	}
	if err := printTop(io.Discard, 2, logits, []string{"ant"}); err == nil {
		t.Error("too few labels were accepted")
	}
}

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
