package serve

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/decodertest"
)

func TestChatAndCompletions(t *testing.T) {
	f := launch(t, decodertest.Files("tiny/", decodertest.Grouped, "generation_config.json", `{"suppress_tokens": [0, 1]}`), nil)
	f.await("readiness", f.ready)
	const chat = `{"model": "tiny", "max_tokens": 6, "messages": [{"role": "user", "content": [{"type": "text", "text": "hi"}]}]`
	whole := f.post("/v1/chat/completions", chat+`, "n": 1, "frequency_penalty": 0.0, "tools": null}`)
	f.contains(whole, `200 {"id":"chatcmpl-`, `"finish_reason":"length"`, `"role":"assistant"`, `"completion_tokens":6,"prompt_tokens":21`)
	stream := f.post("/v1/chat/completions", chat+`, "stream": true, "stream_options": {"include_usage": true}}`)
	f.contains(stream, `"object":"chat.completion.chunk"`, `"choices":[],"usage":`, `"cached_tokens":20`, "data: [DONE]")

	textOf := func(body string) (text string) {
		for event := range strings.SplitSeq(strings.TrimPrefix(body, "200 "), "\n\n") {
			var answer struct {
				Choices []struct{ Delta, Message struct{ Content string } }
			}
			if json.Unmarshal([]byte(strings.TrimPrefix(event, "data: ")), &answer) == nil && len(answer.Choices) == 1 {
				text += answer.Choices[0].Delta.Content + answer.Choices[0].Message.Content
			}
		}
		return text
	}
	if len(textOf(whole)) != 6 || textOf(stream) != textOf(whole) {
		t.Errorf("the answer is %q, and in chunks %q", textOf(whole), textOf(stream))
	}
	for more, want := range map[string]string{
		`"n": 2`: `supports \"n\" only as 1`, `"presence_penalty": 0.5`: "presence_penalty", `"tools": [{}]`: `\"tools\" only as []`,
		`"top_logprobs": 1`: "does not support the field", `"stop": 1`: `\"stop\" must be`, `"stream": true, "top_p": 7`: "top-p is 7",
		`"max_tokens": 390`: "context holds 400", `"messages": []`: "no messages", `"messages": [{"role": "tool", "content": ""}]`: "the role",
		`"messages": [{"role": "user", "content": [{"type": "image_url"}]}]`: "parts of the type",
	} {
		f.contains(f.post("/v1/chat/completions", chat+", "+more+"}"), "400 ", want)
	}
	for body, want := range map[string]string{
		`{"prompt": "<s>sea"}`: `"completion_tokens":16,"prompt_tokens":4`, `{"prompt": [[5, 6]], "max_tokens": 1}`: `"total_tokens":3`,
		`{"prompt": ["a", "b"]}`: "one string", `{"prompt": [98]}`: "the vocabulary has 98", `{"prompt": "a", "echo": true}`: "echo", `{}`: "is missing",
	} {
		f.contains(f.post("/v1/completions", body), want)
	}
	f.get("/v2/models/tiny", "200 ", "past_key_values.1.value")
	f.contains(f.post("/v2/models/tiny/infer", `{"inputs": []}`), "400 ", "input_ids")
}
