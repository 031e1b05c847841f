// Package normalize holds the normalizers of tokenizer.json.
package normalize

import (
	"fmt"
	"strings"
	"unicode"
	"unsafe"

	"golang.org/x/text/unicode/norm"

	"github.com/ortgo/ortgo/tokenizer/internal/aligned"
	"github.com/ortgo/ortgo/tokenizer/internal/chars"
	"github.com/ortgo/ortgo/tokenizer/internal/pattern"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
)

// A step edits s, which is not empty, and on which e has been started.
type step func(e *editor, s string) error

// editor adds the steps' scratch memory to an Editor.
type editor struct {
	aligned.Editor
	bytes []byte
	marks []mark
}

// scratch is e.bytes as a string, which lasts until they are next written.
func (e *editor) scratch() string { return unsafe.String(unsafe.SliceData(e.bytes), len(e.bytes)) }

// Normalizer is immutable. Its zero value changes nothing.
type Normalizer struct{ steps []step }

// Scratch is one goroutine's memory for Apply.
type Scratch struct{ editors [2]editor }

// New builds the normalizer that c describes.
func New(c *spec.Component) (Normalizer, error) {
	var n Normalizer
	for _, part := range c.Flatten() {
		steps, err := stepsOf(part)
		if err != nil {
			return n, fmt.Errorf("normalizer %q: %w", part.Type, err)
		}
		n.steps = append(n.steps, steps...)
	}
	return n, nil
}

// ByteLevel spells each byte as a character of a byte-level vocabulary.
var ByteLevel = Normalizer{[]step{spellBytes}}

// Apply normalizes p. The result lasts until the scratch is next used.
func (n Normalizer) Apply(p aligned.Piece, scratch *Scratch) (aligned.Piece, error) {
	turn := 0
	for _, step := range n.steps {
		if p.Len() == 0 {
			break
		}
		e := &scratch.editors[turn]
		e.Start(p)
		err := step(e, p.String())
		if err != nil {
			return p, err
		}
		result := e.Finish()
		if result != p {
			p, turn = result, 1-turn
		}
	}
	return p, nil
}

var forms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func stepsOf(c *spec.Component) ([]step, error) {
	switch c.Type {
	case "BertNormalizer":
		return bert(c), nil
	case "NFC", "NFD", "NFKC", "NFKD":
		return []step{unicodeForm(forms[c.Type])}, nil
	case "Lowercase":
		return []step{lowercase()}, nil
	case "StripAccents":
		return []step{remove(chars.Combining)}, nil
	case "Strip":
		return []step{strip(c.StripLeft, c.StripRight)}, nil
	case "Nmt":
		return []step{nmt}, nil
	case "ByteLevel":
		return ByteLevel.steps, nil
	case "Prepend":
		return []step{func(e *editor, _ string) error { e.Prepend(c.Prepend); return nil }}, nil
	case "Replace":
		find, err := pattern.New(c.Pattern)
		return []step{func(e *editor, s string) error {
			return find(s, func(from, to int) { e.Replace(from, to, c.Content) })
		}}, err
	case "Precompiled":
		if len(c.Charsmap) == 0 {
			return nil, nil
		}
		m, err := parseCharsmap(c.Charsmap)
		return []step{m.apply}, err
	}
	return nil, spec.ErrType
}

func bert(c *spec.Component) (steps []step) {
	if c.CleanText.On() {
		steps = append(steps, clean())
	}
	if c.HandleChineseChars.On() {
		steps = append(steps, replaceEach(chars.Chinese, func(e *editor, char string) string {
			e.bytes = append(append(append(e.bytes[:0], ' '), char...), ' ')
			return e.scratch()
		}))
	}
	if c.StripAccents == nil && c.Lowercase.On() || c.StripAccents != nil && *c.StripAccents {
		steps = append(steps, unicodeForm(norm.NFD), remove(chars.Accent))
	}
	if c.Lowercase.On() {
		steps = append(steps, lowercase())
	}
	return steps
}

// replaceEach replaces every character that has any of some properties.
func replaceEach(class chars.Class, with func(e *editor, char string) string) step {
	table := chars.Load()
	return func(e *editor, s string) error {
		for at := table.Skip(s, 0, class, 0); at < len(s); {
			end := at + chars.Size(s[at])
			e.Replace(at, end, with(e, s[at:end]))
			at = table.Skip(s, end, class, 0)
		}
		return nil
	}
}

func remove(class chars.Class) step {
	return replaceEach(class, func(*editor, string) string { return "" })
}

func clean() step {
	table := chars.Load()
	return replaceEach(chars.Control|chars.OtherSpace, func(_ *editor, char string) string {
		class, _ := table.At(char, 0)
		if class&chars.Control != 0 {
			return ""
		}
		return " "
	})
}

func lowercase() step {
	table := chars.Load()
	return replaceEach(chars.Capital, func(_ *editor, char string) string {
		r, _ := chars.Decode(char, 0)
		return table.Lower(r)
	})
}

func strip(left, right bool) step {
	return func(e *editor, s string) error {
		from, to := 0, len(s)
		if left {
			from = len(s) - len(strings.TrimLeftFunc(s, unicode.IsSpace))
		}
		if right {
			to = max(from, len(strings.TrimRightFunc(s, unicode.IsSpace)))
		}
		if from > 0 || to < len(s) {
			e.Replace(0, from, "")
			e.Replace(to, len(s), "")
		}
		return nil
	}
}

// nmt deletes the control characters, and blanks the invisible ones, that SentencePiece's nmt rules do.
func nmt(e *editor, s string) error {
	for at, r := range s {
		end := at + chars.Size(s[at])
		switch r {
		case '\t', '\n', '\f', '\r', 0x1680, 0x200b, 0x200c, 0x200d, 0x200e, 0x200f, 0x2028, 0x2029, '▁', 0xfeff, 0xfffd:
			e.Replace(at, end, " ")
		default:
			if r > 0 && r < ' ' || r == 0x7f || r == 0x8f || r == 0x9f {
				e.Replace(at, end, "")
			}
		}
	}
	return nil
}

func spellBytes(e *editor, s string) error {
	for at := 0; at < len(s); {
		end := at + chars.Size(s[at])
		if s[at] <= ' ' || s[at] >= 0x7f {
			e.bytes = chars.Spell(e.bytes[:0], s[at:end])
			e.Replace(at, end, e.scratch())
		}
		at = end
	}
	return nil
}
