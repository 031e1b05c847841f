// Package pattern finds the matches of a tokenizer's patterns. The common ones are written out by hand.
package pattern

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
)

// Yield takes the byte range of a match.
type Yield func(from, to int)

// Finder yields the matches in the valid UTF-8 s, in order. Many goroutines may call it.
type Finder func(s string, yield Yield) error

// New compiles a literal, or a regular expression in Oniguruma's syntax.
func New(p spec.Pattern) (Finder, error) {
	switch {
	case p.String != nil && *p.String != "":
		return Literal(*p.String), nil
	case p.String != nil:
		return compile("")
	case p.Regex == nil:
		return nil, errors.New("the pattern is neither a String nor a Regex")
	}
	find := known(*p.Regex)
	if find != nil {
		return find, nil
	}
	return compile(*p.Regex)
}

// Literal finds a string that is not empty.
func Literal(literal string) Finder {
	return func(s string, yield Yield) error {
		for at := 0; ; {
			i := strings.Index(s[at:], literal)
			if i < 0 {
				return nil
			}
			at += i + len(literal)
			yield(at-len(literal), at)
		}
	}
}

// Each finds the single characters of a class.
func Each(class chars.Class) Finder {
	table := chars.Load()
	return func(s string, yield Yield) error {
		for at := table.Skip(s, 0, class, 0); at < len(s); {
			end := at + chars.Size(s[at])
			yield(at, end)
			at = table.Skip(s, end, class, 0)
		}
		return nil
	}
}

// Words finds what lies between spaces, cut further into runs that are all in or all out of the class
// runs. Each character of the class alone is a match of its own.
func Words(runs, alone chars.Class) Finder {
	table := chars.Load()
	mask := chars.Space | runs | alone
	return func(s string, yield Yield) error {
		for at := 0; at < len(s); {
			class, size := table.At(s, at)
			end := at + size
			if class&chars.Space == 0 {
				if class&alone == 0 {
					end = table.Skip(s, end, mask, class&mask)
				}
				yield(at, end)
			}
			at = end
		}
		return nil
	}
}

// matchTimeout ends the search of a pattern that backtracks without bound.
const matchTimeout = 10 * time.Second

func compile(source string) (Finder, error) {
	translated, err := translate(source)
	if err != nil {
		return nil, fmt.Errorf("pattern %q: %w", source, err)
	}
	re, err := regexp2.Compile(translated, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, spec.Unsupported("the pattern %q", source)
	}
	re.MatchTimeout = matchTimeout
	return func(s string, yield Yield) error {
		if s == "" { // the reference finds nothing there, not even an empty match
			return nil
		}
		runes := []rune(s)
		index, offset := 0, 0
		toBytes := func(to int) int {
			for ; index < to; index++ {
				offset += utf8.RuneLen(runes[index])
			}
			return offset
		}
		previous := -1
		err := re.FindRunesMatches(runes, 0, func(match regexp2.MatchView) bool {
			start, length, _ := match.GroupRange(0)
			if length > 0 || start != previous { // Oniguruma has no empty match where another ends
				yield(toBytes(start), toBytes(start+length))
			}
			previous = start + length
			return true
		})
		if err != nil { // the library's message would quote the text
			return fmt.Errorf("the pattern %q needs more than %v for one match in this text", source, matchTimeout)
		}
		return nil
	}, nil
}
