// Package generate writes text with a language model.
//
//	m, err := generate.Open(ctx, folder)
//	defer m.Close()
//	for piece, err := range m.Chat(ctx, []generate.Message{{Role: "user", Content: "Why is the sea salty?"}}) {
//		fmt.Print(piece.Text)
//	}
//
// A model is named as for package [hub]. Its own files give the chat template, the tokens that end a reply and the
// defaults for sampling. A Model is safe from many goroutines, whose sequences share each pass over the weights.
package generate

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tokenizer"
)

// Model is a language model with its tokenizer.
type Model struct {
	*folder
	engine engine
	// template is nil if templateErr says why there is none. A model without one still completes texts.
	template    *chatTemplate
	templateErr error
}

// An engine runs one kind of network, for many goroutines at once.
type engine interface {
	// generate gives out's tokens to out.add, on the caller's goroutine, until that returns false.
	generate(ctx context.Context, prompt []int32, out *reply) error
	close() error
}

// Open loads a model. Options that are for a call become the defaults of every call.
func Open(ctx context.Context, name string, options ...Option) (*Model, error) {
	f, err := openFolder(ctx, name, options)
	if err != nil {
		return nil, err
	}
	m := &Model{folder: f}
	names, err := f.readTokenizerConfig(ctx)
	if err != nil {
		return nil, err
	}
	m.template, m.templateErr = f.newChatTemplate(names)
	if m.templateErr != nil && f.settings.template != "" {
		return nil, m.templateErr
	}
	if f.config.EncoderDecoder {
		m.engine, err = openTextToText(ctx, f)
	} else {
		m.engine, err = openDecoder(ctx, f, names)
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

// Close lets go of the model. Calls under way, and later ones, fail with session.ErrClosed.
func (m *Model) Close() error { return m.engine.close() }

// Tokenizer returns the model's tokenizer.
func (m *Model) Tokenizer() *tokenizer.Tokenizer { return m.tokenizer }

// Complete continues a text, in which the names of special tokens stand for those tokens. The pieces come as they
// are made, and the last has the [Result]. After an error there are no more. Leaving the loop stops the work.
func (m *Model) Complete(ctx context.Context, prompt string, options ...Option) iter.Seq2[Piece, error] {
	return m.stream(ctx, options, func(out *reply) ([]int32, error) {
		encoding, err := m.tokenizer.Encode(prompt, tokenizer.WithIDsOnly())
		if err != nil {
			return nil, invalid("the prompt: %v", err)
		}
		return m.continued(out, encoding.IDs), nil
	})
}

// CompleteTokens is [Model.Complete] for a prompt that is tokens already.
func (m *Model) CompleteTokens(ctx context.Context, prompt []int32, options ...Option) iter.Seq2[Piece, error] {
	return m.stream(ctx, options, func(out *reply) ([]int32, error) {
		size := max(m.tokenizer.Size(), m.config.Vocabulary, m.config.genAI.Model.Vocabulary)
		if at := slices.IndexFunc(prompt, func(id int32) bool { return id < 0 || int(id) >= size }); at >= 0 {
			return nil, invalid("token %d of the prompt is %d, but the vocabulary has %d", at, prompt[at], size)
		}
		return m.continued(out, prompt), nil
	})
}

// continued tells a reply that its text goes on from the prompt's, and returns that.
func (m *Model) continued(out *reply, prompt []int32) []int32 {
	if !m.config.EncoderDecoder && len(prompt) > 0 {
		out.before = []int32{prompt[len(prompt)-1]}
	}
	return prompt
}

func (m *Model) stream(ctx context.Context, options []Option, encode func(*reply) ([]int32, error)) iter.Seq2[Piece, error] {
	return func(yield func(Piece, error) bool) {
		out, err := m.newReply(options, yield)
		if err != nil {
			yield(Piece{}, err)
			return
		}
		prompt, err := encode(out)
		if err == nil && len(prompt) == 0 {
			err = invalid("the prompt has no tokens")
		}
		if err == nil {
			out.result.PromptTokens = len(prompt)
			err = m.engine.generate(ctx, prompt, out)
		}
		out.finish(err)
	}
}

// Collect joins the pieces of a reply. After an error it returns the text so far.
func Collect(pieces iter.Seq2[Piece, error]) (string, Result, error) {
	var text strings.Builder
	var result Result
	for piece, err := range pieces {
		if err != nil {
			return text.String(), result, err
		}
		text.WriteString(piece.Text)
		if piece.Result != nil {
			result = *piece.Result
		}
	}
	return text.String(), result, nil
}

// kindError is an error of a kind, for errors.Is, in words of its own.
type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return e.message }

func (e *kindError) Unwrap() error { return e.kind }

// invalid is the error for a caller's mistake, which is session.ErrInvalidInput.
func invalid(format string, args ...any) error {
	return &kindError{session.ErrInvalidInput, fmt.Sprintf(format, args...)}
}

// ContextError says that a prompt, with the reply that was asked for, is longer than the model's context.
// It is session.ErrInvalidInput.
type ContextError struct {
	// Prompt, Reply and Context count tokens. Reply is 0 if no number was asked for.
	Prompt, Reply, Context int
}

func (e *ContextError) Error() string {
	if e.Reply > 0 && e.Prompt < e.Context {
		return fmt.Sprintf("the prompt has %d tokens and the reply may have %d, but the model's context holds %d", e.Prompt, e.Reply, e.Context)
	}
	return fmt.Sprintf("the prompt has %d tokens, which leaves no room for a reply in the model's context of %d", e.Prompt, e.Context)
}

func (*ContextError) Unwrap() error { return session.ErrInvalidInput }
