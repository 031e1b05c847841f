package normalize

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
)

// charsmap is SentencePiece's precompiled map: a Darts double array whose values index replacements that end in NUL.
type charsmap struct {
	units        []uint32
	replacements string
	mapped       [utf8.RuneSelf]bool // the ASCII characters that are keys by themselves
}

func parseCharsmap(data []byte) (*charsmap, error) {
	damaged := errors.New("its precompiled_charsmap is damaged")
	if len(data) < 8 {
		return nil, damaged
	}
	count, data := binary.LittleEndian.Uint32(data)/4, data[4:]
	if count == 0 || count > uint32(len(data)/4) || !utf8.Valid(data[4*count:]) {
		return nil, damaged
	}
	m := &charsmap{units: make([]uint32, count), replacements: string(data[4*count:])}
	for i := range m.units {
		m.units[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	for b := range m.mapped {
		_, m.mapped[b] = m.lookup(string(rune(b)))
	}
	return m, nil
}

// lookup gives the replacement of the shortest key that starts s, which is the one that the reference takes.
func (m *charsmap) lookup(s string) (string, bool) {
	const isValue, hasValue = 1 << 31, 1 << 8
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	at, size := offset(m.units[0]), uint32(len(m.units))
	for i := 0; i < len(s) && s[i] != 0; i++ {
		at ^= uint32(s[i])
		if at >= size || m.units[at]&(isValue|0xff) != uint32(s[i]) {
			break
		}
		unit := m.units[at]
		at ^= offset(unit)
		if unit&hasValue != 0 && at < size {
			start := int(m.units[at] &^ isValue)
			if start >= len(m.replacements) || !utf8.RuneStart(m.replacements[start]) {
				break
			}
			replacement, _, _ := strings.Cut(m.replacements[start:], "\x00")
			return replacement, true
		}
	}
	return "", false
}

// maxCluster is the longest grapheme cluster that the reference looks up whole. Longer ones go by character.
const maxCluster = 5

func (m *charsmap) apply(e *editor, s string) error {
	w := charsmapWriter{e: e, s: s}
	boundary := 0 // the start of a cluster; found only as far as needed, which for most text is not at all
	for at := 0; at < len(s); {
		if s[at] < utf8.RuneSelf && !m.mapped[s[at]] && s[at] != '\r' && (at+1 == len(s) || s[at+1] < utf8.RuneSelf) {
			at++
			continue
		}
		end := at + chars.Size(s[at])
		replacement, found := m.lookup(s[at:min(at+maxCluster, len(s))])
		if found {
			size := clusterSize(s[at:min(at+maxCluster+utf8.UTFMax, len(s))])
			if size <= maxCluster && at+size > end {
				for boundary < at {
					boundary += clusterSize(s[boundary:])
				}
				if boundary == at {
					end = at + size
				}
			}
			replacement, found = m.lookup(s[at:end])
		}
		if found {
			w.replace(at, end, replacement)
		} else {
			end = at + chars.Size(s[at])
		}
		at = end
	}
	w.finish()
	return nil
}

func clusterSize(s string) int {
	if len(s) == 1 || s[0] != '\r' && s[0]|s[1] < utf8.RuneSelf {
		return 1
	}
	return len(graphemes.FromString(s).First())
}

// charsmapWriter aligns replacements as the reference does: character by character, with what is left over
// going to the last character written. Deletions before the first character are not counted there, so
// every later character takes the span of one that many places earlier.
type charsmapWriter struct {
	e       *editor
	s       string
	done    int    // the text before this is written
	written bool   // whether the result has begun
	lagging bool   // whether there was a deletion before that
	extra   string // the last character written, if it replaced none; held back since a deletion changes that
}

func (w *charsmapWriter) replace(from, to int, replacement string) {
	w.keep(from)
	w.done = to
	left := utf8.RuneCountInString(w.s[from:to])
	for i := 0; i < len(replacement); {
		char := replacement[i : i+chars.Size(replacement[i])]
		i += len(char)
		w.release(0)
		w.written = true
		if left == 0 {
			w.extra = char
		} else {
			w.e.Emit(char, 1)
			left--
		}
	}
	switch {
	case left == 0:
	case !w.written:
		w.lagging = true
	case w.extra != "":
		w.release(left)
	default:
		w.e.Drop(left)
	}
}

func (w *charsmapWriter) release(replaced int) {
	if w.extra != "" {
		w.e.Emit(w.extra, replaced)
		w.extra = ""
	}
}

func (w *charsmapWriter) keep(upTo int) {
	if w.done == upTo {
		return
	}
	w.release(0)
	w.written = true
	if !w.lagging {
		w.e.Keep(upTo)
		return
	}
	for at := w.done; at < upTo; at += chars.Size(w.s[at]) {
		w.e.Emit(w.s[at:at+chars.Size(w.s[at])], 1)
	}
}

func (w *charsmapWriter) finish() {
	if w.done > 0 {
		w.keep(len(w.s))
		w.release(0)
		w.e.Drop(len(w.s))
	}
}
