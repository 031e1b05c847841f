// Package tokenizer turns text into a model's token ids and back, from a Hugging Face tokenizer.json.
//
//	tok, err := tokenizer.Open("tokenizer.json")
//	enc, err := tok.Encode("Hello, world") // enc.IDs, enc.Offsets
//	text, err := tok.Decode(enc.IDs)
//
// It gives the ids, offsets and text that Hugging Face's tokenizers library does. See docs/reference/tokenizer.md.
package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/decode"
	"github.com/ortgo/ortgo/tokenizer/internal/model"
	"github.com/ortgo/ortgo/tokenizer/internal/normalize"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
	"github.com/ortgo/ortgo/tokenizer/internal/split"
)

// Tokenizer encodes and decodes text. Many goroutines may use one at once.
type Tokenizer struct {
	added        addedTokens
	normalizer   normalize.Normalizer
	preTokenizer *split.PreTokenizer
	model        model.Model
	vocabulary   *model.Vocabulary
	unigram      bool
	needsSpans   bool // even for ids alone
	processor    processor
	decoder      decode.Decoder

	maxLength int
	padID     *int32
	workers   sync.Pool
}

// file is a tokenizer.json.
type file struct {
	Version       string          `json:"version"`
	AddedTokens   []addedToken    `json:"added_tokens"`
	Normalizer    *spec.Component `json:"normalizer"`
	PreTokenizer  *spec.Component `json:"pre_tokenizer"`
	Model         *spec.Model     `json:"model"`
	PostProcessor *spec.Component `json:"post_processor"`
	Decoder       *spec.Component `json:"decoder"`
	Truncation    struct {
		MaxLength int `json:"max_length"`
	} `json:"truncation"`
	Padding struct {
		PadID *int32 `json:"pad_id"`
	} `json:"padding"`
}

// Open reads a tokenizer.json, or the one in a folder.
func Open(path string) (*Tokenizer, error) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		path = filepath.Join(path, "tokenizer.json")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Parse reads the contents of a tokenizer.json, and does not keep data. For a file with a part that this
// package lacks, the error names it and is [errors.ErrUnsupported].
func Parse(data []byte) (*Tokenizer, error) {
	f, err := parseFile(data)
	if err != nil {
		return nil, err
	}
	t := &Tokenizer{maxLength: f.Truncation.MaxLength, padID: f.Padding.PadID, unigram: model.Kind(f.Model) == "Unigram"}
	t.workers.New = func() any { return newWorker(t) }
	t.normalizer, err = normalize.New(f.Normalizer)
	if err != nil {
		return nil, err
	}
	t.preTokenizer, err = split.New(f.PreTokenizer)
	if err != nil {
		return nil, err
	}
	t.needsSpans = t.preTokenizer.NeedsSpans(f.Normalizer != nil)
	t.processor, err = newProcessor(f.PostProcessor)
	if err != nil {
		return nil, err
	}
	t.decoder, err = decode.New(f.Decoder)
	if err != nil {
		return nil, err
	}
	t.model, t.vocabulary, err = model.New(f.Model)
	if err != nil {
		return nil, fmt.Errorf("model %q: %w", model.Kind(f.Model), err)
	}
	t.added, err = newAddedTokens(f.AddedTokens, t.vocabulary, t.normalizer)
	if err != nil {
		return nil, err
	}
	for _, item := range slices.Concat(t.processor.single, t.processor.pair) {
		if _, found := t.Token(item.id); !found && item.sequence == noSequence {
			return nil, fmt.Errorf("the post-processor adds the id %d, which is not in the vocabulary", item.id)
		}
	}
	return t, nil
}

func parseFile(data []byte) (*file, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errors.New("this is a Git LFS pointer, not the tokenizer: run `git lfs pull`")
	}
	if !utf8.Valid(data) {
		return nil, errors.New("not a tokenizer.json: it is not text in UTF-8")
	}
	var f file
	err := json.Unmarshal(data, &f)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("not a tokenizer.json: line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("not a tokenizer.json: %w", err)
	case f.Model == nil:
		return nil, errors.New(`not a tokenizer.json: it has no "model"`)
	case f.Version != "" && f.Version != "1.0":
		return nil, spec.Unsupported("version %q of tokenizer.json", f.Version)
	}
	return &f, nil
}

// ID gives the id of a token, spelled as in the vocabulary.
func (t *Tokenizer) ID(token string) (int32, bool) {
	id, found := t.added.ids[token]
	if !found {
		id = t.vocabulary.Get(token)
	}
	return id, id != model.None
}

// Token gives the token that has an id, spelled as in the vocabulary. [Tokenizer.Decode] gives its text.
func (t *Tokenizer) Token(id int32) (string, bool) {
	if added := t.added.byID[id]; added != nil {
		return added.Content, true
	}
	return t.vocabulary.Token(id)
}

// IsSpecial tells whether an id is that of a special token, such as [SEP] or <|endoftext|>.
func (t *Tokenizer) IsSpecial(id int32) bool {
	return id >= 0 && int(id) < len(t.added.special) && t.added.special[id]
}

// AddedTokens returns the ids of the tokens that are found in a text before the model sees it, special or not, in order.
func (t *Tokenizer) AddedTokens() []int32 { return slices.Sorted(maps.Keys(t.added.byID)) }

// Size is the largest id plus one.
func (t *Tokenizer) Size() int { return len(t.added.special) }

// MaxLength is the length to which the file says to truncate, or 0. Only [WithMaxLength] truncates.
func (t *Tokenizer) MaxLength() int { return t.maxLength }

// PadID is the id with which the file says to pad, if it does. Encode never pads.
func (t *Tokenizer) PadID() (int32, bool) {
	if t.padID == nil {
		return 0, false
	}
	return *t.padID, true
}

// TemplateLength is the number of tokens that the post-processor adds to one text, or to a pair.
func (t *Tokenizer) TemplateLength(pair bool) int { return t.processor.template(pair).added() }
