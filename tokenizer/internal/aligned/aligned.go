// Package aligned edits text and remembers which bytes of the original each character came from.
package aligned

import (
	"slices"
	"unicode/utf8"
	"unsafe"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
)

// Span is a range of bytes of the original text.
type Span struct{ Start, End int32 }

// Text is valid UTF-8: the original, or what edits made of a part of it.
type Text struct {
	s       string
	spans   []Span // for each byte, its character's; nil for the original
	tracked bool
}

// Piece is a range of a Text.
type Piece struct {
	text     *Text
	from, to int
}

// Original makes t the valid UTF-8 s, and gives all of it. Unless it is tracked, edits are cheaper and keep no spans.
func (t *Text) Original(s string, tracked bool) Piece {
	*t = Text{s: s, tracked: tracked}
	return Piece{t, 0, len(s)}
}

func (p Piece) String() string { return p.text.s[p.from:p.to] }

// Len is the number of bytes in p.
func (p Piece) Len() int { return p.to - p.from }

// Slice gives a part of p.
func (p Piece) Slice(from, to int) Piece { return Piece{p.text, p.from + from, p.from + to} }

// Span gives the source of p's bytes from one index up to a greater one, widened to whole characters.
func (p Piece) Span(from, to int) Span {
	t := p.text
	from, to = p.from+from, p.from+to
	if t.spans != nil {
		return Span{t.spans[from].Start, t.spans[to-1].End}
	}
	for from > 0 && !utf8.RuneStart(t.s[from]) {
		from--
	}
	for to < len(t.s) && !utf8.RuneStart(t.s[to]) {
		to++
	}
	return Span{int32(from), int32(to)}
}

// Editor rewrites a Piece from left to right. It copies nothing until the first edit, and reuses its
// memory, so a result lasts until the next Start. Indexes count from the start of the piece.
type Editor struct {
	source  Piece
	at      int // the source before this is dealt with
	edited  bool
	tracked bool
	bytes   []byte
	spans   []Span
	result  Text
}

// Start begins an edit of p.
func (e *Editor) Start(p Piece) {
	e.source, e.at, e.edited, e.tracked = p, 0, false, p.text.tracked
	e.bytes, e.spans = e.bytes[:0], e.spans[:0]
}

// Finish keeps the rest of the source, and gives the result.
func (e *Editor) Finish() Piece {
	if !e.edited {
		return e.source
	}
	e.Keep(e.source.Len())
	e.result = Text{unsafe.String(unsafe.SliceData(e.bytes), len(e.bytes)), e.spans, e.tracked}
	if !e.tracked {
		e.result.spans = nil
	}
	return Piece{&e.result, 0, len(e.bytes)}
}

// Keep copies the source up to an index.
func (e *Editor) Keep(upTo int) {
	t, from, to := e.source.text, e.source.from+e.at, e.source.from+upTo
	e.at, e.edited = upTo, true
	if from == to {
		return
	}
	s := t.s[from:to]
	e.bytes = append(e.bytes, s...)
	switch {
	case !e.tracked:
	case t.spans != nil:
		e.spans = append(e.spans, t.spans[from:to]...)
	default:
		spans := e.grow(len(s))
		var span Span
		for i := range spans {
			if utf8.RuneStart(s[i]) {
				span = Span{int32(from + i), int32(from + i + chars.Size(s[i]))}
			}
			spans[i] = span
		}
	}
}

func (e *Editor) grow(n int) []Span {
	old := len(e.spans)
	e.spans = slices.Grow(e.spans, n)[:old+n]
	return e.spans[old:]
}

// put appends s with the span of one byte of the source, or with an empty span for the index -1.
func (e *Editor) put(s string, like int) {
	e.bytes, e.edited = append(e.bytes, s...), true
	if !e.tracked {
		return
	}
	span := e.source.Span(max(like, 0), max(like, 0)+1)
	if like < 0 {
		span.End = span.Start
	}
	spans := e.grow(len(s))
	for i := range spans {
		spans[i] = span
	}
}

// Replace writes s for a range of the source. All of s comes from the range's last character.
func (e *Editor) Replace(from, to int, s string) {
	e.Keep(from)
	e.at = to
	if s != "" {
		e.put(s, to-1)
	}
}

// Prepend writes s as part of the first character, which must exist.
func (e *Editor) Prepend(s string) { e.put(s, 0) }

// Emit writes one character in place of the source's next few. If those are none, it is part of the one before.
// The reference aligns by such counts, so a mark that moves takes the span of the place that it moves to.
func (e *Editor) Emit(char string, replaced int) {
	if replaced == 0 || e.at == e.source.Len() {
		e.put(char, e.at-1)
		return
	}
	e.put(char, e.at)
	e.Drop(replaced)
}

// Drop passes over the source's next n characters.
func (e *Editor) Drop(n int) {
	s := e.source.String()
	for ; n > 0 && e.at < len(s); n-- {
		e.at += chars.Size(s[e.at])
	}
	e.edited = true
}

// Repair gives s with U+FFFD for each byte that is not UTF-8.
func (e *Editor) Repair(s string, tracked bool) Piece {
	e.Start(new(Text).Original("", tracked))
	e.edited = true
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		e.bytes = utf8.AppendRune(e.bytes, r)
		for tracked && len(e.spans) < len(e.bytes) {
			e.spans = append(e.spans, Span{int32(i), int32(i + size)})
		}
		i += size
	}
	return e.Finish()
}
