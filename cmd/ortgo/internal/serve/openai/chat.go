package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/generate"
)

// Generation has the fields of both routes that write text. The last three of sampling are as in vLLM.
type Generation struct {
	Common
	MaxTokens     *int  `json:"max_tokens"`
	Stop          stops `json:"stop"`
	Stream        bool  `json:"stream"`
	StreamOptions *struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	Seed        *int64   `json:"seed"`
	Temperature *float64 `json:"temperature"`
	TopP        *float64 `json:"top_p"`
	TopK        *int     `json:"top_k"`
	MinP        *float64 `json:"min_p"`
	Penalty     *float64 `json:"repetition_penalty"`

	// Clients send these whether they are wanted or not. They are accepted with the values that ask for nothing.
	N                any `json:"n"`
	FrequencyPenalty any `json:"frequency_penalty"`
	PresencePenalty  any `json:"presence_penalty"`
	Logprobs         any `json:"logprobs"`
	LogitBias        any `json:"logit_bias"`
}

type stops []string

func (s *stops) UnmarshalJSON(text []byte) error {
	const most, longest = 16, 1024
	if text[0] == '"' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	if json.Unmarshal(text, (*[]string)(s)) != nil || len(*s) > most || slices.ContainsFunc(*s, func(stop string) bool { return len(stop) > longest }) {
		return fmt.Errorf(`"stop" must be a string or a list of up to %d, of at most %d bytes each`, most, longest)
	}
	return nil
}

// neutral is a field's value, and the JSON of the only one besides null that is supported.
type neutral struct {
	given any
	only  string
}

func refuseOthers(fields map[string]neutral) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fields[name]
		if text, _ := json.Marshal(field.given); field.given != nil && string(text) != field.only { // it came from JSON
			return fmt.Errorf("this server supports %q only as %s", name, field.only)
		}
	}
	return nil
}

func (g *Generation) check() error {
	switch {
	case g.MaxTokens != nil && *g.MaxTokens < 1:
		return errors.New(`"max_tokens" must be at least 1`)
	case g.StreamOptions != nil && !g.Stream:
		return errors.New(`"stream_options" needs "stream"`)
	}
	return refuseOthers(map[string]neutral{
		"n": {g.N, "1"}, "frequency_penalty": {g.FrequencyPenalty, "0"}, "presence_penalty": {g.PresencePenalty, "0"},
		"logprobs": {g.Logprobs, "false"}, "logit_bias": {g.LogitBias, "{}"},
	})
}

func optionOf[T any](value *T, with func(T) generate.Option) (none generate.Option) {
	if value == nil {
		return none
	}
	return with(*value)
}

// Options leaves to the model's configuration whatever the request does not give.
func (g *Generation) Options() []generate.Option {
	options := []generate.Option{
		optionOf(g.MaxTokens, generate.WithMaxTokens), optionOf(g.Temperature, generate.WithTemperature), optionOf(g.TopP, generate.WithTopP),
		optionOf(g.TopK, generate.WithTopK), optionOf(g.MinP, generate.WithMinP), optionOf(g.Penalty, generate.WithRepetitionPenalty),
		optionOf(g.Seed, func(seed int64) generate.Option { return generate.WithSeed(uint64(seed)) }),
	}
	if g.Stop != nil {
		options = append(options, generate.WithStop(g.Stop...))
	}
	return options
}

// ChatRequest is the body for /v1/chat/completions.
type ChatRequest struct {
	Generation
	Messages            []message       `json:"messages"`
	MaxCompletionTokens *int            `json:"max_completion_tokens"`
	TemplateFlags       map[string]bool `json:"chat_template_kwargs"`

	Tools          any `json:"tools"`
	ToolChoice     any `json:"tool_choice"`
	ResponseFormat any `json:"response_format"`
	Store          any `json:"store"`
}

type message struct {
	Role    string   `json:"role"`
	Content *content `json:"content"`

	// A client that sends an answer's message back includes these.
	Refusal      any `json:"refusal"`
	Annotations  any `json:"annotations"`
	Audio        any `json:"audio"`
	FunctionCall any `json:"function_call"`
	ToolCalls    any `json:"tool_calls"`
}

// content is a string, or a list of parts of text, which are joined by line breaks.
type content string

func (c *content) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&parts)
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.Text
	}
	if err != nil || slices.ContainsFunc(parts, func(part struct{ Type, Text string }) bool { return part.Type != "text" }) {
		return errors.New(`a message's "content" must be a string or a list of parts of the type "text"`)
	}
	*c = content(strings.Join(texts, "\n"))
	return nil
}

// Check is for Request.
func (r *ChatRequest) Check() error {
	if r.MaxTokens != nil && r.MaxCompletionTokens != nil && *r.MaxTokens != *r.MaxCompletionTokens {
		return errors.New(`"max_tokens" and "max_completion_tokens" differ`)
	}
	r.MaxTokens = cmp.Or(r.MaxTokens, r.MaxCompletionTokens)
	for i, m := range r.Messages {
		err := refuseOthers(map[string]neutral{"refusal": {m.Refusal, "null"}, "annotations": {m.Annotations, "[]"},
			"audio": {m.Audio, "null"}, "function_call": {m.FunctionCall, "null"}, "tool_calls": {m.ToolCalls, "[]"}})
		if err == nil && m.Content == nil {
			err = errors.New(`"content" is missing`)
		}
		if err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	return cmp.Or(r.check(), refuseOthers(map[string]neutral{
		"tools": {r.Tools, "[]"}, "tool_choice": {r.ToolChoice, `"none"`}, "response_format": {r.ResponseFormat, `{"type":"text"}`}, "store": {r.Store, "false"},
	}))
}

// Conversation returns the messages, and the number of bytes in them. A developer's message is the system's.
func (r *ChatRequest) Conversation() (messages []generate.Message, size int) {
	for _, m := range r.Messages {
		if m.Role == "developer" {
			m.Role = "system"
		}
		messages, size = append(messages, generate.Message{Role: m.Role, Content: string(*m.Content)}), size+len(m.Role)+len(*m.Content)
	}
	return messages, size
}

// CompletionRequest is the body for /v1/completions.
type CompletionRequest struct {
	Generation
	Prompt *Prompt `json:"prompt"`

	Echo   any `json:"echo"`
	BestOf any `json:"best_of"`
	Suffix any `json:"suffix"`
}

// Prompt is a text, unless it has tokens.
type Prompt struct {
	Text   string
	Tokens []int32
}

// UnmarshalJSON also takes a list of one prompt.
func (p *Prompt) UnmarshalJSON(text []byte) error {
	var several []json.RawMessage
	if json.Unmarshal(text, &several) == nil && len(several) == 1 && (several[0][0] == '"' || several[0][0] == '[') {
		text = several[0]
	}
	if json.Unmarshal(text, &p.Text) != nil && json.Unmarshal(text, &p.Tokens) != nil {
		return errors.New(`"prompt" must be one string or one list of tokens: send several prompts as requests of their own`)
	}
	return nil
}

// Check is for Request. It gives "max_tokens" the default that OpenAI has.
func (r *CompletionRequest) Check() error {
	if r.Prompt == nil {
		return errors.New(`"prompt" is missing`)
	}
	r.MaxTokens = cmp.Or(r.MaxTokens, new(16))
	return cmp.Or(r.check(), refuseOthers(map[string]neutral{"echo": {r.Echo, "false"}, "best_of": {r.BestOf, "1"}, "suffix": {r.Suffix, `""`}}))
}
