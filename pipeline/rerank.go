package pipeline

import (
	"cmp"
	"context"
)

// Reranker scores how well documents answer a query, with a cross-encoder.
type Reranker struct {
	textModel
	source   string
	activate func(float32) float32
}

// Ranked is a document's place in the list that was given, and its score.
type Ranked struct {
	Index int
	Score float32
}

// NewReranker loads a model for sequence classification that has one class.
func NewReranker(ctx context.Context, name string, options ...Option) (*Reranker, error) {
	r := new(Reranker)
	if err := r.open(ctx, name, reranking, options, r.prepare); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Reranker) prepare(ctx context.Context) error {
	recipe, err := readRecipe(ctx, r.files)
	if err != nil {
		return err
	}
	if !recipe.assumed && len(recipe.pooling) > 0 || recipe.Prompts[recipe.DefaultPrompt] != "" {
		return unsupported(r.files, "a reranker with pooling or a prompt is not supported: is this an embedding model?")
	}
	r.lowerCase = recipe.lowerCase
	r.activate, err = activation(r.files, cmp.Or(recipe.Activation, r.config.Sentence.Activation, r.config.OldActivation, "torch.nn.Sigmoid"))
	if err != nil {
		return err
	}
	if err := r.loadText(ctx, recipe.maxLength); err != nil {
		return err
	}
	r.source, err = r.logits(2)
	if err != nil {
		return err
	}
	return r.checkClasses(cmp.Or(r.width(r.source), len(r.config.Labels)))
}

func (r *Reranker) checkClasses(count int) error {
	if count > 1 {
		return unsupported(r.files, "reranking needs one score for a pair, but the model has %d classes", count)
	}
	return nil
}

// Rerank returns the documents from the best down. As in sentence-transformers, a score is the sigmoid of
// the logit unless the model's configuration names another activation.
func (r *Reranker) Rerank(ctx context.Context, query string, documents []string, options ...Option) ([]Ranked, error) {
	s, err := r.with(atCall, options)
	if err != nil {
		return nil, err
	}
	inputs, err := r.tokenize(ctx, s, &query, "", documents)
	if err != nil {
		return nil, err
	}
	scores, err := r.ScoreTokens(ctx, inputs, options...)
	if err != nil {
		return nil, err
	}
	return Rank(scores, s.top), nil
}

// Rank returns the top scores with their indices, or all if top is 0. Equal ones keep their order.
func Rank(scores []float32, top int) []Ranked {
	return convert(best(scores, max(top, 0)), func(i int) Ranked { return Ranked{i, scores[i]} })
}

// Tokenize is the first step of Rerank. It pairs the query with each document, and cuts the longer of the two if need be.
func (r *Reranker) Tokenize(ctx context.Context, query string, documents []string, options ...Option) ([]Input, error) {
	s, err := r.with(atCall, options)
	if err != nil {
		return nil, err
	}
	return r.tokenize(ctx, s, &query, "", documents)
}

// ScoreTokens is the second step, before [Rank]. The inputs may come from several calls of this Reranker's Tokenize.
func (r *Reranker) ScoreTokens(ctx context.Context, inputs []Input, options ...Option) ([]float32, error) {
	s, err := r.with(atCall, options)
	if err != nil {
		return nil, err
	}
	scores := make([]float32, len(inputs))
	err = r.runText(ctx, s, inputs, r.source, false, func(i int, logits []float32, classes int) error {
		scores[i] = logits[0]
		if !s.raw {
			scores[i] = r.activate(scores[i])
		}
		return r.checkClasses(classes)
	})
	if err != nil {
		return nil, err
	}
	return scores, nil
}
