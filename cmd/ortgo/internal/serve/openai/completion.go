package openai

import (
	"crypto/rand"
	"time"

	"github.com/ortgo/ortgo/generate"
)

// Completion is an answer of either route that writes text, or a chunk of one.
type Completion struct {
	ID      string           `json:"id"`
	Object  string           `json:"object"`
	Created int64            `json:"created"`
	Model   string           `json:"model"`
	Choices []map[string]any `json:"choices"`
	Usage   map[string]any   `json:"usage,omitempty"`

	chat, streamed bool
}

// NewCompletion returns what all the chunks of an answer have in common.
func NewCompletion(model string, chat, streamed bool) Completion {
	c := Completion{ID: "cmpl-" + rand.Text(), Object: "text_completion", Created: time.Now().Unix(), Model: model, chat: chat, streamed: streamed}
	c.Choices = []map[string]any{}
	if chat {
		c.ID, c.Object = "chat"+c.ID, "chat.completion"
	}
	if chat && streamed {
		c.Object += ".chunk"
	}
	return c
}

// WithText adds a text, which may be the first of the answer. If there is a result, it is the last.
func (c Completion) WithText(text string, first bool, result *generate.Result) Completion {
	choice := map[string]any{"index": 0, "logprobs": nil, "finish_reason": nil}
	message := map[string]string{"content": text}
	if first {
		message["role"] = "assistant"
	}
	switch {
	case !c.chat:
		choice["text"] = text
	case c.streamed:
		choice["delta"] = message
	default:
		choice["message"] = message
	}
	switch {
	case result == nil:
	case result.Reason == generate.EndToken || result.Reason == generate.StopString:
		choice["finish_reason"] = "stop"
	default:
		choice["finish_reason"] = "length"
	}
	c.Choices = []map[string]any{choice}
	return c
}

// WithUsage adds the counts of tokens.
func (c Completion) WithUsage(r *generate.Result) Completion {
	c.Usage = map[string]any{"prompt_tokens": r.PromptTokens, "completion_tokens": r.Tokens, "total_tokens": r.PromptTokens + r.Tokens,
		"prompt_tokens_details": map[string]int{"cached_tokens": r.CachedTokens}}
	return c
}
