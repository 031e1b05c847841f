package generate

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/tensor"
)

// relativeContext bounds a model such as T5, whose positions are relative and have no end. Its encoder's table of
// biases grows with the square of the prompt.
const relativeContext = 2048

// textToText is the engine for a model such as T5.
type textToText struct {
	*seq2seq
	startToken int32
	context    int
}

func openTextToText(ctx context.Context, f *folder) (engine, error) {
	if f.config.Type == whisperType {
		return nil, f.unsupported("it is a model for speech: use ortgo transcribe, or OpenTranscriber")
	}
	var config struct {
		Start *int32 `json:"decoder_start_token_id"`
	}
	if err := f.readGenerationSettings(ctx, &config); err != nil {
		return nil, err
	}
	if config.Start == nil {
		return nil, f.unsupported("neither config.json nor generation_config.json gives decoder_start_token_id")
	}
	networks, err := openSeq2seq(ctx, f, "input_ids")
	if err != nil {
		return nil, err
	}
	return &textToText{networks, *config.Start, cmp.Or(f.settings.contextTokens, f.config.Positions, relativeContext)}, nil
}

// neutralSettings would change what an encoder-decoder model writes, if they had other values than these.
var neutralSettings = map[string]string{
	"num_beams": "1", "no_repeat_ngram_size": "0", "encoder_no_repeat_ngram_size": "0", "min_length": "0", "min_new_tokens": "0",
	"forced_bos_token_id": "null", "bad_words_ids": "[]", "sequence_bias": "[]", "condition_on_prev_tokens": "false",
	"no_speech_threshold": "null", "logprob_threshold": "null", "compression_ratio_threshold": "null",
}

// readGenerationSettings reads config.json and then generation_config.json into value. It refuses what is not implemented.
func (f *folder) readGenerationSettings(ctx context.Context, value any) error {
	var last map[string]json.RawMessage
	for _, name := range []string{"config.json", "generation_config.json"} {
		var all map[string]json.RawMessage
		if found, err := f.readJSON(ctx, name, value, &all); err != nil {
			return err
		} else if found {
			last = all
		}
	}
	for _, key := range slices.Sorted(maps.Keys(neutralSettings)) {
		if given := string(last[key]); given != "" && given != "null" && given != neutralSettings[key] {
			return f.unsupported("its configuration sets %s, which is not implemented: take that out of generation_config.json to run the model without it", key)
		}
	}
	return nil
}

func (t *textToText) generate(ctx context.Context, prompt []int32, out *reply) error {
	if len(prompt) > t.context || out.maxTokens > t.context {
		return invalid("the prompt has %d tokens and the reply may have %d, but the model takes at most %d for each", len(prompt), cmp.Or(out.maxTokens, t.context), t.context)
	}
	source, err := tensor.Of(slices.Clone(prompt), 1, len(prompt))
	if err != nil {
		return err
	}
	run, err := t.take()
	if err != nil {
		return err
	}
	defer t.release(run)
	if err := run.encode(ctx, source); err != nil {
		return err
	}
	start := []int32{t.startToken}
	if err := run.start(ctx, start); err != nil {
		return err
	}
	for choose := newSampler(out.sampling, start); ; {
		token, err := choose.next(run.lastLogits())
		if err != nil || !out.add(token) || len(run.tokens) == t.context {
			return err
		}
		if err := run.extend(ctx, token); err != nil {
			return err
		}
	}
}
