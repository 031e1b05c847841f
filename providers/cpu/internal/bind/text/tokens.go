package text

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

// ragged collects the tokens of one string after another.
type ragged struct {
	tokens        []string
	counts, shape []int
}

func (*ragged) Plan(*backend.Call) error { return nil }

// reserve asks for room for the most tokens that a string can add, and for the search that finds them.
func (r *ragged) reserve(c *backend.Call, most int) error {
	return c.ReserveTables(limit.Product(len(r.tokens)+len(r.counts), 40) + limit.Product(most, 96))
}

func (r *ragged) reset() { r.tokens, r.counts = r.tokens[:0], r.counts[:0] }

// write gives the first output one more axis than the input, as long as the most tokens of a string.
func (r *ragged) write(c *backend.Call, padding string) error {
	width := 0
	for _, count := range r.counts {
		width = max(width, count)
	}
	r.shape = append(append(r.shape[:0], c.In[0].Dims...), width)
	if err := c.Resize(0, r.shape...); err != nil {
		return err
	}
	out, tokens := ir.Data[string](c.Out[0]), r.tokens
	for i, count := range r.counts {
		c.Team.Poll()
		row := out[i*width:][:width]
		for j := copy(row, tokens[:count]); j < width; j++ {
			row[j] = padding
		}
		tokens = tokens[count:]
	}
	return nil
}

type split struct{ ragged }

func (k *split) Run(c *backend.Call) error {
	if err := c.Resize(1, c.In[0].Dims...); err != nil {
		return err
	}
	k.reset()
	delimiter, cuts, counts := c.Text("delimiter"), c.Int("maxsplit"), ir.Data[int64](c.Out[1])
	for i, s := range ir.Data[string](c.In[0]) {
		c.Team.Poll()
		most := len(s)/2 + 1
		if delimiter != "" {
			most = strings.Count(s, delimiter) + 1
		}
		if err := k.reserve(c, most); err != nil {
			return err
		}
		before := len(k.tokens)
		if delimiter == "" {
			k.tokens = appendFields(c.Team, k.tokens, s, cuts)
		} else {
			k.tokens = appendParts(c.Team, k.tokens, s, delimiter, cuts)
		}
		k.counts, counts[i] = append(k.counts, len(k.tokens)-before), int64(len(k.tokens)-before)
	}
	return k.write(c, "")
}

// appendFields cuts at runs of white space, at most cuts times unless that is negative.
func appendFields(team *pool.Team, tokens []string, s string, cuts int) []string {
	for s = strings.TrimSpace(s); s != ""; cuts-- {
		team.PollAt(len(tokens))
		end := strings.IndexFunc(s, unicode.IsSpace)
		if end < 0 || cuts == 0 {
			end = len(s)
		}
		tokens, s = append(tokens, s[:end]), strings.TrimSpace(s[end:])
	}
	return tokens
}

func appendParts(team *pool.Team, tokens []string, s, delimiter string, cuts int) []string {
	for ; cuts != 0; cuts-- {
		team.PollAt(len(tokens))
		part, rest, found := strings.Cut(s, delimiter)
		if !found {
			break
		}
		tokens, s = append(tokens, part), rest
	}
	return append(tokens, s)
}

type tokenizer struct {
	ragged
	// With neither a pattern for tokens nor any for separators, each character is a token.
	token      *expression
	separators []*expression
	shortest   int
}

func prepareTokenizer(n *ir.Node) (_ backend.Binding, err error) {
	shared := tokenizer{shortest: n.Int("mincharnum")}
	if pattern := n.Text("tokenexp"); pattern != "" {
		shared.token, err = newExpression(pattern)
	}
	for _, pattern := range n.Texts("separators") {
		if pattern == "" && len(n.Texts("separators")) == 1 {
			break
		}
		separator, failure := newExpression(pattern)
		shared.separators, err = append(shared.separators, separator), cmp.Or(err, failure)
	}
	return backend.Binding{New: func() backend.Kernel { return new(shared) }}, err
}

func (k *tokenizer) Run(c *backend.Call) error {
	const startOfText, endOfText = "\x02", "\x03"
	k.reset()
	marked := c.Flag("mark")
	for i, s := range ir.Data[string](c.In[0]) {
		c.Team.Poll()
		if err := checkEncoding(i, s); err != nil {
			return err
		}
		if err := k.reserve(c, len(s)+3); err != nil {
			return err
		}
		before := len(k.tokens)
		if marked {
			k.tokens = append(k.tokens, startOfText)
		}
		k.cut(c.Team, s)
		if marked {
			k.tokens = append(k.tokens, endOfText)
		}
		k.counts = append(k.counts, len(k.tokens)-before)
	}
	return k.write(c, c.Text("pad_value"))
}

func (k *tokenizer) cut(team *pool.Team, s string) {
	switch {
	case k.token != nil:
		for _, at := range k.token.findAll(team, s) {
			k.separate(team, s[at[0]:at[1]], nil)
		}
	case k.separators != nil:
		k.separate(team, s, k.separators)
	default:
		for start, character := range s {
			team.PollAt(len(k.tokens))
			k.tokens = append(k.tokens, s[start:start+utf8.RuneLen(character)])
		}
	}
}

// separate cuts at one separator after another, and keeps the pieces that are long enough.
func (k *tokenizer) separate(team *pool.Team, s string, separators []*expression) {
	team.Poll()
	switch {
	case utf8.RuneCountInString(s) < k.shortest:
	case len(separators) == 0:
		k.tokens = append(k.tokens, s)
	default:
		for _, piece := range separators[0].split(team, s) {
			k.separate(team, piece, separators[1:])
		}
	}
}
