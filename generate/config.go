package generate

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
)

// modelConfig is the part of config.json that matters outside the network.
type modelConfig struct {
	Type           string   `json:"model_type"`
	Architectures  []string `json:"architectures"`
	EncoderDecoder bool     `json:"is_encoder_decoder"`
	Positions      int      `json:"max_position_embeddings"`
	GPTPositions   int      `json:"n_positions"`
	Hidden         int      `json:"hidden_size"`
	Heads          int      `json:"num_attention_heads"`
	KVHeads        int      `json:"num_key_value_heads"`
	HeadSize       int      `json:"head_dim"`
	Vocabulary     int      `json:"vocab_size"`

	genAI genAIConfig
}

// genAIConfig is genai_config.json, which onnxruntime-genai's builder writes in place of config.json.
type genAIConfig struct {
	Model struct {
		Context    int              `json:"context_length"`
		Vocabulary int              `json:"vocab_size"`
		End        oneOrMore[int32] `json:"eos_token_id"`
		Decoder    struct {
			KVHeads  int `json:"num_key_value_heads"`
			HeadSize int `json:"head_size"`
		}
	}
	Search generationConfig
}

// generationConfig is generation_config.json. Older models have the same fields in config.json.
type generationConfig struct {
	End         oneOrMore[int32]  `json:"eos_token_id"`
	Sample      bool              `json:"do_sample"`
	Temperature *float64          `json:"temperature"`
	TopK        *int              `json:"top_k"`
	TopP        *float64          `json:"top_p"`
	MinP        float64           `json:"min_p"`
	Penalty     float64           `json:"repetition_penalty"`
	MaxTokens   int               `json:"max_new_tokens"`
	Stops       oneOrMore[string] `json:"stop_strings"`
	Suppressed  []int32           `json:"suppress_tokens"`
}

type oneOrMore[T any] []T

func (list *oneOrMore[T]) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && string(text) != "null" {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(list))
}

// readConfig fills f.config, and returns the model's own defaults.
func (f *folder) readConfig(ctx context.Context) (settings, error) {
	var old, g generationConfig
	if _, err := f.readJSON(ctx, "config.json", &f.config, &old); err != nil {
		return settings{}, err
	}
	genAI := &f.config.genAI
	built, err := f.readJSON(ctx, "genai_config.json", genAI)
	if err != nil {
		return settings{}, err
	}
	found, err := f.readJSON(ctx, "generation_config.json", &g)
	switch {
	case err != nil:
		return settings{}, err
	case !found && built:
		g = genAI.Search
	case !found:
		g = old
	}
	s := defaults()
	for _, ends := range [][]int32{old.End, genAI.Model.End, g.End} {
		if len(ends) > 0 {
			s.endTokens = ends
		}
	}
	if g.Sample {
		s.temperature, s.topK = *cmp.Or(g.Temperature, new(1.0)), *cmp.Or(g.TopK, new(transformersTopK))
		s.topP, s.minP = *cmp.Or(g.TopP, new(1.0)), g.MinP
	}
	s.penalty, s.defaultTokens, s.stops, s.suppressed = cmp.Or(g.Penalty, 1), g.MaxTokens, g.Stops, g.Suppressed
	return s, nil
}

// transformersTopK is what a configuration means that asks for sampling and leaves top_k out.
const transformersTopK = 50
