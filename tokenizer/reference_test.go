package tokenizer_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ortgo/ortgo/tokenizer"
)

// answer is a line that tools/tokenizer/answers.py writes: a tokenizer, or what Hugging Face's library gives with it.
type answer struct {
	Name      string
	Tokenizer json.RawMessage

	Texts      []string
	NoTemplate bool `json:"no_template"`
	MaxLength  int  `json:"max_length"`
	Left       bool
	IDs        []int32
	Offsets    [][2]int
	TypeIDs    []int32 `json:"type_ids"`
	Sequences  []int8
	Words      []int32
	Decoded    []string // without and with special tokens
}

const keptAnswers = "testdata/answers.jsonl.gz"

// eachTokenizer calls visit with each tokenizer in a file of answers.
func eachTokenizer(t testing.TB, path string, visit func(name string, tok *tokenizer.Tokenizer, answers []answer)) {
	t.Helper()
	file, err := os.ReadFile(path)
	check(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(file))
	check(t, err)
	var group []answer
	flush := func() {
		tok, err := tokenizer.Parse(group[0].Tokenizer)
		if err != nil {
			t.Fatalf("%s: %v", group[0].Name, err)
		}
		visit(group[0].Name, tok, group[1:])
		group = nil
	}
	for lines := json.NewDecoder(unzipped); lines.More(); {
		var a answer
		check(t, lines.Decode(&a))
		if a.Tokenizer != nil && group != nil {
			flush()
		}
		group = append(group, a)
	}
	flush()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReference(t *testing.T) {
	path := os.Getenv("ORTGO_TOKENIZER_ANSWERS")
	if path == "" {
		path = keptAnswers
	}
	count := 0
	eachTokenizer(t, path, func(name string, tok *tokenizer.Tokenizer, answers []answer) {
		count += len(answers)
		t.Run(name, func(t *testing.T) {
			for _, a := range answers {
				if a.Texts != nil {
					compareEncoding(t, tok, a)
				}
				for i, want := range a.Decoded {
					got := decodeBothWays(t, tok, a.IDs, []tokenizer.DecodeOption{tokenizer.KeepSpecial()}[:i]...)
					if got != want {
						t.Fatalf("%v decodes to %+q, want %+q", a.IDs, got, want)
					}
				}
			}
		})
	})
	t.Logf("compared %d cases", count)
}

func (a answer) encode(tok *tokenizer.Tokenizer, options ...tokenizer.Option) (*tokenizer.Encoding, error) {
	options = append(options, tokenizer.WithMaxLength(a.MaxLength))
	if a.NoTemplate {
		options = append(options, tokenizer.WithoutTemplate())
	}
	if a.Left {
		options = append(options, tokenizer.WithTruncationLeft())
	}
	if len(a.Texts) == 2 {
		return tok.EncodePair(a.Texts[0], a.Texts[1], options...)
	}
	return tok.Encode(a.Texts[0], options...)
}

func compareEncoding(t *testing.T, tok *tokenizer.Tokenizer, a answer) {
	t.Helper()
	got, err := a.encode(tok)
	check(t, err)
	compare(t, a, "ids", got.IDs, a.IDs)
	compare(t, a, "offsets", got.Offsets, a.Offsets)
	compare(t, a, "type ids", got.TypeIDs, a.TypeIDs)
	compare(t, a, "words", got.Words, a.Words)
	compare(t, a, "sequences", got.Sequences, a.Sequences)
	got, err = a.encode(tok, tokenizer.WithIDsOnly())
	check(t, err)
	compare(t, a, "ids alone", got.IDs, a.IDs)
}

func compare[T comparable](t *testing.T, a answer, what string, got, want []T) {
	t.Helper()
	if slices.Equal(got, want) {
		return
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	near := a.Texts
	if len(near) == 1 && len(near[0]) > 200 && i < len(a.Offsets) {
		near = []string{near[0][max(0, a.Offsets[i][0]-20):]}
	}
	t.Fatalf("%+.200q (maximum %d): from token %d the %s are %v, want %v",
		near, a.MaxLength, i, what, got[i:min(i+8, len(got))], want[i:min(i+8, len(want))])
}

// decodeBothWays decodes ids, and checks that a stream gives the same text in whole characters.
func decodeBothWays(t *testing.T, tok *tokenizer.Tokenizer, ids []int32, options ...tokenizer.DecodeOption) string {
	t.Helper()
	whole, err := tok.Decode(ids, options...)
	check(t, err)
	stream := tok.NewStream(options...)
	var pieces []string
	for _, id := range ids {
		piece, err := stream.Next(id)
		check(t, err)
		pieces = append(pieces, piece)
	}
	pieces = append(pieces, stream.Flush())
	if strings.Join(pieces, "") != whole || slices.ContainsFunc(pieces, func(p string) bool { return !utf8.ValidString(p) }) {
		t.Fatalf("%v streams as %+q, but decodes to %+q", ids, pieces, whole)
	}
	return whole
}
