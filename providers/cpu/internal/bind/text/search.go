package text

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// longText is the length above which a search reads through a polledReader, if the run can be
// cancelled. Nothing else interrupts package regexp, but it is slower that way.
const longText = 2048

type polledReader struct {
	strings.Reader
	team *pool.Team
}

func (r *polledReader) ReadRune() (rune, int, error) {
	r.team.Poll()
	return r.Reader.ReadRune()
}

func (r *polledReader) of(s string) *polledReader {
	r.Reset(s)
	return r
}

func matches(team *pool.Team, pattern *regexp.Regexp, s string) bool {
	team.Poll()
	if len(s) <= longText || !team.Watching() {
		return pattern.MatchString(s)
	}
	return pattern.MatchReader((&polledReader{team: team}).of(s))
}

// enclose compiles a valid pattern between two others. It may end in a \Q that is still open.
func enclose(before, pattern, after string) (*regexp.Regexp, error) {
	enclosed, err := regexp.Compile(before + `(?:` + pattern + `)` + after)
	if err != nil {
		return regexp.Compile(before + `(?:` + pattern + `\E)` + after)
	}
	return enclosed, nil
}

// An expression finds the longest matches of a pattern.
type expression struct {
	*regexp.Regexp
	// resumed takes one character first, so that ^ and \b see what comes before the rest of a text.
	resumed *regexp.Regexp
}

func newExpression(pattern string) (*expression, error) {
	plain, err := compileLongest(pattern)
	if err != nil {
		return nil, err
	}
	resumed, err := enclose(`(?s:.)`, pattern, "")
	if err != nil {
		return nil, err
	}
	resumed.Longest()
	return &expression{plain, resumed}, nil
}

// findAll is FindAllStringIndex.
func (e *expression) findAll(team *pool.Team, s string) (found [][]int) {
	if len(s) <= longText || !team.Watching() {
		return e.FindAllStringIndex(s, -1)
	}
	reader, lastEnd := &polledReader{team: team}, -1
	for from := 0; from <= len(s); {
		at := e.findFrom(reader, s, from)
		if at == nil {
			break
		}
		if at[1] > at[0] || at[0] != lastEnd {
			found = append(found, at)
		}
		lastEnd = at[1]
		if lastEnd > from {
			from = lastEnd
		} else {
			_, width := utf8.DecodeRuneInString(s[from:])
			from += max(width, 1)
		}
	}
	return found
}

func (e *expression) findFrom(reader *polledReader, s string, from int) []int {
	if from == 0 {
		return e.FindReaderIndex(reader.of(s))
	}
	_, width := utf8.DecodeLastRuneInString(s[:from])
	from -= width
	at := e.resumed.FindReaderIndex(reader.of(s[from:]))
	if at != nil {
		_, width = utf8.DecodeRuneInString(s[from+at[0]:])
		at[0], at[1] = from+at[0]+width, from+at[1]
	}
	return at
}

// split is Split.
func (e *expression) split(team *pool.Team, s string) (pieces []string) {
	if len(s) <= longText {
		return e.Split(s, -1)
	}
	start, end := 0, 0
	for _, at := range e.findAll(team, s) {
		end = at[0]
		if at[1] > 0 {
			pieces = append(pieces, s[start:end])
		}
		start = at[1]
	}
	if end < len(s) {
		pieces = append(pieces, s[start:])
	}
	return pieces
}
