package main

import (
	"strings"
	"testing"

	"github.com/ortgo/ortgo/examples/internal/testmodels"
)

// Python's text is that of transformers' generate, without sampling.
func TestAgreesWithPython(t *testing.T) {
	for _, model := range []string{"distilgpt2", "smollm2"} {
		t.Run(model, func(t *testing.T) {
			var want struct {
				Prompt, Continuation string
				Limit                int
			}
			folder := testmodels.Folder(t, model, &want)
			var out strings.Builder
			if err := run(t.Context(), folder, want.Prompt, false, want.Limit, &out); err != nil || out.String() != want.Continuation {
				t.Errorf("got %q, %v; want %q", &out, err, want.Continuation)
			}
		})
	}
}
