package text

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/base/pool"
)

func TestPolledSearchesAgreeWithPlainOnes(t *testing.T) {
	team := pool.NewTeam(1)
	team.Watch(make(chan struct{}))
	for _, end := range []string{"", "a", " ", "é"} {
		s := strings.Repeat("aab éa.b\nba  a.", longText/15) + end
		for _, pattern := range []string{``, `a*`, `a|ab|aab`, `^a`, `(?m)^b|b$`, `\b`, `\Ba`, `\s+`, `é?`, `\Qa.`, `(?i)B.`, `$`, `z`, `(?s).*`} {
			e, err := newExpression(pattern)
			if err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(e.findAll(team, s), e.FindAllStringIndex(s, -1)) || !slices.Equal(e.split(team, s), e.Split(s, -1)) ||
				matches(team, e.Regexp, s) != e.MatchString(s) {
				t.Errorf("%q differs on a text that ends in %q", pattern, end)
			}
		}
	}
}
