package generate

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"

	"github.com/nikolalohinski/gonja/v2"
	"github.com/nikolalohinski/gonja/v2/config"
	"github.com/nikolalohinski/gonja/v2/exec"
	"github.com/nikolalohinski/gonja/v2/loaders"
)

// generationTag is transformers' own, and marks the assistant's text for training. Otherwise it is a plain block.
var generationTag = regexp.MustCompile(`(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})`)

// parseJinja has transformers' settings, and a loader through which no file can be included.
func parseJinja(source string) (_ *exec.Template, err error) {
	defer recoverInto(&err)
	const name = "/chat_template"
	settings := config.New()
	settings.TrimBlocks, settings.LeftStripBlocks = true, true
	source = generationTag.ReplaceAllString(strings.ReplaceAll(source, "\r\n", "\n"), "${1}${2}with${3}")
	loader, err := loaders.NewMemoryLoader(map[string]string{name: source})
	if err != nil {
		return nil, err
	}
	return exec.NewTemplate(name, settings, loader, environment())
}

// environment is gonja's, with Python's defaults for the methods that templates use most on a message.
var environment = sync.OnceValue(func() *exec.Environment {
	e, methods := *gonja.DefaultEnvironment, map[string]exec.Method[string]{}
	for name := range strings.FieldsSeq(`capitalize casefold center count endswith find format isalnum isalpha isascii isdecimal isdigit
		islower isnumeric isspace istitle isupper join ljust lower partition removeprefix removesuffix rfind rjust rpartition rsplit
		split splitlines startswith swapcase title upper zfill`) {
		if method, ok := e.Methods.Str.Get(name); ok {
			methods[name] = method
		}
	}
	methods["strip"], methods["lstrip"], methods["rstrip"] = stripping(strings.TrimFunc), stripping(strings.TrimLeftFunc), stripping(strings.TrimRightFunc)
	methods["replace"] = func(text string, _ *exec.Value, arguments *exec.VarArgs) (any, error) {
		var old, with string
		var count int
		err := arguments.Take(exec.PositionalArgument("old", nil, exec.StringArgument(&old)), exec.PositionalArgument("new", nil, exec.StringArgument(&with)),
			exec.PositionalArgument("count", exec.AsValue(-1), exec.IntArgument(&count)))
		return strings.Replace(text, old, with, count), err
	}
	e.Methods.Str = exec.NewMethodSet(methods)
	return &e
})

func stripping(trim func(string, func(rune) bool) string) exec.Method[string] {
	return func(text string, _ *exec.Value, arguments *exec.VarArgs) (any, error) {
		if len(arguments.Args) == 0 {
			return trim(text, func(r rune) bool { return unicode.IsSpace(r) || r >= 0x1c && r <= 0x1f }), nil
		}
		var characters string
		err := arguments.Take(exec.PositionalArgument("chars", nil, exec.StringArgument(&characters)))
		return trim(text, func(r rune) bool { return strings.ContainsRune(characters, r) }), err
	}
}

func renderJinja(t *exec.Template, values map[string]any) (_ string, err error) {
	defer recoverInto(&err)
	return t.ExecuteToString(exec.NewContext(values))
}

// recoverInto is deferred around the template engine, which runs a program that came with the model.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

// lastPart shortens the engine's errors, which quote the whole template before they give the cause.
func lastPart(err error) string {
	const longest = 200
	text := err.Error()
	if len(text) > longest {
		text = "…" + strings.ToValidUTF8(text[len(text)-longest:], "")
	}
	return strings.Join(strings.Fields(text), " ")
}
