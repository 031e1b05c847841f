package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/hub"
	"github.com/ortgo/ortgo/tokenizer"
)

func tokenizeCommand() *cobra.Command {
	var jsonl, noTemplate, plain bool
	var maxLength int
	c := &cobra.Command{
		Use:   "tokenize MODEL_OR_TOKENIZER_JSON [TEXT...]",
		Short: "Show the tokens of texts",
		Long: `Show the tokens of each TEXT, or else of each line of standard input: their ids,
their offsets in bytes of the text, and their spelling in the vocabulary.`,
		Example: `  ortgo tokenize hf:Xenova/all-MiniLM-L6-v2 "Tokenizers split words."
  ortgo tokenize tokenizer.json --jsonl < texts.jsonl   # a JSON string on each line`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.FixedCompletions([]string{"json", "onnx"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(c *cobra.Command, args []string) error {
			if maxLength < 0 {
				return usagef("--max-length must not be negative")
			}
			tok, err := openTokenizer(c, args[0])
			if err != nil {
				return err
			}
			p := tokenPrinter{tok: tok, jsonl: jsonl, out: bufio.NewWriterSize(c.OutOrStdout(), 64<<10)}
			p.options = []tokenizer.Option{tokenizer.WithMaxLength(maxLength)}
			if noTemplate {
				p.options = append(p.options, tokenizer.WithoutTemplate())
			}
			if plain {
				p.options = append(p.options, tokenizer.WithPlainText())
			}
			if len(args) > 1 {
				err = p.printTexts(args[1:])
			} else {
				err = p.printLines(c.InOrStdin())
			}
			flushed := p.out.Flush()
			if err != nil {
				return err
			}
			return flushed
		},
	}
	c.Flags().BoolVar(&jsonl, "jsonl", false, `read a JSON string on each line, and print {"ids": [...], "offsets": [...]} for each text`)
	c.Flags().BoolVar(&noTemplate, "no-template", false, "leave out the tokens that the model wants around a text, such as [CLS]")
	c.Flags().BoolVar(&plain, "plain-text", false, "read special tokens in the text, such as [SEP], as ordinary characters")
	c.Flags().IntVar(&maxLength, "max-length", 0, "keep only the first `N` tokens of each text")
	return c
}

// openTokenizer reads a tokenizer.json, or the one that belongs to a model.
func openTokenizer(c *cobra.Command, name string) (*tokenizer.Tokenizer, error) {
	if !strings.HasPrefix(name, hub.Prefix) && !isModel(name) {
		return tokenizer.Open(name)
	}
	model, err := hub.Open(c.Context(), strings.TrimSuffix(name, "/tokenizer.json"), hubOptions(c)...)
	if err != nil {
		return nil, err
	}
	path, err := model.File(c.Context(), "tokenizer.json")
	if err != nil {
		return nil, err
	}
	return tokenizer.Open(path)
}

// isModel is also true of a name that is not there, for which hub has the better message.
func isModel(name string) bool {
	info, err := os.Stat(name)
	return strings.EqualFold(filepath.Ext(name), ".onnx") || err == nil && info.IsDir() || err != nil && filepath.Ext(name) != ".json"
}

type tokenPrinter struct {
	tok     *tokenizer.Tokenizer
	options []tokenizer.Option
	jsonl   bool
	out     *bufio.Writer
	printed bool
}

func (p *tokenPrinter) printTexts(texts []string) error {
	for i, text := range texts {
		if err := checkText(fmt.Sprintf("text %d", i+1), text); err != nil {
			return err
		}
		if err := p.print(text); err != nil {
			return fmt.Errorf("text %d: %w", i+1, err)
		}
	}
	return nil
}

// flushingReader sends the results so far before it waits for input, so that a program can take turns with the command.
type flushingReader struct {
	in  io.Reader
	out *bufio.Writer
}

func (r flushingReader) Read(buffer []byte) (int, error) {
	err := r.out.Flush()
	if err != nil {
		return 0, err
	}
	return r.in.Read(buffer)
}

func (p *tokenPrinter) printLines(in io.Reader) error {
	for line, err := range textfile.Lines(bufio.NewReaderSize(flushingReader{in, p.out}, 64<<10), p.jsonl) {
		if err != nil {
			return err
		}
		if err := p.print(line.Text); err != nil {
			return fmt.Errorf("line %d: %w", line.Number, err)
		}
	}
	return nil
}

func (p *tokenPrinter) print(text string) error {
	e, err := p.tok.Encode(text, p.options...)
	if err != nil {
		return err
	}
	if p.jsonl {
		_, err = p.out.Write(appendEncoding(p.out.AvailableBuffer(), e))
		return err
	}
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', tabwriter.AlignRight)
	if p.printed {
		fmt.Fprintln(table)
	}
	p.printed = true
	for i, id := range e.IDs {
		token, _ := p.tok.Token(id)
		fmt.Fprintf(table, "%d\t%d:%d\t  %s\n", id, e.Offsets[i][0], e.Offsets[i][1], strconv.QuoteToGraphic(token))
	}
	return table.Flush()
}

// appendEncoding writes a line of JSON by hand, since encoding/json would take longer than tokenizing does.
func appendEncoding(b []byte, e *tokenizer.Encoding) []byte {
	b = append(slices.Grow(b, 20*len(e.IDs)), `{"ids":[`...)
	for i, id := range e.IDs {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(b, int64(id), 10)
	}
	b = append(b, `],"offsets":[`...)
	for i, offsets := range e.Offsets {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendInt(append(b, '['), int64(offsets[0]), 10)
		b = strconv.AppendInt(append(b, ','), int64(offsets[1]), 10)
		b = append(b, ']')
	}
	b = append(b, ']')
	if e.Truncated() {
		b = strconv.AppendInt(append(b, `,"cut":`...), int64(e.Cut[0]), 10)
	}
	return append(b, "}\n"...)
}
