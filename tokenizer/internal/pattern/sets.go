package pattern

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
)

// set is characters as ranges, in any order.
type set []chars.Range

func single(r rune) set { return set{{First: r, Last: r}} }

// listed makes a set of the first and last character of each range.
func listed(bounds ...rune) (s set) {
	for pair := range slices.Chunk(bounds, 2) {
		s = append(s, chars.Range{First: pair[0], Last: pair[1]})
	}
	return s
}

// not gives the other characters, in order and with no overlap.
func (s set) not() (rest set) {
	next := rune(0)
	for _, r := range slices.SortedFunc(slices.Values(s), func(a, b chars.Range) int { return cmp.Compare(a.First, b.First) }) {
		if r.First > next {
			rest = append(rest, chars.Range{First: next, Last: r.First - 1})
		}
		next = max(next, r.Last+1)
	}
	if next <= unicode.MaxRune {
		rest = append(rest, chars.Range{First: next, Last: unicode.MaxRune})
	}
	return rest
}

func (s set) and(other set) set { return slices.Concat(s.not(), other.not()).not() }

// anyCase adds the other cases of each character. It is false for a set that is not all ASCII.
func (s set) anyCase() (set, bool) {
	folded := slices.Clone(s)
	for _, members := range s {
		if members.Last > unicode.MaxASCII {
			return nil, false
		}
		for r := members.First; r <= members.Last; r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				folded = append(folded, single(other)...)
			}
		}
	}
	return folded, true
}

// String writes the set in regexp2's syntax.
func (s set) String() string {
	if len(s) == 0 {
		return "(?!)"
	}
	var b strings.Builder
	for _, r := range s.not().not() {
		fmt.Fprintf(&b, `\x{%x}-\x{%x}`, r.First, r.Last)
	}
	return "[" + b.String() + "]"
}

// wordSet is Oniguruma's \w, which outside brackets also has Latin-1's fractions and superscripts.
func wordSet(inBrackets bool) set {
	word := set(chars.Members(chars.Word)).and(listed('\u200c', '\u200d').not())
	if inBrackets {
		return word
	}
	return append(word, listed('²', '³', '¹', '¹', '¼', '¾')...)
}
