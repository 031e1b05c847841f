package tokenizer

import (
	"errors"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/aligned"
	"github.com/ortgo/ortgo/tokenizer/internal/model"
	"github.com/ortgo/ortgo/tokenizer/internal/normalize"
	"github.com/ortgo/ortgo/tokenizer/internal/split"
)

// token is a token of one text, before truncation and the template.
type token struct {
	id, word int32
	span     aligned.Span
	spaces   spaces // only for a post-processor that trims offsets
}

// spaces counts the characters at either end of a token that are spaces, or stand for one.
type spaces struct{ leading, trailing int32 }

// worker takes one text through the stages, and keeps their memory for the next:
//
//	added tokens → normalizer → normalized added tokens → pre-tokenizer → model
type worker struct {
	t *Tokenizer
	settings
	tokens []token
	words  int32
	err    error

	original    aligned.Text
	repair      aligned.Editor
	normalizing normalize.Scratch
	model       model.Scratch
	preTokenize split.Sink
}

func newWorker(t *Tokenizer) *worker {
	w := &worker{t: t}
	w.connect()
	return w
}

func (w *worker) connect() {
	last := w.word
	if w.t.preTokenizer.ByteLevel {
		spelled := split.SpellBytes(w.word, w.fail)
		last = spelled
		if bpe, ok := w.t.model.(*model.BPE); ok {
			last = func(p aligned.Piece) {
				if bpe.EncodeBytes(p.String(), &w.model) {
					w.collect(p)
				} else {
					spelled(p)
				}
			}
		}
	}
	w.preTokenize = w.t.preTokenizer.Chain(last, w.fail)
}

// maxKept is the length of the longest text whose scratch memory is kept for later ones.
const maxKept = 4 << 20

// release gives the worker back after texts of some length.
func (w *worker) release(length int) {
	if length > maxKept {
		w.model.Shrink()
		*w = worker{t: w.t, model: w.model}
		w.connect()
	}
	w.original, w.accept = aligned.Text{}, nil
	w.t.workers.Put(w)
}

func (w *worker) start(options []Option) *settings {
	w.settings, w.tokens, w.err, w.model.Banned = settings{}, w.tokens[:0], nil, nil
	for _, option := range options {
		option(&w.settings)
	}
	if w.plain || w.accept != nil {
		w.model.Banned = w.t.added.special
	}
	return &w.settings
}

func (w *worker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// encode appends the tokens of a text.
func (w *worker) encode(text string) {
	w.words = 0
	tracked := !w.idsOnly || w.t.needsSpans || w.accept != nil
	p := w.original.Original(text, tracked)
	if !utf8.ValidString(text) {
		p = w.repair.Repair(text, tracked)
	}
	w.t.added.raw.split(p, w, w.normalize)
}

func (w *worker) normalize(p aligned.Piece) {
	if w.err != nil {
		return
	}
	p, err := w.t.normalizer.Apply(p, &w.normalizing)
	if err != nil {
		w.fail(err)
		return
	}
	w.t.added.normalized.split(p, w, w.preTokenize)
}

func (w *worker) word(p aligned.Piece) {
	if p.Len() > math.MaxInt32-1 {
		w.fail(errors.New("the normalizer has made a word of more than 2 GiB"))
		return
	}
	err := w.t.model.Encode(p.String(), &w.model)
	if err != nil {
		w.fail(err)
	}
	w.collect(p)
}

// collect takes the model's tokens for a word.
func (w *worker) collect(p aligned.Piece) {
	for _, m := range w.model.Tokens {
		t := token{id: m.ID, word: w.words}
		if !w.idsOnly {
			t.span = p.Span(int(m.Start), int(m.End))
			if w.t.processor.trims != nil {
				spelling, _ := w.t.vocabulary.Token(m.ID)
				if w.t.unigram && m.ID == w.t.vocabulary.Unknown {
					spelling = p.String()[m.Start:m.End]
				}
				t.spaces = spacesOf(spelling)
			}
		}
		w.tokens = append(w.tokens, t)
	}
	w.model.Tokens = w.model.Tokens[:0]
	w.words++
}

func (w *worker) addedToken(id int32, p aligned.Piece) {
	t := token{id: id, word: w.words}
	if !w.idsOnly {
		t.span = p.Span(0, p.Len())
		if w.t.processor.trims != nil {
			t.spaces = spacesOf(p.String())
		}
	}
	w.tokens = append(w.tokens, t)
	w.words++
}

func spacesOf(spelling string) (count spaces) {
	isSpace := func(r rune) bool { return r == 'Ġ' || unicode.IsSpace(r) }
	for _, r := range spelling {
		if !isSpace(r) {
			break
		}
		count.leading++
	}
	for {
		r, size := utf8.DecodeLastRuneInString(spelling)
		if !isSpace(r) {
			return count
		}
		count.trailing++
		spelling = spelling[:len(spelling)-size]
	}
}
