package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/openai"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/queue"
	"github.com/ortgo/ortgo/generate"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/pipeline"
	"github.com/ortgo/ortgo/tokenizer"
)

// task is what a model does with text.
type task string

const taskEmbed, taskRerank task = "embeddings", "reranking"

// textModel is a model's pipeline. It shares the session, and the queue, with the model's other routes.
type textModel struct {
	// If there is no task, err may say why.
	task     task
	err      error
	embedder *pipeline.Embedder
	reranker *pipeline.Reranker
	// These have sessions of their own.
	generator   *generate.Model
	transcriber *generate.Transcriber
	// batchTokens is the most tokens of requests that run together. It is 0 for a model that mixes rows.
	batchTokens int
}

func (t *textModel) reason() error {
	if t.task != "" {
		return fmt.Errorf("it is for %s", t.task)
	}
	return cmp.Or(t.err, errors.New("it has no tokenizer.json"))
}

func (s *Server) openText(ctx context.Context, m *model, l *loadedModel, log *zap.Logger) (t textModel) {
	if m.source.Text == "" {
		return t
	}
	options := append(slices.Clip(s.config.Text), pipeline.WithSession(l.session), pipeline.WithLogger(log))
	if slices.ContainsFunc(l.session.Outputs(), func(output graph.ValueInfo) bool { return output.Name == "logits" }) {
		t.task = taskRerank
		t.reranker, t.err = pipeline.NewReranker(ctx, m.source.Text, append(options, pipeline.WithLogits())...)
	} else {
		t.task = taskEmbed
		t.embedder, t.err = pipeline.NewEmbedder(ctx, m.source.Text, append(options, s.config.Embedding...)...)
	}
	if t.err != nil {
		log.Warn("the model has a tokenizer, but is served for tensors only", zap.Error(t.err))
		t.task = ""
	}
	return t
}

func (c *call) embed(l *loadedModel, request *openai.EmbeddingsRequest) (reply, error) {
	embedder := l.text.embedder
	options := []pipeline.Option{pipeline.WithTruncation(request.Truncate)}
	if request.PromptName != "" {
		options = append(options, pipeline.WithPromptName(request.PromptName))
	}
	// A number is held as a float and as text.
	const numberBytes = 20
	if err := c.reserver(c.ctx)(int64(len(request.Input)) * int64(embedder.Dimensions()) * numberBytes); err != nil {
		return nil, err
	}
	if err := c.reserveTokens(request.Input, 0, embedder.MaxLength()); err != nil {
		return nil, err
	}
	inputs, err := embedder.Tokenize(c.ctx, request.Input, options...)
	if long, ok := errors.AsType[*pipeline.TooLongError](err); ok {
		return nil, c.tooLong(fmt.Sprintf("input %d has", long.Index), long)
	} else if err != nil {
		return nil, c.explainTimeout(err)
	}
	vectors, tokens, err := runText(c, l, inputs, embedder.EmbedTokens)
	if err != nil {
		return nil, err
	}
	answer, err := request.Answer(c.model.name, vectors, tokens)
	if err != nil {
		return nil, badRequest(err)
	}
	return jsonReply(answer)
}

func (c *call) rerank(l *loadedModel, request *openai.RerankRequest) (_ reply, err error) {
	reranker, documents := l.text.reranker, []string(request.Documents)
	if err := c.reserveTokens(documents, len(*request.Query), reranker.MaxLength()); err != nil {
		return nil, err
	}
	if request.DocumentTokens != nil {
		documents, err = truncateTexts(c.ctx, reranker.Tokenizer(), documents, min(*request.DocumentTokens, reranker.MaxLength()))
		if err != nil {
			return nil, c.explainTimeout(err)
		}
	}
	inputs, err := reranker.Tokenize(c.ctx, *request.Query, documents, pipeline.WithTruncation(request.Truncates()))
	if long, ok := errors.AsType[*pipeline.TooLongError](err); ok {
		return nil, c.tooLong(fmt.Sprintf("the query and document %d together have", long.Index), long)
	} else if err != nil {
		return nil, c.explainTimeout(err)
	}
	logits, tokens, err := runText(c, l, inputs, reranker.ScoreTokens)
	if err != nil {
		return nil, err
	}
	return jsonReply(request.Answer(c.model.name, logits, tokens))
}

// truncateTexts cuts each text after so many tokens.
func truncateTexts(ctx context.Context, t *tokenizer.Tokenizer, texts []string, tokens int) ([]string, error) {
	texts = slices.Clone(texts)
	for i, text := range texts {
		encoding, err := t.Encode(text, tokenizer.WithoutTemplate(), tokenizer.WithMaxLength(tokens))
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if encoding.Truncated() {
			texts[i] = text[:encoding.Offsets[tokens-1][1]]
		}
	}
	return texts, nil
}

// reserveTokens counts what texts may come to, each with a prefix of so many bytes. Few have more tokens than bytes.
func (c *call) reserveTokens(texts []string, prefix, maxLength int) error {
	// One text at a time is tokenized whole, which takes scratch for each of its bytes.
	const tokenBytes, textBytes, scratchBytes = 8, 256, 32
	total, longest := int64(0), 0
	for _, text := range texts {
		total += textBytes + tokenBytes*int64(min(prefix+len(text), maxLength))
		longest = max(longest, prefix+len(text))
	}
	return c.lease.take(total + scratchBytes*int64(longest))
}

func (c *call) tooLong(subject string, long *pipeline.TooLongError) error {
	return refuse(invalid, `%s %d tokens, but model %q reads at most %d: shorten or split the text, or send "truncate": true to have the rest ignored`,
		subject, long.Tokens, c.model.name, long.MaxLength)
}

// runText waits for the model's queue, where a request's texts join those of others.
func runText[T any](c *call, l *loadedModel, inputs []pipeline.Input, run func(context.Context, []pipeline.Input, ...pipeline.Option) ([]T, error)) (answers []T, tokens int, err error) {
	for _, in := range inputs {
		tokens += in.Len()
	}
	list := queue.List[pipeline.Input, T]{Kind: string(l.text.task), Items: inputs, Size: tokens, Capacity: l.text.batchTokens}
	list.Run = func(ctx context.Context, inputs []pipeline.Input) (_ []T, err error) {
		defer catch(&err)
		return run(ctx, inputs)
	}
	answers, err = list.Do(c.ctx, l.queue)
	return answers, tokens, c.explainTimeout(err)
}
