package main

import (
	"bufio"
	"io"
	"strings"
	"testing"

	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
)

func enterTokenizer(t *testing.T) {
	t.Helper()
	file := []byte(`{"added_tokens": [{"content": "[SEP]", "special": true}], "pre_tokenizer": {"type": "BertPreTokenizer"},
		"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
		"model": {"type": "WordPiece", "unk_token": "?", "vocab": {"?": 0, "[CLS]": 1, "[SEP]": 2, "é": 3, "##t": 4, "\u001b": 15}}}`)
	t.Chdir(Write(t, map[string][]byte{"bert/tokenizer.json": file, "bert/model.onnx": nil, "other.json": file, "config.json": []byte("{}")}))
}

func TestTokenize(t *testing.T) {
	enterTokenizer(t)
	const word = `{"ids":[1,3,4,2],"offsets":[[0,0],[0,2],[2,3],[0,0]]}` + "\n"
	checkCommands(t, []commandCase{
		{"tokenize", 2, "", "at least 1"},
		{"tokenize bert ét --jsonl", 0, word, ""},
		{"tokenize bert/model.onnx ét --jsonl", 0, word, ""},
		{"tokenize other.json ét --jsonl", 0, word, ""},
		{"tokenize bert é \x1b --no-template", 0, "  3  0:2  \"é\"\n\n  15  0:1  \"\\x1b\"\n", ""},
		{"tokenize bert étt --jsonl --max-length 3", 0, `{"ids":[1,3,2],"offsets":[[0,0],[0,2],[0,0]],"cut":2}`, ""},
		{"tokenize bert [SEP] --jsonl", 0, `"ids":[1,2,2]`, ""},
		{"tokenize bert [SEP] --jsonl --plain-text", 0, `"ids":[1,0,0,0,2]`, ""},
		{"tokenize bert é --max-length 1", 1, "", "text 1: a maximum length of 1"},
		{"tokenize bert \xe9t", 2, "", "text 1 is not in UTF-8"},
		{"tokenize bert é --max-length -1", 2, "", "negative"},
		{"tokenize config.json é", 1, "", `config.json: not a tokenizer.json: it has no "model"`},
		{"tokenize . é", 1, "", "tokenizer.json"},
	})
}

func tokenizeStream(in io.Reader, out io.Writer, flags ...string) error {
	c := tokenizeCommand()
	c.SilenceUsage, c.SilenceErrors = true, true
	c.SetArgs(append(flags, "other.json", "--no-template"))
	c.SetIn(in)
	c.SetOut(out)
	return c.Execute()
}

func TestTokenizeReadsLines(t *testing.T) {
	enterTokenizer(t)
	const first, empty = `{"ids":[3],"offsets":[[0,2]]}` + "\n", `{"ids":[],"offsets":[]}` + "\n"
	for _, c := range []struct{ flag, in, out, err string }{
		{"--jsonl", "\"é\"\n\n\"\"", first + empty, ""},
		{"--jsonl", "\ufeff\"\\u00e9\"\r\n", first, ""},
		{"--jsonl", "\xff\xfe\"\x00\xe9\x00\"\x00\r\x00\n\x00", first, ""},
		{"--jsonl", "\"é\"\nnull\n", first, "line 2 is not a JSON string"},
		{"--jsonl", "\"é\n", "", "line 1 is not a JSON string: unexpected end"},
		{"--jsonl=false", "é\r\n\xe9\n", "  3  0:2  \"é\"\n", "line 2 is not text in UTF-8"},
	} {
		var out strings.Builder
		err := tokenizeStream(strings.NewReader(c.in), &out, c.flag)
		if out.String() != c.out || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
			t.Errorf("%q gives %q, %v; want %q, %q", c.in, &out, err, c.out, c.err)
		}
	}
}

func TestTokenizeAnswersBeforeTheInputEnds(t *testing.T) {
	enterTokenizer(t)
	in, questions := io.Pipe()
	answers, out := io.Pipe()
	defer func() { _ = questions.Close() }()
	go func() { out.CloseWithError(tokenizeStream(in, out, "--jsonl")) }()
	go questions.Write([]byte("\"é\"\n")) //nolint:errcheck // the answer shows that it was read
	if line, err := bufio.NewReader(answers).ReadString('\n'); !strings.Contains(line, "[3]") {
		t.Errorf("got %q, %v", line, err)
	}
}
