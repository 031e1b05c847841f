package openai

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// EmbeddingsRequest is the body for /v1/embeddings. The last two fields are as in Text Embeddings Inference.
type EmbeddingsRequest struct {
	Common
	Input      Texts  `json:"input"`
	Format     string `json:"encoding_format"`
	Dimensions *int   `json:"dimensions"`
	Truncate   bool   `json:"truncate"`
	PromptName string `json:"prompt_name"`
}

// Check is for Request.
func (r *EmbeddingsRequest) Check() error {
	switch {
	case len(r.Input) == 0:
		return errors.New(`"input" must be a string, or a list of one or more`)
	case r.Format != "" && r.Format != "float" && r.Format != "base64":
		return fmt.Errorf(`"encoding_format" takes "float" or "base64", not %.40q`, r.Format)
	case r.Dimensions != nil && *r.Dimensions < 1:
		return errors.New(`"dimensions" must be at least 1`)
	}
	return nil
}

// Embedding has numbers, or their bytes, which encoding/json writes in base64.
type Embedding struct {
	Object string `json:"object"`
	Index  int    `json:"index"`
	Vector any    `json:"embedding"`
}

// Answer puts the vectors in the form that was asked for. It may change them.
func (r *EmbeddingsRequest) Answer(model string, vectors [][]float32, tokens int) (List[Embedding], error) {
	list := List[Embedding]{Object: "list", Data: make([]Embedding, len(vectors)), Model: model, Usage: Usage{tokens, tokens}}
	for i, vector := range vectors {
		if r.Dimensions != nil && *r.Dimensions > len(vector) {
			return list, fmt.Errorf(`"dimensions" is %d, but the model's vectors have %d`, *r.Dimensions, len(vector))
		} else if r.Dimensions != nil {
			vector = shorten(vector, *r.Dimensions)
		}
		list.Data[i] = Embedding{"embedding", i, vector}
		if r.Format == "base64" {
			list.Data[i].Vector, _ = binary.Append(nil, binary.LittleEndian, vector) // it takes any slice of numbers
		}
	}
	return list, nil
}

// shorten keeps a vector's first dimensions, and its Euclidean length.
func shorten(vector []float32, dimensions int) []float32 {
	var kept, whole float64
	for i, x := range vector {
		whole += float64(x) * float64(x)
		if i < dimensions {
			kept = whole
		}
	}
	for i := 0; i < dimensions && kept > 0; i++ {
		vector[i] *= float32(math.Sqrt(whole / kept))
	}
	return vector[:dimensions]
}
