package text

import (
	"fmt"
	"regexp/syntax"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

// A few bytes such as \pL{1000} compile to megabytes, so the patterns of a node are measured first.
const (
	mostPatternText  = 1 << 16
	mostPatternBytes = 64 << 20
)

// checkPatterns refuses a node whose regular expressions are too large, and reports the size of the others.
func checkPatterns(prepare bind.Prepare) bind.Prepare {
	return func(n *ir.Node) (backend.Binding, error) {
		var text int
		var bytes int64
		for _, pattern := range append([]string{n.Text("pattern"), n.Text("tokenexp")}, n.Texts("separators")...) {
			text += len(pattern)
			if text > mostPatternText {
				return backend.Binding{}, fmt.Errorf("its patterns are longer than %d bytes", mostPatternText)
			}
			parsed, err := syntax.Parse(pattern, syntax.Perl)
			if err != nil {
				return backend.Binding{}, err
			}
			bytes += compiledBytes(parsed)
			if bytes > mostPatternBytes {
				return backend.Binding{}, fmt.Errorf("its patterns would compile to more than %d bytes", mostPatternBytes)
			}
		}
		binding, err := prepare(n)
		binding.Bytes = bytes
		return binding, err
	}
}

// compiledBytes is a generous estimate. It cannot overflow, since nested repeats multiply to at most 1,000.
func compiledBytes(re *syntax.Regexp) int64 {
	const perInstruction, perRangeEnd = 256, 16
	bytes := perInstruction + perRangeEnd*int64(len(re.Rune))
	if re.Op == syntax.OpLiteral {
		bytes = perInstruction * int64(len(re.Rune))
	}
	for _, sub := range re.Sub {
		bytes += compiledBytes(sub) * int64(max(re.Min, re.Max, 1))
	}
	return bytes
}
