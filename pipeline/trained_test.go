package pipeline

import (
	"cmp"
	"encoding/json"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/vision"
)

// trainedCase is what tools/models/pipelines.py writes.
type trainedCase struct {
	Task, Model, Query string
	Prompt             *string
	Texts, Images      []string
	Threshold          float32

	Vectors [][]float32
	Scores  []float32
	// Answers has, for each setting that is tried, a list for each text or image.
	Answers [][][]answer
}

// answer is a class, an entity with its span, or an object with its box.
type answer struct {
	Label string
	Score float32
	Place []float32
}

const (
	tolerance = 1e-4
	// boxTolerance is in pixels.
	boxTolerance = 0.1
)

func TestTrainedModels(t *testing.T) {
	root := os.Getenv("ORTGO_PIPELINE_MODELS")
	if root == "" {
		t.Skip("ORTGO_PIPELINE_MODELS does not name a folder that tools/models/pipelines.py has filled")
	}
	files := modeltest.Must(filepath.Glob(filepath.Join(root, "*", "expected.json")))
	if len(files) == 0 {
		t.Fatalf("%s has no case", root)
	}
	for _, file := range files {
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			var c trainedCase
			if err := json.Unmarshal(modeltest.Must(os.ReadFile(file)), &c); err != nil {
				t.Fatal(err)
			}
			c.Model = cmp.Or(c.Model, filepath.Dir(file))
			c.check(t, convert(c.Images, func(name string) image.Image {
				return modeltest.Must(vision.Decode(modeltest.Must(os.ReadFile(filepath.Join(root, name))), vision.DecodeOptions{}))
			}))
		})
	}
}

func (c trainedCase) check(t *testing.T, images []image.Image) {
	ctx := t.Context()
	ofClass := func(c Class) answer { return answer{c.Label, c.Score, nil} }
	switch c.Task {
	case "embed":
		var prompt Option
		if c.Prompt != nil {
			prompt = WithPrompt(*c.Prompt)
		}
		e := modeltest.Must(NewEmbedder(ctx, c.Model, prompt))
		for i, vector := range modeltest.Must(e.Embed(ctx, c.Texts)) {
			if !near(vector, c.Vectors[i], tolerance) || e.Dimensions() != len(vector) {
				t.Errorf("text %d: got %v of %d dimensions, want %v of %d", i, vector[:4], e.Dimensions(), c.Vectors[i][:4], len(c.Vectors[i]))
			}
		}
	case "rerank":
		scores := make([]float32, len(c.Texts))
		for _, ranked := range modeltest.Must(modeltest.Must(NewReranker(ctx, c.Model)).Rerank(ctx, c.Query, c.Texts)) {
			scores[ranked.Index] = ranked.Score
		}
		if !near(scores, c.Scores, tolerance) {
			t.Errorf("got %v, want %v", scores, c.Scores)
		}
	case "classify":
		compare(t, modeltest.Must(modeltest.Must(NewTextClassifier(ctx, c.Model)).Classify(ctx, c.Texts)), ofClass, c.Answers[0])
	case "entities":
		r := modeltest.Must(NewEntityRecognizer(ctx, c.Model))
		for a, want := range c.Answers {
			compare(t, modeltest.Must(r.Recognize(ctx, c.Texts, WithAggregation(Aggregation(a)))), func(e Entity) answer {
				return answer{e.Label, e.Score, []float32{float32(e.Start), float32(e.End)}}
			}, want)
		}
	case "images":
		compare(t, modeltest.Must(modeltest.Must(NewImageClassifier(ctx, c.Model, WithTop(3))).Classify(ctx, images)), ofClass, c.Answers[0])
	case "objects":
		compare(t, modeltest.Must(modeltest.Must(NewObjectDetector(ctx, c.Model, WithThreshold(c.Threshold))).Detect(ctx, images)), func(o Object) answer {
			return answer{o.Label, o.Score, []float32{o.Box.Left, o.Box.Top, o.Box.Right, o.Box.Bottom}}
		}, c.Answers[0])
	default:
		t.Fatalf("there is no task %q", c.Task)
	}
}

// compare lets answers change places whose scores are within the tolerance.
func compare[T any](t *testing.T, results [][]T, as func(T) answer, wanted [][]answer) {
	t.Helper()
	score := func(a answer) float32 { return a.Score }
	for i, want := range wanted {
		got := convert(results[i], as)
		missing := slices.IndexFunc(want, func(w answer) bool {
			return !slices.ContainsFunc(got, func(g answer) bool {
				return g.Label == w.Label && near([]float32{g.Score}, []float32{w.Score}, tolerance) && near(g.Place, w.Place, boxTolerance)
			})
		})
		if missing >= 0 || !near(convert(got, score), convert(want, score), tolerance) {
			t.Errorf("input %d: got %v\nwant %v", i, got, want)
		}
	}
}

func near(got, want []float32, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance })
}
