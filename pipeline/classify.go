package pipeline

import "context"

// TextClassifier gives a text's classes, such as its sentiment.
type TextClassifier struct {
	textModel
	source string
}

// NewTextClassifier loads a model for sequence classification.
func NewTextClassifier(ctx context.Context, name string, options ...Option) (*TextClassifier, error) {
	c := new(TextClassifier)
	if err := c.open(ctx, name, textClassification, options, c.prepare); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *TextClassifier) prepare(ctx context.Context) (err error) {
	if err := c.loadText(ctx, 0); err != nil {
		return err
	}
	c.source, err = c.logits(2)
	return err
}

// Classify returns each text's classes, the best first. The scores are a softmax, or sigmoids if the model has
// one class or may give several, or as they are if it does regression.
func (c *TextClassifier) Classify(ctx context.Context, texts []string, options ...Option) ([][]Class, error) {
	return answerEach(ctx, &c.textModel, texts, options, c.source, false, func(s settings, _ string, _ Input, logits []float32) []Class {
		return c.config.classes(logits, s)
	})
}

// answerEach tokenizes and runs the texts, and makes an answer of each one's output.
func answerEach[T any](ctx context.Context, m *textModel, texts []string, options []Option, output string, perToken bool,
	answer func(s settings, text string, in Input, logits []float32) T,
) ([]T, error) {
	s, err := m.with(atCall, options)
	if err != nil {
		return nil, err
	}
	inputs, err := m.tokenize(ctx, s, nil, "", texts)
	if err != nil {
		return nil, err
	}
	answers := make([]T, len(texts))
	err = m.runText(ctx, s, inputs, output, perToken, func(i int, logits []float32, _ int) error {
		answers[i] = answer(s, texts[i], inputs[i], logits)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}
