// Generate continues a text with a language model, or answers it, by always taking the likeliest token.
//
//	PYTHONPATH=.. python -m tools.models.example_models generate models/distilgpt2
//	go run ./generate "The tide comes in because"
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/ortgo/ortgo/generate"
)

func main() {
	log.SetFlags(0)
	folder := flag.String("model", "models/distilgpt2", "a language model's folder, or hf:OWNER/NAME")
	limit := flag.Int("tokens", 40, "the most tokens to add")
	chat := flag.Bool("chat", false, "put the prompt as a question, in the model's chat template")
	flag.Parse()
	if flag.NArg() != 1 || flag.Arg(0) == "" {
		log.Fatal("usage: generate [-model FOLDER] [-tokens N] [-chat] PROMPT")
	}
	if err := run(context.Background(), *folder, flag.Arg(0), *chat, *limit, os.Stdout); err != nil {
		log.Fatal(err)
	}
	fmt.Println()
}

func run(ctx context.Context, folder, prompt string, chat bool, limit int, out io.Writer) error {
	m, err := generate.Open(ctx, folder, generate.WithMaxTokens(limit), generate.WithTemperature(0))
	if err != nil {
		return err
	}
	defer m.Close()

	pieces := m.Complete(ctx, prompt)
	if chat {
		pieces = m.Chat(ctx, []generate.Message{{Role: "user", Content: prompt}})
	}
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		fmt.Fprint(out, piece.Text)
	}
	return nil
}
