package tokenizer_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ortgo/ortgo/tokenizer"
)

const (
	wordPiece = `"model": {"type": "WordPiece", "unk_token": "[UNK]",
		"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "b": 4, "##b": 5, "\ufffd": 6}}`
	bert = `{` + wordPiece + `, "pre_tokenizer": {"type": "WhitespaceSplit"}, "decoder": {"type": "WordPiece", "prefix": "##"},
		"added_tokens": [{"content": "[SEP]", "special": true}, {"content": "[CLS]", "special": true}, {"content": "new"}],
		"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
		"truncation": {"max_length": 3}, "padding": {"strategy": {"Fixed": 9}, "pad_id": 4}}`
)

func parse(t testing.TB, file string) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Parse([]byte(file))
	check(t, err)
	return tok
}

func Example() {
	tok, _ := tokenizer.Parse([]byte(bert))
	enc, _ := tok.Encode("abb a")
	text, _ := tok.Decode(enc.IDs)
	fmt.Println(enc.IDs, enc.Offsets, text)
	// Output: [1 3 5 5 3 2] [[0 0] [0 1] [1 2] [2 3] [4 5] [0 0]] abb a
}

func TestOpenAndLookUp(t *testing.T) {
	folder := t.TempDir()
	check(t, os.WriteFile(filepath.Join(folder, "tokenizer.json"), []byte("\ufeff"+bert), 0o600))
	tok, err := tokenizer.Open(folder)
	check(t, err)
	got := fmt.Sprintln(tok.ID("##b")) + fmt.Sprintln(tok.ID("new")) + fmt.Sprintln(tok.ID("##")) +
		fmt.Sprintln(tok.Token(7)) + fmt.Sprintln(tok.Token(8)) + fmt.Sprintln(tok.Token(-1)) + fmt.Sprintln(tok.PadID()) +
		fmt.Sprint(tok.Size(), tok.MaxLength(), tok.TemplateLength(false), tok.TemplateLength(true), tok.IsSpecial(2), tok.IsSpecial(7), tok.IsSpecial(-1))
	if want := "5 true\n7 true\n-1 false\nnew true\n false\n false\n4 true\n8 3 2 3 true false false"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := tok.Decode([]int32{3, 8}); err == nil || !strings.Contains(err.Error(), "token 1: the id 8") {
		t.Errorf("an unknown id gives %v", err)
	}
}

