package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/openai"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/queue"
	"github.com/ortgo/ortgo/generate"
)

// bytesPerPromptByte stands for the copies that a chat template makes of a text, and for the tokenizer's scratch.
const bytesPerPromptByte = 64

type pieces = iter.Seq2[generate.Piece, error]

func (c *call) chat(l *loadedModel, request *openai.ChatRequest) (reply, error) {
	messages, size := request.Conversation()
	if err := c.lease.take(bytesPerPromptByte * int64(size)); err != nil {
		return nil, err
	}
	options := append(request.Options(), generate.WithTemplateFlags(request.TemplateFlags))
	return c.generate(l, &request.Generation, true, func(ctx context.Context) pieces { return l.text.generator.Chat(ctx, messages, options...) })
}

func (c *call) complete(l *loadedModel, request *openai.CompletionRequest) (reply, error) {
	prompt := request.Prompt
	if err := c.lease.take(bytesPerPromptByte * int64(len(prompt.Text)+len(prompt.Tokens))); err != nil {
		return nil, err
	}
	return c.generate(l, &request.Generation, false, func(ctx context.Context) pieces {
		if prompt.Tokens != nil {
			return l.text.generator.CompleteTokens(ctx, prompt.Tokens, request.Options()...)
		}
		return l.text.generator.Complete(ctx, prompt.Text, request.Options()...)
	})
}

// generate answers as a whole or in chunks. A long reply is no fault, so the timeout starts again with each token.
func (c *call) generate(l *loadedModel, request *openai.Generation, chat bool, start func(context.Context) pieces) (reply, error) {
	defer l.generating.Add(-1)
	if l.generating.Add(1) > int64(c.config.Sequences)+int64(c.config.MaxQueue) {
		return nil, queue.ErrFull
	}
	ctx, cancel := context.WithCancelCause(c.request.Context())
	defer cancel(nil)
	timer := time.AfterFunc(c.config.Timeout, func() {
		cancel(fmt.Errorf("no token came for %v: %w", c.config.Timeout, context.DeadlineExceeded))
	})
	defer timer.Stop()

	answer, controller := openai.NewCompletion(c.model.name, chat, request.Stream), http.NewResponseController(c.response)
	var text strings.Builder
	var result *generate.Result
	for piece, err := range start(ctx) {
		timer.Reset(c.config.Timeout)
		_ = controller.SetWriteDeadline(time.Now().Add(2 * c.config.Timeout)) // if the client has gone, a write says so
		result = piece.Result
		switch {
		case errors.Is(err, context.Canceled):
			err = context.Cause(ctx)
		case errors.Is(err, errors.ErrUnsupported):
			err = badRequest(err)
		case err != nil:
		case !request.Stream:
			text.WriteString(piece.Text)
		case piece.Text != "" || result != nil || !c.streaming:
			err = c.sendEvent(answer.WithText(piece.Text, !c.streaming, result))
		}
		if err != nil && c.streaming {
			how := outcomeOf(err)
			_ = c.sendEvent(openai.Failure(how.http, how.label, messageOf(err))) // there is no other way left to tell
		}
		if err != nil {
			return nil, err
		}
	}
	if !request.Stream {
		return jsonReply(answer.WithText(text.String(), true, result).WithUsage(result))
	}
	return func(http.ResponseWriter) {
		if request.StreamOptions != nil && request.StreamOptions.IncludeUsage {
			_ = c.sendEvent(answer.WithUsage(result))
		}
		_ = c.sendData([]byte("[DONE]"))
	}, nil
}

// sendEvent sends a server-sent event. The status goes out with the first, so that a refusal before it has its own.
func (c *call) sendEvent(event any) error {
	data, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return c.sendData(data)
}

func (c *call) sendData(data []byte) error {
	if !c.streaming {
		c.streaming = true
		c.response.Header().Set("Content-Type", "text/event-stream")
		c.response.Header().Set("Cache-Control", "no-cache")
	}
	_, err := fmt.Fprintf(c.response, "data: %s\n\n", data)
	if errors.Join(err, http.NewResponseController(c.response).Flush()) != nil {
		return refuse(cancelled, "the client has stopped reading")
	}
	return nil
}
