package pattern

import (
	"strings"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
)

// The patterns of common models.
const (
	gpt2Source   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Source = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwenSource   = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	spacesSource = ` {2,}`
)

func known(source string) Finder {
	switch source {
	case gpt2Source:
		return GPT2()
	case llama3Source:
		return llama3(3)
	case qwenSource:
		return llama3(1)
	case spacesSource:
		return repeatedSpaces
	}
	return nil
}

// kinds are the classes that tell words, numbers, spaces and the rest apart. No character is in two.
const kinds = chars.Letter | chars.Number | chars.Space

// GPT2 finds the words of the ByteLevel pre-tokenizer.
func GPT2() Finder {
	table := chars.Load()
	return func(s string, yield Yield) error {
		for at := 0; at < len(s); {
			end := at
			if s[at] == '\'' {
				end += contraction(s[at:], false)
			}
			if end == at {
				if s[at] == ' ' && at+1 < len(s) {
					end++
				}
				class, size := table.At(s, end)
				end = table.Skip(s, end+size, kinds, class&kinds)
				if class&chars.Space != 0 {
					end = leaveLastSpace(s, at, end)
				}
			}
			yield(at, end)
			at = end
		}
		return nil
	}
}

// llama3 finds the words of Llama 3's pattern, with up to so many digits in a number.
func llama3(digits int) Finder {
	table := chars.Load()
	return func(s string, yield Yield) error {
		for at := 0; at < len(s); {
			end := llama3Word(table, s, at, digits)
			yield(at, end)
			at = end
		}
		return nil
	}
}

func llama3Word(table *chars.Table, s string, at, digits int) int {
	if s[at] == '\'' {
		n := contraction(s[at:], true)
		if n > 0 {
			return at + n
		}
	}
	class, size := table.At(s, at)
	end := at + size
	if class&chars.Letter != 0 {
		return table.Skip(s, end, kinds, chars.Letter)
	}
	next := chars.Space
	if end < len(s) {
		next, size = table.At(s, end)
	}
	switch {
	case class&chars.Number != 0:
		for ; digits > 1 && next&chars.Number != 0; digits-- {
			end += size
			if end == len(s) {
				break
			}
			next, size = table.At(s, end)
		}
		return end
	case next&chars.Letter != 0 && !isNewline(s[at]):
		return table.Skip(s, end+size, kinds, chars.Letter)
	case class&chars.Space == 0, s[at] == ' ' && next&kinds == 0:
		end = table.Skip(s, end, kinds, 0)
		for end < len(s) && isNewline(s[end]) {
			end++
		}
		return end
	}
	end = table.Skip(s, end, kinds, chars.Space)
	for i := end; i > at; i-- {
		if isNewline(s[i-1]) {
			return i
		}
	}
	return leaveLastSpace(s, at, end)
}

func isNewline(b byte) bool { return b == '\n' || b == '\r' }

// contraction gives the length of the 's, 't or the like that starts s, or 0.
func contraction(s string, anyCase bool) int {
	for _, c := range [...]string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"} {
		if len(s) >= len(c) && (s[:len(c)] == c || anyCase && strings.EqualFold(s[:len(c)], c)) {
			return len(c)
		}
	}
	if anyCase && strings.HasPrefix(s, "'ſ") {
		return len("'ſ")
	}
	return 0
}

// leaveLastSpace is \s+(?!\S)|\s+ for the run of spaces s[at:end].
func leaveLastSpace(s string, at, end int) int {
	last := end - 1
	for s[last]&0xc0 == 0x80 {
		last--
	}
	if end == len(s) || last == at {
		return end
	}
	return last
}

func repeatedSpaces(s string, yield Yield) error {
	for end := 0; ; {
		i := strings.Index(s[end:], "  ")
		if i < 0 {
			return nil
		}
		at := end + i
		end = len(s) - len(strings.TrimLeft(s[at:], " "))
		yield(at, end)
	}
}
