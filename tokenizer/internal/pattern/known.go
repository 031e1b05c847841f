package pattern

import (
	"cmp"
	"strings"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
)

// The patterns of common models.
const (
	gpt2Source   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Source = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwenSource   = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	o200kSource  = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|` +
		`[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|` +
		`\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	spacesSource = ` {2,}`
)

func known(source string) Finder {
	switch source {
	case gpt2Source:
		return GPT2()
	case llama3Source:
		return tiktoken{chars.Load(), 3, false}.find
	case qwenSource:
		return tiktoken{chars.Load(), 1, false}.find
	case o200kSource:
		return tiktoken{chars.Load(), 3, true}.find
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

// tiktoken finds the words of Llama 3's pattern and its relatives.
type tiktoken struct {
	*chars.Table
	digits int  // the most in one number
	cased  bool // o200k's form: a capital starts a word, and a word has its marks and its contraction
}

func (t tiktoken) find(s string, yield Yield) error {
	for at := 0; at < len(s); {
		end := t.word(s, at)
		yield(at, end)
		at = end
	}
	return nil
}

func (t tiktoken) word(s string, at int) int {
	letter := chars.Letter
	if t.cased {
		letter |= chars.Mark
	} else if s[at] == '\'' && contraction(s[at:], true) > 0 {
		return at + contraction(s[at:], true)
	}
	class, size := t.At(s, at)
	if class&letter != 0 {
		return t.letters(s, at)
	}
	end, next := at+size, chars.Space
	if end < len(s) {
		next, size = t.At(s, end)
	}
	switch {
	case class&chars.Number != 0:
		for digits := 1; digits < t.digits && next&chars.Number != 0; digits++ {
			end += size
			if end == len(s) {
				break
			}
			next, size = t.At(s, end)
		}
		return end
	case next&letter != 0 && !isNewline(s[at]):
		return t.letters(s, end)
	case class&chars.Space == 0, s[at] == ' ' && next&kinds == 0:
		end = t.Skip(s, end, kinds, 0)
		for end < len(s) && (isNewline(s[end]) || t.cased && s[end] == '/') {
			end++
		}
		return end
	}
	end = t.Skip(s, end, kinds, chars.Space)
	for i := end; i > at; i-- {
		if isNewline(s[i-1]) {
			return i
		}
	}
	return leaveLastSpace(s, at, end)
}

// letters gives the end of the word whose first letter is at s[end].
func (t tiktoken) letters(s string, end int) int {
	if !t.cased {
		return t.Skip(s, end, kinds, chars.Letter)
	}
	// The word ends after its last letter that is no capital, or takes all if there are only capitals.
	small, lastOther := false, 0
	for end < len(s) {
		class, size := t.At(s, end)
		if class&(chars.Letter|chars.Mark) == 0 || small && class&chars.Upper != 0 {
			break
		}
		end += size
		small = small || class&chars.Small != 0
		if class&chars.Upper == 0 {
			lastOther = end
		}
	}
	end = cmp.Or(lastOther, end)
	if end < len(s) && s[end] == '\'' {
		end += contraction(s[end:], true)
	}
	return end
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
