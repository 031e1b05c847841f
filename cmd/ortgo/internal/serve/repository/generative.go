package repository

import (
	"bytes"
	"context"
	"encoding/json"
	"os"

	"github.com/ortgo/ortgo/hub"
)

// Task is what package generate does with a model.
type Task string

// The tasks.
const (
	Text   Task = "text"
	Speech Task = "speech"
)

// generative returns the source for a model that is run by package generate, if it is one.
func generative(ctx context.Context, m *hub.Model) (Source, bool) {
	var config struct {
		Type           string `json:"model_type"`
		EncoderDecoder bool   `json:"is_encoder_decoder"`
	}
	path, err := m.File(ctx, "config.json")
	if err != nil {
		return Source{}, false
	}
	text, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &config) != nil || !config.EncoderDecoder {
		return Source{}, false
	}
	// An encoder alone, as sentence-t5 has it, keeps the whole model's configuration.
	if _, err := m.Part(ctx, modelFile); m.NamedFile() == modelFile || m.NamedFile() == "" && err == nil {
		return Source{}, false
	}
	source := Source{Name: m.Name(), Version: 1, Path: m.String(), Text: m.String(), Repository: m.Repository(), Generates: Text}
	if config.Type == "whisper" {
		source.Generates = Speech
	}
	return source, true
}
