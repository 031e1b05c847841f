package generate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/nodes"
	"github.com/nikolalohinski/gonja/v2/tokens"
)

const conditionalName = "__conditional"

// mendBrackets turns "a if b else c" within brackets, which gonja cannot parse, into a call for [conditional].
// It also bounds their nesting, on which the parser recurses.
func mendBrackets(source string, settings *config.Config) string {
	type edit struct {
		at, cut int
		text    string
	}
	// An item is the part of an open bracket since its last separator.
	type item struct {
		start       int
		conditional bool
	}
	var edits []edit
	var open []item
	for stream := tokens.LexAll(source, settings); !stream.End(); {
		token := stream.Next()
		if token.Type == tokens.LeftParenthesis || token.Type == tokens.LeftBracket || token.Type == tokens.LeftBrace {
			open = append(open, item{start: token.Pos + 1})
			checkNesting(len(open))
			continue
		} else if len(open) == 0 {
			continue
		}
		last := &open[len(open)-1]
		closes := token.Type == tokens.RightParenthesis || token.Type == tokens.RightBracket || token.Type == tokens.RightBrace
		switch {
		case closes, token.Type == tokens.Comma, token.Type == tokens.Colon, token.Type == tokens.Assign:
			if last.conditional {
				edits = append(edits, edit{last.start, 0, conditionalName + "(("}, edit{token.Pos, 0, "))"})
			}
			*last = item{start: token.Pos + 1}
			if closes {
				open = open[:len(open)-1]
			}
		case token.Type == tokens.Name && (token.Val == "if" || token.Val == "else") && source[token.Pos-1] != '.':
			last.conditional = true
			edits = append(edits, edit{token.Pos, len(token.Val), "),("})
		}
	}
	slices.SortStableFunc(edits, func(a, b edit) int { return cmp.Or(a.at-b.at, a.cut-b.cut) })
	var out strings.Builder
	done := 0
	for _, e := range edits {
		out.WriteString(source[done:e.at] + e.text)
		done = e.at + e.cut
	}
	return out.String() + source[done:]
}

func checkNesting(depth int) {
	if depth > maxNesting {
		panic(fmt.Errorf("it nests brackets or tags more than %d deep", maxNesting))
	}
}

// conditional evaluates only what it needs of: value, condition, value, condition, ... and perhaps a last value.
func conditional(e *exec.Evaluator, parts []nodes.Expression) *exec.Value {
	for ; len(parts) > 1; parts = parts[2:] {
		if condition := e.Eval(parts[1]); condition.IsError() {
			return condition
		} else if condition.IsTrue() {
			break
		}
	}
	if len(parts) == 0 {
		return exec.AsValue(nil)
	}
	return e.Eval(parts[0])
}
