package normalize

import (
	"cmp"
	"slices"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
)

// Unicode's normal forms take their data from x/text, but are computed here: the reference knows only the
// characters of Unicode 9, puts no joiner into long runs of marks, and aligns character by character.

// Hangul syllables are composed by arithmetic, from a leading consonant, a vowel and perhaps a trailing consonant.
const (
	firstSyllable, syllables = 0xac00, 11172
	firstLead, leads         = 0x1100, 19
	firstVowel, vowels       = 0x1161, 21
	noTrail, trails          = 0x11a7, 28
)

// formsEnd follows the last character that any form changes.
const formsEnd = 0x2fa1e

type formData struct {
	// active has, for each character, bit 1<<form set unless that form leaves it alone and apart from what precedes it.
	active   [formsEnd]uint8
	class    [formsEnd]uint8 // the canonical combining class
	composed map[[2]rune]rune
	// The decompositions, which x/text takes longer to find than a map does.
	canonical, compatible map[rune][]rune
}

const (
	composing = 1<<norm.NFC | 1<<norm.NFKC
	allForms  = composing | 1<<norm.NFD | 1<<norm.NFKD
)

var loadForms = sync.OnceValue(func() *formData {
	d := &formData{composed: map[[2]rune]rune{}, canonical: map[rune][]rune{}, compatible: map[rune][]rune{}}
	var buffer [utf8.UTFMax]byte
	rangetable.Visit(rangetable.Assigned("9.0.0"), func(r rune) {
		if r >= formsEnd {
			return
		}
		char := utf8.AppendRune(buffer[:0], r)
		properties := norm.NFKD.Properties(char)
		switch {
		case r >= firstSyllable && r < firstSyllable+syllables:
			d.active[r] = allForms &^ composing
		case r >= firstVowel && r < firstVowel+vowels, r > noTrail && r < noTrail+trails:
			d.active[r] = composing
		case properties.Decomposition() != nil:
			d.addDecomposition(r, char)
		case properties.CCC() != 0:
			d.active[r], d.class[r] = allForms, properties.CCC()
		}
	})
	return d
})

func (d *formData) addDecomposition(r rune, char []byte) {
	for _, form := range forms {
		if !form.IsNormal(char) {
			d.active[r] |= 1 << form
		}
	}
	d.compatible[r] = []rune(string(norm.NFKD.Properties(char).Decomposition()))
	parts := []rune(string(norm.NFD.Properties(char).Decomposition()))
	if len(parts) == 0 {
		return
	}
	d.canonical[r] = parts
	if d.active[r]&(1<<norm.NFC) == 0 {
		last := parts[len(parts)-1]
		first, _ := utf8.DecodeRuneInString(norm.NFC.String(string(parts[:len(parts)-1])))
		d.composed[[2]rune{first, last}] = r
		d.active[last] |= composing
	}
}

// mark is a character on its way, and the number of the source's characters that it replaces.
type mark struct {
	r        rune
	replaced int32
	class    uint8
}

func unicodeForm(form norm.Form) step {
	d := loadForms()
	bit := uint8(1) << form
	parts := d.canonical
	if form == norm.NFKC || form == norm.NFKD {
		parts = d.compatible
	}
	return func(e *editor, s string) error {
		for at := d.skip(s, 0, bit, 0); at < len(s); {
			end := d.skip(s, at, bit, bit)
			if bit&composing != 0 {
				_, size := utf8.DecodeLastRuneInString(s[:at])
				at -= size
			}
			marks := d.decompose(e.marks[:0], s[at:end], parts)
			if bit&composing != 0 {
				marks = d.compose(marks)
			}
			e.marks = marks
			if !spells(marks, s[at:end]) {
				e.Keep(at)
				for _, m := range marks {
					e.bytes = utf8.AppendRune(e.bytes[:0], m.r)
					e.Emit(e.scratch(), int(m.replaced))
				}
			}
			at = d.skip(s, end, bit, 0)
		}
		return nil
	}
}

// spells tells whether marks are the characters of s, one for one.
func spells(marks []mark, s string) bool {
	for _, r := range s {
		if len(marks) == 0 || marks[0].r != r || marks[0].replaced != 1 {
			return false
		}
		marks = marks[1:]
	}
	return len(marks) == 0
}

// skip passes the characters whose bit in active is want.
func (d *formData) skip(s string, at int, bit, want uint8) int {
	for at < len(s) {
		if s[at] < utf8.RuneSelf && want == 0 {
			at++
			continue
		}
		r, size := chars.Decode(s, at)
		active := uint8(0)
		if r < formsEnd {
			active = d.active[r]
		}
		if active&bit != want {
			break
		}
		at += size
	}
	return at
}

// decompose appends the parts of the characters of s, in canonical order.
func (d *formData) decompose(marks []mark, s string, parts map[rune][]rune) []mark {
	for _, r := range s {
		first := len(marks)
		switch index := r - firstSyllable; {
		case r >= formsEnd || d.active[r] == 0:
			marks = append(marks, mark{r: r})
		case index >= 0 && index < syllables:
			marks = append(marks, mark{r: firstLead + index/(vowels*trails)}, mark{r: firstVowel + index/trails%vowels})
			if index%trails != 0 {
				marks = append(marks, mark{r: noTrail + index%trails})
			}
		default:
			for _, part := range parts[r] {
				marks = append(marks, mark{r: part, class: d.class[part]})
			}
			if len(marks) == first {
				marks = append(marks, mark{r: r, class: d.class[r]})
			}
		}
		marks[first].replaced = 1
	}
	for from := 0; from < len(marks); from++ {
		to := from
		for to < len(marks) && marks[to].class != 0 {
			to++
		}
		if to-from > 1 {
			slices.SortStableFunc(marks[from:to], func(a, b mark) int { return cmp.Compare(a.class, b.class) })
		}
		from = to
	}
	return marks
}

// compose joins each character to the last starter, if they form one and nothing between them blocks it.
func (d *formData) compose(marks []mark) []mark {
	kept, starter := marks[:0], -1
	for _, m := range marks {
		if starter >= 0 && (starter == len(kept)-1 || kept[len(kept)-1].class < m.class) {
			r := d.pair(kept[starter].r, m.r)
			if r != 0 {
				kept[starter].r = r
				kept[starter].replaced += m.replaced
				continue
			}
		}
		if m.class == 0 {
			starter = len(kept)
		}
		kept = append(kept, m)
	}
	return kept
}

// pair gives the character that two form, or 0.
func (d *formData) pair(a, b rune) rune {
	switch {
	case a >= firstLead && a < firstLead+leads && b >= firstVowel && b < firstVowel+vowels:
		return firstSyllable + ((a-firstLead)*vowels+b-firstVowel)*trails
	case a >= firstSyllable && a < firstSyllable+syllables && (a-firstSyllable)%trails == 0 && b > noTrail && b < noTrail+trails:
		return a + b - noTrail
	}
	return d.composed[[2]rune{a, b}]
}
