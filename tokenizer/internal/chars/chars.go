// Package chars classifies characters as Hugging Face's tokenizers do, whatever Unicode version Go has.
package chars

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Class is a set of properties.
type Class uint16

// The Unicode version of each property is that of the library from which the reference takes it.
const (
	Letter      Class = 1 << iota // \p{L}
	Number                        // \p{N}
	Mark                          // \p{M}
	Space                         // \s
	OtherSpace                    // a Space that is not U+0020
	Word                          // \w
	Numeric                       // what the Digits pre-tokenizer splits at
	Punctuation                   // BERT's, which includes ASCII's symbols
	Control                       // what BERT's normalizer deletes
	Chinese                       // what it puts spaces around
	Accent                        // what it strips
	Combining                     // what the StripAccents normalizer strips
	Upper                         // \p{Lu} and \p{Lt}
	Small                         // \p{Ll}
	Capital                       // changed by Lower
)

// dense is the end of the planes in which properties change often.
const dense = 0x20000

// Table holds every character's properties.
type Table struct {
	low   [dense]Class
	high  []classRange
	lower map[rune]string
}

type classRange struct {
	Range
	class Class
}

// Range is the characters from First to Last, both included.
type Range struct{ First, Last rune }

// Load builds the table on its first call.
var Load = sync.OnceValue(func() *Table {
	t := &Table{lower: map[rune]string{'İ': "i\u0307"}}
	for class, bounds := range classRanges {
		t.add(class, ranges(bounds))
	}
	t.add(OtherSpace, Members(Space))
	t.low[' '] &^= OtherSpace
	t.add(Letter, Category("L"))
	t.add(Upper, slices.Concat(Category("Lu"), Category("Lt")))
	t.add(Small, Category("Ll"))
	t.add(Number, Category("N"))
	t.add(Mark, Category("M"))
	for capital, small := range pairs(lowerPairs) {
		t.lower[capital] = string(small)
	}
	return t
})

func (t *Table) add(class Class, members []Range) {
	for _, m := range members {
		for r := m.First; r <= min(m.Last, dense-1); r++ {
			t.low[r] |= class
		}
		if m.Last >= dense {
			t.high = append(t.high, classRange{m, class})
		}
	}
}

// Of gives the properties of r.
func (t *Table) Of(r rune) Class {
	if uint32(r) < dense {
		return t.low[r]
	}
	return t.ofRare(r)
}

func (t *Table) ofRare(r rune) (class Class) {
	for _, h := range t.high {
		if h.First <= r && r <= h.Last {
			class |= h.class
		}
	}
	return class
}

// At gives the properties and the size of the character at s[i]. Like all of this package, it needs valid UTF-8.
func (t *Table) At(s string, i int) (Class, int) {
	r, size := Decode(s, i)
	return t.Of(r), size
}

// Skip passes, from s[i], the characters whose properties among mask are exactly want.
func (t *Table) Skip(s string, i int, mask, want Class) int {
	for i < len(s) {
		var class Class
		size := 1
		switch b := s[i]; {
		case b < utf8.RuneSelf:
			class = t.low[b]
		case b < 0xe0:
			class, size = t.low[decode2(s, i)], 2
		case b < 0xf0:
			class, size = t.low[decode3(s, i)], 3
		default:
			class, size = t.At(s, i)
		}
		if class&mask != want {
			break
		}
		i += size
	}
	return i
}

// Lower gives the small form of a Capital.
func (t *Table) Lower(r rune) string {
	if r < utf8.RuneSelf {
		return "abcdefghijklmnopqrstuvwxyz"[r-'A' : r-'A'+1]
	}
	return t.lower[r]
}

// Decode gives the character at s[i] and its size, without the checks that the utf8 package makes.
func Decode(s string, i int) (rune, int) {
	switch b := s[i]; {
	case b < utf8.RuneSelf:
		return rune(b), 1
	case b < 0xe0:
		return decode2(s, i), 2
	case b < 0xf0:
		return decode3(s, i), 3
	}
	return utf8.DecodeRuneInString(s[i:])
}

func decode2(s string, i int) rune { return rune(s[i]&0x1f)<<6 | rune(s[i+1]&0x3f) }

func decode3(s string, i int) rune {
	return rune(s[i]&0x0f)<<12 | rune(s[i+1]&0x3f)<<6 | rune(s[i+2]&0x3f)
}

// Size is the length of the character that starts with the byte b.
func Size(b byte) int {
	return int("\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x01\x02\x02\x03\x04"[b>>4])
}

// Members gives the characters of Space, Word or another class that is not made of categories.
func Members(class Class) []Range { return ranges(classRanges[class]) }

// Category gives the characters of a general category such as "L" or "Lu", in no order, or nil if there is no such.
func Category(name string) (members []Range) {
	for category, bounds := range categoryRanges {
		if name != "" && strings.HasPrefix(category, name) {
			members = slices.Concat(members, ranges(bounds))
		}
	}
	return members
}

func ranges(bounds string) (members []Range) {
	for first, last := range pairs(bounds) {
		members = append(members, Range{first, last})
	}
	return members
}

func pairs(s string) iter.Seq2[rune, rune] {
	return func(yield func(rune, rune) bool) {
		for pair := range slices.Chunk([]rune(s), 2) {
			if !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}