func TestPairAndBadBytes(t *testing.T) {
	got, err := parse(t, bert).EncodePair("ab \xff", "\xe2\x82 [SEP]")
	check(t, err)
	want := &tokenizer.Encoding{
		IDs:       []int32{1, 3, 5, 6, 2, 0, 2, 2},
		Offsets:   [][2]int{{}, {0, 1}, {1, 2}, {3, 4}, {}, {0, 2}, {3, 8}, {}},
		TypeIDs:   []int32{0, 0, 0, 0, 0, 1, 1, 1},
		Special:   []bool{true, false, false, false, true, false, false, true},
		Words:     []int32{-1, 0, 0, 1, -1, 0, 1, -1},
		Sequences: []int8{-1, 0, 0, 0, -1, 1, 1, -1},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTruncation(t *testing.T) {
	tok := parse(t, bert)
	for _, c := range []struct {
		length int
		how    tokenizer.Truncation
		want   string
	}{
		{0, tokenizer.LongestFirst, "[1 3 3 3 3 2 4 4 2] [0 0] false"},
		{8, tokenizer.LongestFirst, "[1 3 3 3 2 4 4 2] [1 0] true"},
		{6, tokenizer.LongestFirst, "[1 3 3 2 4 2] [2 1] true"},
		{6, tokenizer.OnlyFirst, "[1 3 2 4 4 2] [3 0] true"},
		{8, tokenizer.OnlySecond, "[1 3 3 3 3 2 4 2] [0 1] true"},
		{7, tokenizer.OnlySecond, "the text is too long: 2 tokens must go"},
		{2, tokenizer.LongestFirst, "a maximum length of 2 leaves no room"},
		{8, 3, "there is no truncation 3"},
	} {
		e, err := tok.EncodePair("a a a a", "b b", tokenizer.WithMaxLength(c.length), tokenizer.WithTruncation(c.how))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(e.IDs, e.Cut, e.Truncated())
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%d tokens by %d: got %s, want %s", c.length, c.how, got, c.want)
		}
	}
}

// In each of these the model itself can spell the special token, so it is not enough to skip the search for it.
func TestPlainTextGivesNoSpecialToken(t *testing.T) {
	const bpe = `"type": "BPE", "vocab": {"?": 0, "<s>": 1, "<": 2, "s": 3, ">": 4, "<s": 5}, "merges": ["< s", "<s >"]`
	for model, want := range map[string][]int32{
		`{"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["<s>", 0], ["<", -1], ["s>", -1]]}`: {2, 3},
		`{"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0, "<s>": 1, "<": 2, "##s>": 3}}`:  {2, 3},
		`{"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "<s>": 1}}`:                     {0},
		`{` + bpe + `}`: {5, 4},
		`{` + bpe + `, "ignore_merges": true}, "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}`: {5, 4},
	} {
		tok := parse(t, `{"normalizer": {"type": "Lowercase"}, "added_tokens": [{"content": "<s>", "special": true}], "model": `+model+`}`)
		for _, text := range []string{"<S>", "<s>", "<S>"} {
			usual, err := tok.Encode(text)
			check(t, err)
			plain, err := tok.Encode(text, tokenizer.WithPlainText())
			check(t, err)
			if !slices.Equal(usual.IDs, []int32{1}) || !slices.Equal(plain.IDs, want) {
				t.Errorf("%s: %s gives %v, and as plain text %v; want [1] and %v", model, text, usual.IDs, plain.IDs, want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	with := func(part string) string { return `{` + wordPiece + `, ` + part + `}` }
	regex := func(source string) string {
		return with(`"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "` + source + `"}}`)
	}
	unsupported := map[string]string{
		with(`"version": "2.0"`): `version "2.0"`,
		with(`"normalizer": {"type": "Sequence", "normalizers": [{"type": "Rot13"}]}`):                     `normalizer "Rot13"`,
		with(`"pre_tokenizer": {"type": "UnicodeScripts"}`):                                                `pre-tokenizer "UnicodeScripts"`,
		with(`"post_processor": {}`):                                                                       `post-processor ""`,
		with(`"decoder": {"type": "Morse"}`):                                                               `decoder "Morse"`,
		with(`"pre_tokenizer": {"type": "Punctuation", "behavior": "Kept"}`):                               `behavior "Kept"`,
		with(`"normalizer": {"type": "Nmt"}, "added_tokens": [{"content": "\u0001", "normalized": true}]`): "leaves nothing",
		regex(`\\p{Han}`):             `property "Han"`,
		regex(`(a)\\1`):               `escape \1`,
		regex(`(?x) a`):               `group "(?x"`,
		regex(`[[:alpha:]]`):          "POSIX",
		regex(`(?i)mass`):             `"ss"`,
		`{"model": {"type": "Char"}}`: `model "Char"`,
		`{"model": {"vocab": {"a": 0}, "merges": [], "dropout": 0.1}}`: "dropout",
	}
	damaged := map[string]string{
		"":                              "not a tokenizer.json",
		"{\n\n<":                        "line 3",
		"\n\x0e\n\x05<unk>\x15\x00\xff": "not text",
		"version https://git-lfs.github.com/spec":           "git lfs pull",
		`{"model_max_length": 512}`:                         `no "model"`,
		`{"model": {"vocab": {"a": -1}}}`:                   "entry 1",
		`{"model": {"vocab": [["a", "b"]]}}`:                "entry 1",
		`{"model": {"vocab": {"a": 2000000000}}}`:           "the id 2000000000",
		`{"model": {"vocab": {"a": 0}, "unk_token": "b"}}`:  "unk_token",
		`{"model": {"vocab": [["a", 0]], "unk_id": 1}}`:     "unk_id 1",
		`{"model": {"vocab": {"a": 0}, "merges": ["a a"]}}`: `merge 1, of "a" and "a"`,
		`{"model": {"vocab": {"a": 0}, "merges": [["a"]]}}`: "merge 1 is not a pair",
		regex(`(a`): "not closed",
		regex(`[a`): "ends too soon",
		with(`"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////wAAAAA="}`):           "damaged",
		with(`"post_processor": {"type": "BertProcessing", "cls": ["a", 3], "sep": ["b", 9]}`):          "the id 9",
		with(`"post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {"id": "B"}}]}`): "template",
	}
	for i, files := range []map[string]string{unsupported, damaged} {
		for file, want := range files {
			_, err := tokenizer.Parse([]byte(file))
			if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, errors.ErrUnsupported) != (i == 0) {
				t.Errorf("%s: got %v, want %q", file, err, want)
			}
		}
	}
}

func TestStreamHoldsBackOnlyPartsOfCharacters(t *testing.T) {
	stream := parse(t, `{"decoder": {"type": "ByteLevel"}, "model": {"vocab": {"aâ": 0, "Ĥ": 1, "¬b": 2}, "merges": []}}`).NewStream()
	var got []string
	for _, id := range []int32{0, 1, 2, 0, 1} {
		piece, err := stream.Next(id)
		check(t, err)
		got = append(got, piece)
	}
	if want := []string{"a", "", "€b", "a", "", "\ufffd"}; !slices.Equal(append(got, stream.Flush()), want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestManyGoroutines(t *testing.T) {
	eachTokenizer(t, keptAnswers, func(name string, tok *tokenizer.Tokenizer, answers []answer) {
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				for _, a := range answers {
					if a.Texts == nil {
						continue
					}
					got, err := a.encode(tok)
					if err != nil || !slices.Equal(got.IDs, a.IDs) || !slices.Equal(got.Offsets, a.Offsets) {
						t.Errorf("%s: %q gives %v, %v", name, a.Texts, got, err)
					}
				}
			})
		}
		group.Wait()
	})
}
