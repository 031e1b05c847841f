package tokenizer_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer"
)

// checkAnyText checks what holds for every tokenizer and all bytes.
func checkAnyText(t *testing.T, tok *tokenizer.Tokenizer, text string) error {
	t.Helper()
	e, err := tok.Encode(text)
	if err != nil {
		return err
	}
	for _, offsets := range e.Offsets {
		start, end := offsets[0], offsets[1]
		if start < 0 || start > end || end > len(text) || utf8.ValidString(text) && !utf8.ValidString(text[start:end]) {
			t.Fatalf("%+q has the offsets %v", text, e.Offsets)
		}
	}
	repaired, err := tok.Encode(string([]rune(text)), tokenizer.WithIDsOnly())
	check(t, err)
	if !slices.Equal(e.IDs, repaired.IDs) {
		t.Fatalf("%+q has the ids %v, but %v with U+FFFD for its bad bytes", text, e.IDs, repaired.IDs)
	}
	decodeBothWays(t, tok, e.IDs, tokenizer.KeepSpecial())
	return nil
}

func FuzzEncode(f *testing.F) {
	var all []*tokenizer.Tokenizer
	eachTokenizer(f, keptAnswers, func(_ string, tok *tokenizer.Tokenizer, _ []answer) {
		f.Add(uint8(len(all)), "\x01 a\xff\xe2\x82<s> <Mask>né\u0323ﬁ\xed\xa0\x80 '\xf0\x9f")
		all = append(all, tok)
	})
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		check(t, checkAnyText(t, all[int(which)%len(all)], text))
	})
}

func FuzzParse(f *testing.F) {
	f.Add(bert, "ab new")
	f.Add(`{"normalizer": {"type": "Precompiled", "precompiled_charsmap": "CAAAAACAAQBhBQAAYgA="}, "decoder": {"type": "Metaspace", "replacement": "_"},
		"model": {"unk_id": 0, "byte_fallback": true, "vocab": [["?", 0], ["a", -1.5e1], ["<0x62>", -2]]}}`, "ab")
	f.Add(`{"pre_tokenizer": {"type": "Split", "behavior": "Removed", "pattern": {"Regex": "(?i:b|[^\\s&&c-e]){1,2}+(?!\\p{L})"}},
		"post_processor": {"type": "ByteLevel"}, "model": {"vocab": {"a": 0, "aa": 2}, "merges": [["a", "a"]]}}`, "aaa b")
	f.Fuzz(func(t *testing.T, file, text string) {
		tok, err := tokenizer.Parse([]byte(file))
		if err == nil {
			_ = checkAnyText(t, tok, text[:min(len(text), 16)]) // a file may lack an unknown token; a longer text lets a pattern take seconds
		}
	})
}

// BenchmarkLongWord shows that time is linear: the two sizes of each text should have about the same MB/s.
func BenchmarkLongWord(b *testing.B) {
	letters := make([]byte, 1<<20)
	for i := range letters {
		letters[i] = "aehost"[rand.IntN(6)]
	}
	texts := map[string]string{"random": string(letters)}
	for name, unit := range map[string]string{"same": "a", "spaces": " ", "marks": "\u0301\u0323", "chinese": "我们今天"} {
		texts[name] = strings.Repeat(unit, len(letters)/len(unit))
	}
	eachTokenizer(b, keptAnswers, func(family string, tok *tokenizer.Tokenizer, _ []answer) {
		for name, text := range texts {
			for size, text := range map[string]string{"64KiB": text[:len(text)/16/12*12], "1MiB": text} {
				b.Run(family+"/"+name+"/"+size, func(b *testing.B) {
					b.SetBytes(int64(len(text)))
					for b.Loop() {
						_, err := tok.Encode(text)
						check(b, err)
					}
				})
			}
		}
	})
}
