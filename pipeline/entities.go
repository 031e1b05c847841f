package pipeline

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Aggregation says how the tokens of a word decide its label.
type Aggregation int

// The aggregations are transformers' "first", "average", "max" and "simple". With EachToken, an entity may end inside a word.
const (
	FirstToken Aggregation = iota
	MeanOfTokens
	SurestToken
	EachToken
)

// Entity is a name in a text. Text is text[Start:End], so those are in bytes.
type Entity struct {
	// Label has no B- or I-.
	Label, Text string
	Start, End  int
	// Score is the mean of its words' probabilities.
	Score float32
}

// EntityRecognizer finds names of people, places and whatever else its model has labels for.
type EntityRecognizer struct {
	textModel
	source string
}

// NewEntityRecognizer loads a model for token classification, with labels in the IO, BIO, BIOES or BILOU scheme.
func NewEntityRecognizer(ctx context.Context, name string, options ...Option) (*EntityRecognizer, error) {
	r := new(EntityRecognizer)
	if err := r.open(ctx, name, entityRecognition, options, r.prepare); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *EntityRecognizer) prepare(ctx context.Context) (err error) {
	if len(r.config.Labels) == 0 {
		return unsupported(r.files, "entities need id2label in config.json")
	}
	if err := r.loadText(ctx, 0); err != nil {
		return err
	}
	r.source, err = r.logits(3)
	return err
}

// Recognize returns each text's entities, in the order in which they stand.
func (r *EntityRecognizer) Recognize(ctx context.Context, texts []string, options ...Option) ([][]Entity, error) {
	return answerEach(ctx, &r.textModel, texts, options, r.source, true, func(s settings, text string, in Input, logits []float32) []Entity {
		return r.group(text, r.words(text, in, logits, s.aggregation), s.aggregation)
	})
}

// word is a run of tokens that get one label.
type word struct {
	start, end int
	// tokens has the probabilities of the labels for each.
	tokens [][]float32
}

func (r *EntityRecognizer) words(text string, in Input, logits []float32, a Aggregation) (words []word) {
	e, width := in.encoding, len(logits)/in.Len()
	for i, span := range e.Offsets {
		if e.Special[i] {
			continue
		}
		scores := logits[i*width:][:width]
		softmax(scores)
		if len(words) > 0 {
			last := &words[len(words)-1]
			token, _ := r.tokenizer.Token(e.IDs[i])
			// Tokens that overlap are bytes of one character, which no span may split.
			if span[0] < last.end || a != EachToken && e.Words[i] == e.Words[i-1] && (strings.HasPrefix(token, "##") || joins(text[last.start:last.end], text[span[0]:span[1]])) {
				last.end, last.tokens = max(last.end, span[1]), append(last.tokens, scores)
				continue
			}
		}
		words = append(words, word{span[0], span[1], [][]float32{scores}})
	}
	return words
}

// joins says whether a token goes on with a word. SentencePiece splits only at spaces, which
// would make one word of "Paris," and of a whole sentence in Chinese.
func joins(before, token string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(token)
	inWord := func(r rune) bool {
		return unicode.In(r, unicode.L, unicode.N, unicode.M) && !unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
	}
	return strings.TrimSpace(before) == "" || unicode.IsMark(first) || inWord(last) && inWord(first)
}

// scores returns the probabilities of the word's labels.
func (w word) scores(a Aggregation) []float32 {
	switch a {
	case MeanOfTokens:
		mean := make([]float32, len(w.tokens[0]))
		addTokens(mean, slices.Concat(w.tokens...), 1/float64(len(w.tokens)), 0)
		return mean
	case SurestToken:
		return w.tokens[argmax(convert(w.tokens, slices.Max))]
	}
	return w.tokens[0]
}

// group joins words into entities.
func (r *EntityRecognizer) group(text string, words []word, a Aggregation) (entities []Entity) {
	const outside = "O"
	open := 0 // the words of the last entity, if the next may join it
	for _, w := range words {
		scores := w.scores(a)
		label := argmax(scores)
		kind, begins, ends := splitLabel(r.config.class(label, 0).Label)
		switch {
		case kind == outside:
			open = 0
			continue
		case open == 0 || begins || entities[len(entities)-1].Label != kind:
			entities, open = append(entities, Entity{Label: kind, Start: w.start}), 0
		}
		e := &entities[len(entities)-1]
		open++
		e.End, e.Score = w.end, e.Score+(scores[label]-e.Score)/float32(open)
		if ends {
			open = 0
		}
	}
	// Some tokenizers count the space before a word as part of it.
	for i := range entities {
		e := &entities[i]
		e.Start = e.End - len(strings.TrimLeftFunc(text[e.Start:e.End], unicode.IsSpace))
		e.Text = strings.TrimRightFunc(text[e.Start:e.End], unicode.IsSpace)
		e.End = e.Start + len(e.Text)
	}
	return slices.DeleteFunc(entities, func(e Entity) bool { return e.Text == "" })
}

func splitLabel(label string) (kind string, begins, ends bool) {
	place, kind, found := strings.Cut(label, "-")
	if !found || len(place) != 1 || !strings.Contains("BIESLU", place) {
		return label, false, false
	}
	return kind, strings.Contains("BSU", place), strings.Contains("ESLU", place)
}
