// Generate continues a text with a language model, by always taking the likeliest token. The Runner
// keeps the key-value cache, so after the prompt each run reads one token and writes only its part.
//
//	PYTHONPATH=.. python -m tools.models.example_models generate models/distilgpt2
//	go run ./generate "The tide comes in because"
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
	"github.com/ortgo/ortgo/tokenizer"
)

func main() {
	log.SetFlags(0)
	folder := flag.String("model", "models/distilgpt2", "a folder with model.onnx and tokenizer.json")
	limit := flag.Int("tokens", 40, "the most tokens to add")
	chat := flag.Bool("chat", false, "put the prompt as a question to a model that was tuned on ChatML")
	flag.Parse()
	if flag.NArg() != 1 || flag.Arg(0) == "" {
		log.Fatal("usage: generate [-model FOLDER] [-tokens N] [-chat] PROMPT")
	}
	prompt := flag.Arg(0)
	if *chat {
		prompt = "<|im_start|>user\n" + prompt + "<|im_end|>\n<|im_start|>assistant\n"
	}
	if err := run(context.Background(), *folder, prompt, *limit, os.Stdout); err != nil {
		log.Fatal(err)
	}
	fmt.Println()
}

func run(ctx context.Context, folder, prompt string, limit int, out io.Writer) error {
	t, err := tokenizer.Open(folder)
	if err != nil {
		return err
	}
	encoding, err := t.Encode(prompt)
	if err != nil {
		return err
	}
	if len(encoding.IDs) == 0 {
		return errors.New("the prompt has no tokens")
	}
	s, err := session.Open(filepath.Join(folder, "model.onnx"))
	if err != nil {
		return err
	}
	defer s.Close()
	d, err := newDecoder(s)
	if err != nil {
		return err
	}
	defer d.runner.Close()

	var ids []int64
	for _, id := range encoding.IDs {
		ids = append(ids, int64(id))
	}
	text := t.NewStream() // a token may end in the middle of a character
	for range limit {
		id, err := d.next(ctx, ids)
		if err != nil {
			return err
		}
		if t.IsSpecial(int32(id)) { // such as the end of the text
			break
		}
		piece, err := text.Next(int32(id))
		if err != nil {
			return err
		}
		fmt.Fprint(out, piece)
		ids = append(ids[:0], id)
	}
	_, err = fmt.Fprint(out, text.Flush())
	return err
}

// A decoder holds one text. Many may share a Session.
type decoder struct {
	runner          *session.Runner
	mask, positions []int64 // of every token so far
}

// newDecoder makes each output present.X the next run's past_key_values.X, and starts those empty.
func newDecoder(s *session.Session) (*decoder, error) {
	var options []session.RunOption
	empty := session.Values{}
	for _, input := range s.Inputs() {
		name, isCache := strings.CutPrefix(input.Name, "past_key_values.")
		dims := input.Type.Dims // batch, heads, tokens, size of a head
		if !isCache || len(dims) != 4 {
			continue
		}
		cache, err := tensor.New(input.Type.DType, 1, dims[1].Size, 0, dims[3].Size)
		if err != nil {
			return nil, err
		}
		empty[input.Name] = cache
		options = append(options, session.WithState("present."+name, input.Name))
	}
	if len(empty) == 0 {
		return nil, errors.New("the model has no inputs named past_key_values.*: export it with its cache")
	}
	r, err := s.NewRunner(options...)
	if err != nil {
		return nil, err
	}
	for name, cache := range empty {
		if err := r.Bind(name, cache); err != nil {
			return nil, err
		}
	}
	return &decoder{runner: r}, nil
}

// next adds tokens to the text, and returns the likeliest to follow.
func (d *decoder) next(ctx context.Context, ids []int64) (int64, error) {
	past := len(d.positions)
	for i := range ids {
		d.mask, d.positions = append(d.mask, 1), append(d.positions, int64(past+i))
	}
	err := errors.Join(d.bind("input_ids", ids), d.bind("attention_mask", d.mask), d.bind("position_ids", d.positions[past:]))
	if err != nil {
		return 0, err
	}
	if err := d.runner.Run(ctx); err != nil {
		return 0, fmt.Errorf("at token %d: %w", len(d.positions), err)
	}
	output, err := d.runner.Output("logits")
	if err != nil {
		return 0, err
	}
	logits, err := tensor.Data[float32](output) // a row for each of ids
	if err != nil {
		return 0, err
	}
	last := logits[len(logits)-len(logits)/len(ids):]
	return int64(slices.Index(last, slices.Max(last))), nil
}

func (d *decoder) bind(name string, row []int64) error {
	t, err := tensor.Of(row, 1, len(row))
	if err != nil {
		return err
	}
	return d.runner.Bind(name, t)
}
