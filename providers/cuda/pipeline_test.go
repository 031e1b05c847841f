package cuda_test

import (
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/texttest"
	"github.com/ortgo/ortgo/pipeline"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
	"github.com/ortgo/ortgo/session"
)

// Equal uploads show equal shapes, which is what replaying a graph needs.
func TestTextsOfSimilarLengthsShareAShape(t *testing.T) {
	cudatest.NeedStandIn(t)
	folder := onnxtest.Write(t, texttest.Files("", texttest.States))
	gpu := mt.Must(pipeline.NewEmbedder(t.Context(), folder, pipeline.WithSessionOptions(session.WithProviders(cuda.New()))))
	defer func() { _ = gpu.Close() }()
	cpu := mt.Must(pipeline.NewEmbedder(t.Context(), folder))
	defer func() { _ = cpu.Close() }()
	uploads := map[int]bool{}
	for _, text := range []string{"a", "a b", "c a b b"} {
		before := cudatest.Count("uploaded")
		got := mt.Must(gpu.Embed(t.Context(), []string{text}))[0]
		uploads[cudatest.Count("uploaded")-before] = true
		mt.Close(t, text, mt.Of(got), mt.Of(mt.Must(cpu.Embed(t.Context(), []string{text}))[0]))
	}
	if len(uploads) != 1 || uploads[0] {
		t.Errorf("the bytes uploaded for a text are %v", uploads)
	}
}
