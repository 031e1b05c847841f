package main

import (
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/decodertest"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

func TestLanguageModelCommands(t *testing.T) {
	t.Chdir(onnxtest.Write(t, decodertest.Files("tiny/", decodertest.Grouped, "generation_config.json", `{"suppress_tokens": [0, 1]}`)))
	for _, command := range []string{"chat tiny --prompt hi --max-tokens 9", "chat tiny --complete --prompt hi --max-tokens 9 --temperature 1"} {
		if status, stdout, stderr := ortgo(command); status != 0 || len(stdout) != 9+1 {
			t.Errorf("%s: status %d, %q, %s", command, status, stdout, stderr)
		}
	}
	for command, want := range map[string]string{
		"chat tiny --prompt hi --max-tokens 400":     "context holds 400",
		"chat tiny --complete":                       "needs --prompt",
		"chat tiny --prompt=":                        "no text to answer",
		"chat tiny --prompt hi --system \xe9":        "--system is not in UTF-8",
		"chat tiny --prompt hi --stop a --stop \xe9": "--stop is not in UTF-8",
		"bench tiny --ops":                           "--ops is for timing runs on tensors",
		"bench tiny --prompt-tokens 399":             "context holds 400",
		"bench tiny --prompt-tokens 7 --new-tokens 2 --concurrency 1 --duration 1ms --json": `"prompt_tokens":7,"new_tokens":2,"by_concurrency":[{"concurrency":1,`,
		"bench tiny --prompt-tokens 7 --new-tokens 2 --concurrency 1 --duration 1ms":        "decoding, tokens/s",
	} {
		if _, stdout, stderr := ortgo(command); !strings.Contains(stdout+stderr, want) {
			t.Errorf("%s: got %q, %q; want %q", command, stdout, stderr, want)
		}
	}
}
