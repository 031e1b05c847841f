package embed

import (
	"fmt"
	"io"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/texttest"
	"github.com/ortgo/ortgo/pipeline"
)

// The second line is sent only once the first has been answered.
func TestTakesTurns(t *testing.T) {
	in, feed := io.Pipe()
	answers := make(chan string, 2)
	job := Job{
		Embedder: modeltest.Must(pipeline.NewEmbedder(t.Context(), onnxtest.Write(t, texttest.Files("", texttest.States)))),
		Lines:    textfile.Lines(in, false), Interactive: true, Progress: func(int, int) {},
		Write: func(vectors [][]float32) error {
			for _, vector := range vectors {
				answers <- fmt.Sprint(vector)
			}
			return nil
		},
	}
	go func() {
		for _, c := range [][2]string{{"a", "[1 0 0]"}, {"b", "[0 1 0]"}} {
			fmt.Fprintln(feed, c[0])
			if got := <-answers; got != c[1] {
				t.Errorf("got %s, want %s", got, c[1])
			}
		}
		_ = feed.Close()
	}()
	if summary, err := job.Run(t.Context()); err != nil || summary.Texts != 2 {
		t.Errorf("got %+v, %v", summary, err)
	}
}
