package chars

// Byte-level vocabularies spell each byte as a visible character: itself if it is one in Latin-1,
// and otherwise the next from U+0100 on.
var spellings, spelled = func() (spellings [256]string, spelled [0x144]int16) {
	for r := range spelled {
		spelled[r] = -1
	}
	next := rune(0x100)
	for b := range spellings {
		r := rune(b)
		if b <= ' ' || b >= 0x7f && b <= 0xa0 || b == 0xad {
			r = next
			next++
		}
		spellings[b], spelled[r] = string(r), int16(b)
	}
	return spellings, spelled
}()

// Spelling gives the character for a byte.
func Spelling(b byte) string { return spellings[b] }

// Spell appends the byte-level spelling of s.
func Spell(dst []byte, s string) []byte {
	for i := range len(s) {
		dst = append(dst, spellings[s[i]]...)
	}
	return dst
}

// Unspell appends the bytes that a byte-level token stands for. A token that is not spelled so stands for itself.
func Unspell(dst []byte, token string) []byte {
	start := len(dst)
	for _, r := range token {
		if int(r) >= len(spelled) || spelled[r] < 0 {
			return append(dst[:start], token...)
		}
		dst = append(dst, byte(spelled[r]))
	}
	return dst
}
