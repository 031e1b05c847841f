package generate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/tokenizer"
)

// folder is all of a model but its networks.
type folder struct {
	files     *hub.Model
	tokenizer *tokenizer.Tokenizer
	config    modelConfig
	// settings are the model's own defaults with the options of Open.
	settings settings
}

// IsDecoder reports whether a model's configuration says that it is a decoder-only language model. It loads nothing
// else, and gives false for what it cannot read. Of the options, only [WithHubOptions] matters.
func IsDecoder(ctx context.Context, name string, options ...Option) bool {
	f, err := findFolder(ctx, name, options)
	if err == nil {
		_, err = f.readConfig(ctx)
	}
	if err != nil || f.config.EncoderDecoder {
		return false
	}
	// An embedding model keeps the name of the architecture that it was trained from.
	if embeds, _ := f.readJSON(ctx, "modules.json"); embeds {
		return false
	}
	return f.config.genAI.Model.Context > 0 || slices.ContainsFunc(f.config.Architectures, func(name string) bool {
		return strings.HasSuffix(name, "ForCausalLM") || strings.HasSuffix(name, "LMHeadModel")
	})
}

func findFolder(ctx context.Context, name string, options []Option) (*folder, error) {
	given, err := defaults().with(atLoad, options)
	if err != nil {
		return nil, err
	}
	files, err := hub.Open(ctx, name, given.hubOptions...)
	return &folder{files: files}, err
}

// openFolder reads the configuration and the tokenizer.
func openFolder(ctx context.Context, name string, options []Option) (*folder, error) {
	f, err := findFolder(ctx, name, options)
	if err != nil {
		return nil, err
	}
	path, err := f.files.File(ctx, "tokenizer.json")
	if err != nil {
		return nil, err
	}
	f.tokenizer, err = tokenizer.Open(path)
	if err != nil {
		return nil, err
	}
	own, err := f.readConfig(ctx)
	if err != nil {
		return nil, err
	}
	f.settings, err = own.with(atLoad, options)
	if err != nil {
		return nil, fmt.Errorf("%s: in its configuration, %w", f.files, err)
	}
	return f, nil
}

// readFile returns nil if the model has no such file.
func (f *folder) readFile(ctx context.Context, name string) ([]byte, error) {
	path, err := f.files.File(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// readJSON leaves the values as they are if the model has no such file.
func (f *folder) readJSON(ctx context.Context, name string, values ...any) (found bool, err error) {
	text, err := f.readFile(ctx, name)
	if text == nil || err != nil {
		return false, err
	}
	for _, value := range values {
		if err := json.Unmarshal(text, value); err != nil {
			return false, fmt.Errorf("%s: %s: %w", f.files, name, err)
		}
	}
	return true, nil
}

// unsupported is errors.ErrUnsupported, with the model's name.
func (f *folder) unsupported(format string, args ...any) error {
	return &kindError{errors.ErrUnsupported, f.files.String() + ": " + fmt.Sprintf(format, args...)}
}
