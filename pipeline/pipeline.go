// Package pipeline goes from texts and images to answers, as sentence-transformers and transformers do.
//
//	e, err := pipeline.NewEmbedder(ctx, "hf:Xenova/all-MiniLM-L6-v2")
//	defer e.Close()
//	vectors, err := e.Embed(ctx, texts)
//
// A model is named as for package [hub], and its own configuration files say how to prepare its inputs and read its
// outputs. What they ask for and this package cannot do is refused at load, with an error that is errors.ErrUnsupported.
//
// Pass all the texts in one call. They are sorted by length and run in batches of a bounded number of tokens, and
// the answers come back in the order given. Every pipeline is safe from many goroutines.
package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/session"
)

// model is what every pipeline has.
type model struct {
	settings
	files  *hub.Model
	config modelConfig
}

// modelConfig is the part of config.json that matters outside the network.
type modelConfig struct {
	Origin       string         `json:"_name_or_path"`
	Type         string         `json:"model_type"`
	Problem      string         `json:"problem_type"`
	Labels       map[int]string `json:"id2label"`
	PadID        *int32         `json:"pad_token_id"`
	Positions    int            `json:"max_position_embeddings"`
	Hidden       int            `json:"hidden_size"`
	GPTPositions int            `json:"n_positions"`

	// A reranker's activation has been in both places.
	OldActivation string `json:"sbert_ce_default_activation_function"`
	Sentence      struct {
		Activation string `json:"activation_fn"`
	} `json:"sentence_transformers"`
}

// open finds a model's files and has prepare do the rest. It leaves no session behind if that fails.
func (m *model) open(ctx context.Context, name string, t task, options []Option, prepare func(context.Context) error) (err error) {
	m.settings, err = defaults(t).with(atLoad, options)
	if err != nil {
		return err
	}
	m.files, err = hub.Open(ctx, name, m.hubOptions...)
	if err != nil {
		return err
	}
	if _, err := readJSON(ctx, m.files, "config.json", &m.config); err != nil {
		return err
	}
	if err := prepare(ctx); err != nil {
		return errors.Join(err, m.Close())
	}
	return nil
}

// load makes the session, unless the caller has supplied one.
func (m *model) load(path string) (err error) {
	if m.session == nil {
		m.session, err = session.Open(path, m.sessionOptions...)
		m.ownsSession = true
	}
	return err
}

// onnxFile fetches the network, unless the caller has loaded it.
func (m *model) onnxFile(ctx context.Context) (string, error) {
	if m.session != nil {
		return "", nil
	}
	return m.files.ONNX(ctx)
}

// Close lets go of the model, unless it came from [WithSession]. Later calls fail with session.ErrClosed.
func (m *model) Close() error {
	if m.ownsSession {
		return m.session.Close()
	}
	return nil
}

// unsupportedError is errors.ErrUnsupported in other words.
type unsupportedError struct{ message string }

func (e *unsupportedError) Error() string { return e.message }

func (*unsupportedError) Unwrap() error { return errors.ErrUnsupported }

func unsupported(files *hub.Model, format string, args ...any) error {
	return &unsupportedError{files.String() + ": " + fmt.Sprintf(format, args...)}
}

// readJSON leaves the value as it is if the model has no such file.
func readJSON(ctx context.Context, files *hub.Model, name string, value any) (found bool, err error) {
	path, err := files.File(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return false, err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), value); err != nil {
		return false, fmt.Errorf("%s: %w", path, err)
	}
	return true, nil
}

// requireJSON is readJSON for a file that must be there.
func requireJSON(ctx context.Context, files *hub.Model, name string, value any) error {
	if _, err := files.File(ctx, name); err != nil {
		return err
	}
	_, err := readJSON(ctx, files, name, value)
	return err
}
