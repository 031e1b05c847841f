package generate

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/tokenizer"
)

// Message is one turn of a conversation.
type Message struct {
	// Role is "system", "user" or "assistant".
	Role    string `json:"role"`
	Content string `json:"content"`
}

var roles = []string{"system", "user", "assistant"}

// Chat writes the assistant's next turn, as [Model.Complete] continues a text. The model's chat template makes the
// prompt. Nothing in a message becomes a control token, whatever it spells.
//
// To go on, call it again with the reply and the next message appended. The model reads only what is new.
func (m *Model) Chat(ctx context.Context, messages []Message, options ...Option) iter.Seq2[Piece, error] {
	return m.stream(ctx, options, func(out *reply) ([]int32, error) { return m.prompt(ctx, messages, &out.settings) })
}

// ChatPrompt returns the tokens that [Model.Chat] would have the model continue.
func (m *Model) ChatPrompt(messages []Message, options ...Option) ([]int32, error) {
	s, err := m.settings.with(atCall, options)
	if err != nil {
		return nil, err
	}
	return m.prompt(context.Background(), messages, &s)
}

func (m *Model) prompt(ctx context.Context, messages []Message, s *settings) ([]int32, error) {
	if len(messages) == 0 {
		return nil, invalid("there are no messages")
	}
	for i, message := range messages {
		if !slices.Contains(roles, message.Role) {
			return nil, invalid("message %d has the role %.40q, but the roles are %q", i, message.Role, roles)
		}
	}
	switch {
	case m.template != nil:
		return m.template.encode(ctx, messages, s.templateFlags)
	case !m.config.EncoderDecoder || !errors.Is(m.templateErr, fs.ErrNotExist):
		return nil, m.templateErr
	}
	// A model such as Flan-T5 takes its instructions as plain text.
	texts := make([]string, len(messages))
	for i, message := range messages {
		texts[i] = message.Content
	}
	encoding, err := m.tokenizer.Encode(strings.Join(texts, "\n\n"), tokenizer.WithPlainText(), tokenizer.WithIDsOnly())
	if err != nil {
		return nil, invalid("the messages: %v", err)
	}
	return encoding.IDs, nil
}
