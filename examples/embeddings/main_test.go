package main

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/examples/internal/testmodels"
	"github.com/ortgo/ortgo/tensor"
)

func near(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }

func TestBatchPadsAndMasks(t *testing.T) {
	inputs, err := batch([][]int{{7}, {4, 5, 6}})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string][]int64{
		"input_ids": {7, 0, 0, 4, 5, 6}, "attention_mask": {1, 0, 0, 1, 1, 1}, "token_type_ids": {0, 0, 0, 0, 0, 0},
	} {
		if got, err := tensor.Data[int64](inputs[name]); !slices.Equal(got, want) {
			t.Errorf("%s is %v, %v; want %v", name, got, err, want)
		}
	}
}

func TestCleansInvisibleCharacters(t *testing.T) {
	if got := strings.Map(clean, "\ufeffti\u00addes\u2028été"); got != "tides été" {
		t.Errorf("got %q", got)
	}
}

func TestPoolsAndRanks(t *testing.T) {
	var out strings.Builder
	vectors := [][]float32{pool([]float32{1, 5, 2, -1}, 2), pool([]float32{8, 6}, 2)}
	printRanking(&out, []float32{1, 0}, vectors, []string{"far", "near"})
	if want := " 0.800  near\n 0.600  far\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

// Python ran each text alone, and here they share a padded batch.
func TestAgreesWithPython(t *testing.T) {
	var answers []struct {
		Text   string
		IDs    []int
		Vector []float32
	}
	e, err := open(testmodels.Folder(t, "minilm", &answers))
	if err != nil {
		t.Fatal(err)
	}
	defer e.session.Close()

	var texts []string
	for _, want := range answers {
		texts = append(texts, want.Text)
	}
	vectors, err := e.embed(t.Context(), texts)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range answers {
		if ids := e.tokenize(want.Text); !slices.Equal(ids, want.IDs) {
			t.Errorf("%q has the ids %v, want %v", want.Text, ids, want.IDs)
		} else if !slices.EqualFunc(vectors[i], want.Vector, near) {
			t.Errorf("the embedding of %q is %v, want %v", want.Text, vectors[i], want.Vector)
		}
	}
}
