package openai

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

const (
	// MaxTexts is OpenAI's limit for one request.
	MaxTexts = 2048
	// MaxTextBytes is far more than any model reads. It bounds the time and memory to find out where to cut a text.
	MaxTextBytes = 1 << 20
)

// Texts is a string, or a list of strings or of objects {"text": string}.
type Texts []string

// UnmarshalJSON stops at the limit, since a list of empty strings takes many times the memory of its JSON.
func (t *Texts) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if text[0] == '[' {
		_, _ = decoder.Token() // the text is valid JSON
	}
	for *t = nil; decoder.More(); {
		if len(*t) == MaxTexts {
			return fmt.Errorf("a request may have at most %d texts", MaxTexts)
		}
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		one, err := textOf(item)
		if err != nil {
			return fmt.Errorf("text %d %w", len(*t), err)
		}
		*t = append(*t, one)
	}
	return nil
}

// Document is a text as an object.
type Document struct {
	Text *string `json:"text"`
}

func textOf(item []byte) (text string, err error) {
	switch first := item[0]; {
	case first == '"':
		err = json.Unmarshal(item, &text)
	case first == '{':
		var document Document
		if json.Unmarshal(item, &document) != nil || document.Text == nil {
			return "", errors.New(`is an object without a string "text"`)
		}
		text = *document.Text
	case first == '[' || '0' <= first && first <= '9':
		return "", errors.New("is given as token ids, which would be those of another model: send strings (in LangChain, set check_embedding_ctx_length=False)")
	default:
		return "", errors.New("is not a string")
	}
	if len(text) > MaxTextBytes {
		return "", fmt.Errorf("has %d bytes, but this server takes at most %d: split it", len(text), MaxTextBytes)
	}
	return text, err
}
