// Embeddings ranks sentences by how close their meaning is to the first one's, with all-MiniLM-L6-v2.
// It downloads the model from Hugging Face once, unless -model names a folder that has it.
//
//	go run ./embeddings "Why does the sea rise?" "Yeast makes bread rise." "The Moon causes tides."
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/gomlx/go-huggingface/hub"
	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const (
	repository = "Xenova/all-MiniLM-L6-v2"
	maxTokens  = 256 // where sentence-transformers cuts a text for this model
)

func main() {
	log.SetFlags(0)
	folder := flag.String("model", "", "a folder with onnx/model.onnx and tokenizer.json (default: download "+repository+")")
	flag.Parse()
	if flag.NArg() < 2 {
		log.Fatal("usage: embeddings [-model FOLDER] QUERY SENTENCE...")
	}
	e, err := open(*folder)
	if err != nil {
		log.Fatal(err)
	}
	defer e.session.Close()

	vectors, err := e.embed(context.Background(), flag.Args())
	if err != nil {
		log.Fatal(err)
	}
	printRanking(os.Stdout, vectors[0], vectors[1:], flag.Args()[1:])
}

// An embedder is safe from many goroutines, so a server needs only one.
type embedder struct {
	tokenizer *hftokenizer.Tokenizer
	session   *session.Session
}

func open(folder string) (e embedder, err error) {
	paths := []string{filepath.Join(folder, "tokenizer.json"), filepath.Join(folder, "onnx", "model.onnx")}
	if folder == "" {
		if paths, err = hub.New(repository).DownloadFiles("tokenizer.json", "onnx/model.onnx"); err != nil {
			return e, err
		}
	}
	if e.tokenizer, err = hftokenizer.NewFromFile(nil, paths[0]); err != nil {
		return e, err
	}
	e.session, err = session.Open(paths[1])
	return e, err
}

// embed returns a vector of length 1 for each text. The texts run as one batch.
func (e embedder) embed(ctx context.Context, texts []string) ([][]float32, error) {
	rows := make([][]int, len(texts))
	for i, text := range texts {
		rows[i] = e.tokenize(text)
	}
	inputs, err := batch(rows)
	if err != nil {
		return nil, err
	}
	outputs, err := e.session.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	states, err := tensor.Data[float32](outputs["last_hidden_state"])
	if err != nil {
		return nil, err
	}
	shape := outputs["last_hidden_state"].(*tensor.Tensor).Shape()
	longest, width := shape.Dim(1), shape.Dim(2)

	vectors := make([][]float32, len(rows))
	for i, row := range rows {
		vectors[i] = pool(states[i*longest*width:][:len(row)*width], width) // without the padding
	}
	return vectors, nil
}

func (e embedder) tokenize(text string) []int {
	ids := e.tokenizer.Encode(strings.Map(clean, text))
	if len(ids) > maxTokens {
		ids = slices.Delete(ids, maxTokens-1, len(ids)-1) // the last token is the separator
	}
	return ids
}

// clean does what BERT's tokenizer does to invisible characters, such as the soft hyphen. The library
// leaves them in, which makes their word unknown.
func clean(r rune) rune {
	switch {
	case unicode.In(r, unicode.Cf, unicode.Co):
		return -1
	case unicode.Is(unicode.Z, r):
		return ' '
	}
	return r
}

// batch pads the rows to the longest, and masks the padding.
func batch(rows [][]int) (session.Values, error) {
	longest := 0
	for _, row := range rows {
		longest = max(longest, len(row))
	}
	size := len(rows) * longest
	ids, mask, types := make([]int64, size), make([]int64, size), make([]int64, size)
	for i, row := range rows {
		for j, id := range row {
			ids[i*longest+j], mask[i*longest+j] = int64(id), 1
		}
	}
	inputs := session.Values{}
	for name, data := range map[string][]int64{"input_ids": ids, "attention_mask": mask, "token_type_ids": types} {
		t, err := tensor.Of(data, len(rows), longest)
		if err != nil {
			return nil, err
		}
		inputs[name] = t
	}
	return inputs, nil
}

// pool returns the direction of the mean of the tokens' states.
func pool(states []float32, width int) []float32 {
	sum := make([]float32, width)
	for i, x := range states {
		sum[i%width] += x
	}
	length := float32(math.Sqrt(float64(dot(sum, sum))))
	for i := range sum {
		sum[i] /= length
	}
	return sum
}

func dot(a, b []float32) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func printRanking(out io.Writer, query []float32, vectors [][]float32, texts []string) {
	type match struct {
		cosine float32
		text   string
	}
	matches := make([]match, len(texts))
	for i, text := range texts {
		matches[i] = match{dot(query, vectors[i]), text}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.cosine, a.cosine) })
	for _, m := range matches {
		fmt.Fprintf(out, "%6.3f  %s\n", m.cosine, m.text)
	}
}
