package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/examples/internal/testmodels"
)

func TestRanks(t *testing.T) {
	var out strings.Builder
	printRanking(&out, []float32{1, 0}, [][]float32{{0.6, 0.8}, {0.8, 0.6}}, []string{"far", "near"})
	if want := " 0.800  near\n 0.600  far\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func checkRanking(t *testing.T, model string, texts []string, want string) {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), model, texts, &out); err != nil || out.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &out, want)
	}
}

// Python ran each text alone, and here they share padded batches.
func TestAgreesWithPython(t *testing.T) {
	var want struct {
		Texts   []string
		Ranking string
	}
	folder := testmodels.Folder(t, "minilm", &want)
	checkRanking(t, folder, want.Texts, want.Ranking)
}

// The cosines are those of sentence-transformers. This model's tokenizer is SentencePiece's, not BERT's.
func TestMultilingual(t *testing.T) {
	models := os.Getenv("ORTGO_PIPELINE_MODELS")
	if models == "" {
		t.Skip("ORTGO_PIPELINE_MODELS names no folder that tools/models/pipelines.py has filled")
	}
	texts := []string{"The weather is lovely today.", "Хлеб поднимается на дрожжах.", "Das Wetter ist heute schön.", "今日はとても良い天気です。"}
	checkRanking(t, filepath.Join(models, "multilingual"), texts, " 0.972  Das Wetter ist heute schön.\n 0.853  今日はとても良い天気です。\n 0.113  Хлеб поднимается на дрожжах.\n")
}
