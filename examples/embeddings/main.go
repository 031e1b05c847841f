// Embeddings ranks sentences by how close their meaning is to the first one's, with all-MiniLM-L6-v2.
// It downloads the model from Hugging Face once, unless -model names a folder or another model there.
//
//	go run ./embeddings "Why does the sea rise?" "Yeast makes bread rise." "The Moon causes tides."
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/ortgo/ortgo/pipeline"
)

func main() {
	log.SetFlags(0)
	model := flag.String("model", "hf:Xenova/all-MiniLM-L6-v2", "a folder with onnx/model.onnx and tokenizer.json, or hf:OWNER/NAME")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Fatal("usage: embeddings [-model MODEL] QUERY SENTENCE...")
	}
	if err := run(context.Background(), *model, flag.Args(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, model string, texts []string, out io.Writer) error {
	// An Embedder is safe from many goroutines, so a server needs only one.
	embedder, err := pipeline.NewEmbedder(ctx, model, pipeline.WithNormalization(true))
	if err != nil {
		return err
	}
	defer embedder.Close()

	vectors, err := embedder.Embed(ctx, texts)
	if err != nil {
		return err
	}
	printRanking(out, vectors[0], vectors[1:], texts[1:])
	return nil
}

// printRanking takes vectors of length 1, whose dot product is their cosine.
func printRanking(out io.Writer, query []float32, vectors [][]float32, texts []string) {
	cosines := make([]float32, len(vectors))
	for i, vector := range vectors {
		for j, x := range vector {
			cosines[i] += query[j] * x
		}
	}
	for _, match := range pipeline.Rank(cosines, 0) {
		fmt.Fprintf(out, "%6.3f  %s\n", match.Score, texts[match.Index])
	}
}
