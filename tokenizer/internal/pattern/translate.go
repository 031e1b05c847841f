package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer/internal/chars"
	"github.com/ortgo/ortgo/tokenizer/internal/spec"
)

// maxPattern bounds the translation's size and its depth of recursion. Published patterns have up to 2 KB.
const maxPattern = 8 << 10

// translate rewrites a pattern from Oniguruma's syntax to regexp2's. The two read the same text differently
// ($, \w, ++, nested brackets) and know different Unicode versions, so every class is written out as ranges,
// and whatever is not understood here is refused.
func translate(source string) (string, error) {
	if len(source) > maxPattern {
		return "", spec.Unsupported("a pattern of more than %d bytes", maxPattern)
	}
	t := translator{rest: source}
	out := t.alternatives(false)
	if t.rest != "" {
		t.fail(errors.New("a ) closes nothing"))
	}
	return out, t.err
}

type translator struct {
	rest string
	err  error
}

func (t *translator) fail(err error) {
	if t.err == nil {
		t.err = err
	}
	t.rest = ""
}

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	if t.rest == "" {
		t.fail(errors.New("it ends too soon"))
	}
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

// ligatures are the letters that Oniguruma, ignoring case, also finds as one character such as ß or ﬁ.
var ligatures = regexp.MustCompile(`^(?i:s[st]|f[fil])`)

func (t *translator) alternatives(anyCase bool) string {
	var out strings.Builder
	for t.rest != "" && t.rest[0] != ')' {
		switch {
		case t.take("|"):
			out.WriteString("|")
		case t.take("(?i)"):
			out.WriteString("(?:" + t.alternatives(true) + ")")
		case anyCase && ligatures.MatchString(t.rest):
			t.fail(spec.Unsupported("ignoring the case of %q", t.rest[:2]))
		default:
			out.WriteString(t.repeated(t.atom(anyCase)))
		}
	}
	return out.String()
}

var interval = regexp.MustCompile(`^\{(\d+|\d+,\d*|,\d+)\}`)

func (t *translator) repeated(atom string) string {
	for t.rest != "" {
		count := interval.FindString(t.rest)
		simple := strings.Contains("?*+", t.rest[:1])
		if simple {
			count = t.rest[:1]
		}
		if count == "" {
			break
		}
		t.take(count)
		atom = "(?:" + atom + ")" + strings.Replace(count, "{,", "{0,", 1)
		if (simple || strings.Contains(count, ",")) && t.take("?") {
			atom += "?"
		} else if simple && t.take("+") {
			atom = "(?>" + atom + ")"
		}
	}
	return atom
}

func (t *translator) atom(anyCase bool) string {
	for _, anchor := range [][2]string{{"^", `(?:\A|(?<=\n)(?!\z))`}, {"$", `(?=\n|\z)`}, {`\A`, `\A`}, {`\z`, `\z`}, {`\Z`, `\Z`}} {
		if t.take(anchor[0]) {
			return anchor[1]
		}
	}
	switch {
	case t.take("("):
		return t.group(anyCase)
	case t.take("["):
		return t.brackets(anyCase).String()
	case t.take("."):
		return single('\n').not().String()
	case t.take(`\b`):
		return fmt.Sprintf(`(?:(?<=%[1]v)(?!%[1]v)|(?<!%[1]v)(?=%[1]v))`, wordSet(false))
	case strings.Contains("?*+", t.rest[:1]):
		t.fail(fmt.Errorf("a %s repeats nothing", t.rest[:1]))
	}
	members, isClass := t.member(false)
	if anyCase && !isClass {
		members = t.folded(members)
	}
	return members.String()
}

func (t *translator) folded(members set) set {
	folded, ok := members.anyCase()
	if !ok {
		t.fail(spec.Unsupported("ignoring case beyond ASCII"))
	}
	return folded
}

func (t *translator) group(anyCase bool) string {
	kind := "?:"
	if t.take("?i:") {
		anyCase = true
	} else if strings.HasPrefix(t.rest, "?") {
		kind = ""
		for _, known := range []string{"?:", "?=", "?!", "?<=", "?<!", "?>"} {
			if kind == "" && t.take(known) {
				kind = known
			}
		}
		if kind == "" {
			t.fail(spec.Unsupported("the group %q", "("+t.rest[:min(2, len(t.rest))]))
		}
	}
	inner := t.alternatives(anyCase)
	if !t.take(")") {
		t.fail(errors.New("a ( is not closed"))
	}
	return "(" + kind + inner + ")"
}

// brackets reads a class after its [.
func (t *translator) brackets(anyCase bool) set {
	negated := t.take("^")
	var members set
	within := set{}.not()
	for first := true; t.err == nil && (first || !t.take("]")); first = false {
		switch {
		case t.take("[:"):
			t.fail(spec.Unsupported("a POSIX class"))
		case t.take("["):
			members = append(members, t.brackets(false)...)
		case t.take("&&"):
			within, members = within.and(members), nil
		default:
			members = append(members, t.memberOrRange()...)
		}
	}
	members = members.and(within)
	if anyCase {
		members = t.folded(members)
	}
	if negated {
		return members.not()
	}
	return members
}

func (t *translator) memberOrRange() set {
	low, isClass := t.member(true)
	if isClass || strings.HasPrefix(t.rest, "-]") || !t.take("-") {
		return low
	}
	high, isClass := t.member(true)
	if isClass || high[0].First < low[0].First {
		t.fail(errors.New("a range has a bad end"))
		return nil
	}
	return listed(low[0].First, high[0].First)
}

var (
	codePoint = regexp.MustCompile(`^(?:x\{([[:xdigit:]]{1,6})\}|x([0-7][[:xdigit:]])|u([[:xdigit:]]{4}))`)
	property  = regexp.MustCompile(`^[pP]\{(\^?)(\w+)\}`)
)

// member reads one character or escape.
func (t *translator) member(inBrackets bool) (members set, isClass bool) {
	if !t.take(`\`) {
		return single(t.next()), false
	}
	if m := codePoint.FindStringSubmatch(t.rest); m != nil {
		t.take(m[0])
		code, _ := strconv.ParseInt(m[1]+m[2]+m[3], 16, 32)
		if code > unicode.MaxRune {
			t.fail(fmt.Errorf(`\%s is no character`, m[0]))
		}
		return single(rune(code)), false
	}
	m := property.FindStringSubmatch(t.rest)
	letter := t.next()
	negated := unicode.IsUpper(letter)
	switch control := strings.IndexRune("atnvfre", letter); {
	case control >= 0:
		return single(rune("\a\t\n\v\f\r\x1b"[control])), false
	case letter > unicode.MaxASCII || !unicode.IsLetter(letter) && !unicode.IsDigit(letter):
		return single(letter), false
	case m != nil:
		t.take(m[0][1:])
		members, negated = chars.Category(m[2]), negated != (m[1] != "")
		if members == nil {
			t.fail(spec.Unsupported("the property %q", m[2]))
		}
	case letter == 's', letter == 'S':
		members = chars.Members(chars.Space)
	case letter == 'd', letter == 'D':
		members = chars.Category("Nd")
	case letter == 'w', letter == 'W':
		members = wordSet(inBrackets)
	default:
		t.fail(spec.Unsupported(`the escape \%c`, letter))
	}
	if negated {
		members = members.not()
	}
	return members, true
}
