package generate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/tokenizer"
)

// Piece is a part of a reply. There is one for each token, and then one with the Result.
type Piece struct {
	// Text is whole characters. It is empty while a character, or what may become a stop string, is incomplete.
	Text string
	// Token is the token that was chosen, or -1 in the last piece.
	Token int32
	// Result is nil except in the last piece.
	Result *Result
}

// Result says how a reply ended.
type Result struct {
	Reason Reason
	// PromptTokens counts the whole prompt, and CachedTokens the start of it that an earlier call had read already.
	PromptTokens, CachedTokens int
	// Tokens counts the reply, with the token that ended it.
	Tokens int
}

// Reason is why a reply ended.
type Reason string

// The reasons.
const (
	EndToken    Reason = "end token"
	StopString  Reason = "stop string"
	MaxTokens   Reason = "token limit"
	ContextFull Reason = "full context"
)

// A reply turns tokens into pieces for the caller, and decides when to end.
type reply struct {
	settings
	result    Result
	tokenizer *tokenizer.Tokenizer
	text      *tokenizer.Stream
	// before has the token that the reply's text follows, until that text has begun.
	before []int32
	// held is text that may be the start of a stop string.
	held  string
	yield func(Piece, error) bool // nil once the caller has left
	err   error
}

func (f *folder) newReply(options []Option, yield func(Piece, error) bool) (*reply, error) {
	s, err := f.settings.with(atCall, options)
	if err != nil {
		return nil, err
	}
	return &reply{settings: s, tokenizer: f.tokenizer, text: f.tokenizer.NewStream(), yield: yield}, nil
}

// limit is the most tokens of a reply, or 0.
func (s *settings) limit() int { return cmp.Or(s.maxTokens, s.defaultTokens) }

// add takes the next token, and reports whether another is wanted.
func (r *reply) add(token int32) bool {
	r.result.Tokens++
	piece := Piece{Token: token}
	if slices.Contains(r.endTokens, token) {
		r.result.Reason = EndToken
	} else if _, known := r.tokenizer.Token(token); known { // a network's vocabulary is often padded
		var text string
		text, r.err = r.text.Next(token)
		piece.Text = r.release(r.space(token) + text)
	}
	if r.result.Reason == "" && r.result.Tokens == r.limit() {
		r.result.Reason = MaxTokens
	}
	if r.err == nil && !r.yield(piece, nil) {
		r.yield = nil
	}
	return r.err == nil && r.yield != nil && r.result.Reason == ""
}

// space is what a decoder such as SentencePiece's drops from the first token of a text, though it follows the prompt.
func (r *reply) space(token int32) string {
	if r.before == nil || r.tokenizer.IsSpecial(token) {
		return ""
	}
	decode := func(ids ...int32) string {
		text, _ := r.tokenizer.Decode(ids) // a token that it does not know has no text
		return text
	}
	before := r.before[0]
	r.before = nil
	if decode(before, token) == decode(before)+" "+decode(token) {
		return " "
	}
	return ""
}

// release adds text, and returns what can no longer be part of a stop string.
func (r *reply) release(text string) string {
	text, r.held = r.held+text, ""
	end := len(text)
	for _, stop := range r.stops {
		if at := strings.Index(text, stop); at >= 0 {
			end, r.result.Reason = min(end, at), StopString
		}
	}
	if r.result.Reason == StopString {
		return text[:end]
	}
	for at := range text {
		if slices.ContainsFunc(r.stops, func(stop string) bool { return strings.HasPrefix(stop, text[at:]) }) {
			r.held = text[at:]
			return text[:at]
		}
	}
	return text
}

// finish gives the caller the last piece or the error. A reply that has no reason yet has filled the context.
func (r *reply) finish(err error) {
	if r.yield == nil {
		return
	}
	if err := cmp.Or(r.err, err); err != nil {
		r.yield(Piece{}, err)
		return
	}
	last := Piece{Token: -1, Result: &r.result}
	if r.result.Reason != StopString {
		last.Text = r.release(r.text.Flush())
		last.Text += r.held
	}
	r.result.Reason = cmp.Or(r.result.Reason, ContextFull)
	r.yield(last, nil)
}
