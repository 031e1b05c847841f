// Package openai has the JSON of OpenAI's API, and that of reranking as Cohere and Jina have it.
package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Request is the body of a POST.
type Request interface {
	// ModelName is "" if the request names none.
	ModelName() string
	// Check returns what is wrong with the fields' values.
	Check() error
}

// Common has the fields that any request may have.
type Common struct {
	Model string `json:"model"`
	// User is a label for the client's own records.
	User string `json:"user"`
}

// ModelName returns the model's name.
func (c *Common) ModelName() string { return c.Model }

// Decode refuses a field that it does not know, since its sender would think that it had an effect.
func Decode(body []byte, request Request) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(request)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		return fmt.Errorf("%q cannot be a JSON %.40s", strings.NewReplacer("Generation.", "", "Common.", "").Replace(mistyped.Field), mistyped.Value)
	} else if malformed, ok2 := errors.AsType[*json.SyntaxError](err); ok2 {
		return fmt.Errorf("the body is not JSON: at byte %d, %w", malformed.Offset, err)
	} else if ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the body must be a whole JSON object")
	} else if err != nil {
		return fmt.Errorf("%.300s", strings.Replace(err.Error(), "json: unknown field", "this server does not support the field", 1))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("the body goes on after its JSON object")
	}
	return request.Check()
}

// Usage counts tokens.
type Usage struct {
	Prompt int `json:"prompt_tokens"`
	Total  int `json:"total_tokens"`
}

// Model describes a model. Created is when the server started, in Unix seconds.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	Owner   string `json:"owned_by"`
}

// List is the answer that holds models or embeddings.
type List[T any] struct {
	Object string `json:"object"`
	Data   []T    `json:"data"`
	Model  string `json:"model,omitempty"`
	Usage  Usage  `json:"usage,omitzero"`
}

// Failure returns the body for an error.
func Failure(status int, code, message string) any {
	kind := "invalid_request_error"
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		kind = "server_error"
	}
	return map[string]any{"error": map[string]any{"message": message, "type": kind, "param": nil, "code": code}}
}
