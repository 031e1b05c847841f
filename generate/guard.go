package generate

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer"
)

// A guard keeps the text of messages from becoming control tokens.
//
// A template may cut, join and replace parts of a message, so looking for tokens in the messages would miss some.
// Instead, each character with which a control token starts goes through the template in disguise. Afterwards it
// is put back, and no control token is accepted at its place.
type guard struct {
	tokenizer *tokenizer.Tokenizer
	// control has the special tokens, and the other added ones that the template writes as tags.
	control map[int32]string
	starts  []rune
	// tags are those others. The model writes some of them, such as </think>, and the template looks for them in its turns.
	tags []string
}

func newGuard(t *tokenizer.Tokenizer, template string) *guard {
	g := &guard{tokenizer: t, control: map[int32]string{}}
	for _, id := range t.AddedTokens() {
		text, _ := t.Token(id)
		text = strings.TrimSpace(strings.TrimPrefix(text, "▁"))
		start, _ := utf8.DecodeRuneInString(text)
		isTag := (start == '<' || start == '[') && strings.Contains(template, text)
		if text == "" || !isTag && !t.IsSpecial(id) {
			continue
		}
		g.control[id] = text
		if !slices.Contains(g.starts, start) {
			g.starts = append(g.starts, start)
		}
		if !t.IsSpecial(id) {
			g.tags = append(g.tags, text)
		}
	}
	return g
}

// A disguise has a character of private use for each of a guard's starts, which one conversation does not contain.
type disguise struct {
	*guard
	masks []rune
}

func (g *guard) disguise(messages []Message) (disguise, error) {
	const firstPrivate, lastPrivate = 0xF0000, 0x10FFFD
	used := map[rune]bool{}
	for _, message := range messages {
		for _, r := range message.Content {
			if r >= firstPrivate {
				used[r] = true
			}
		}
	}
	d := disguise{guard: g}
	for r := rune(firstPrivate); len(d.masks) < len(g.starts); r++ {
		if r > lastPrivate {
			return d, invalid("the messages use nearly every character of private use")
		} else if !used[r] {
			d.masks = append(d.masks, r)
		}
	}
	return d, nil
}

// hide also replaces each byte that is not UTF-8, as the tokenizer would.
func (d disguise) hide(message Message) string {
	var hidden strings.Builder
	for at, r := range message.Content {
		startsTag := func(tag string) bool { return strings.HasPrefix(message.Content[at:], tag) }
		if i := slices.Index(d.starts, r); i >= 0 && (message.Role != "assistant" || !slices.ContainsFunc(d.tags, startsTag)) {
			r = d.masks[i]
		}
		hidden.WriteRune(r)
	}
	return hidden.String()
}

// encode takes the disguise off a template's output, and tokenizes that.
func (d disguise) encode(rendered string) ([]int32, error) {
	var restored strings.Builder
	var places []int
	for _, r := range rendered {
		if i := slices.Index(d.masks, r); i >= 0 {
			r, places = d.starts[i], append(places, restored.Len())
		}
		restored.WriteRune(r)
	}
	text := restored.String()
	accept := func(id int32, start, end int) bool {
		spelling, isControl := d.control[id]
		next, _ := slices.BinarySearch(places, start)
		// The normalizer may make a token of other characters, such as full-width ones, which have no disguise.
		return !isControl || (next == len(places) || places[next] >= end) && strings.Contains(text[start:end], spelling)
	}
	encoding, err := d.tokenizer.Encode(text, tokenizer.WithoutTemplate(), tokenizer.WithIDsOnly(), tokenizer.WithAddedTokenFilter(accept))
	if err != nil {
		return nil, invalid("the messages: %v", err)
	}
	return encoding.IDs, nil
}
