package seq2seqtest

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// folder puts the networks beside the other files, which are given as names and contents.
func folder(prefix string, layout Layout, encoder []byte, index string, more []string) map[string][]byte {
	networks, files, below := decoder(layout, index), map[string][]byte{}, ""
	if layout == Merged {
		below = "onnx/"
	}
	networks["encoder_model.onnx"] = encoder
	for name, network := range networks {
		files[prefix+below+name] = network
	}
	for i := 0; i < len(more); i += 2 {
		files[prefix+more[i]] = []byte(more[i+1])
	}
	return files
}

// tokenizer has the words a, b, c and d, and then the special tokens.
func tokenizer(postProcessor string, special ...string) string {
	ids, added := map[string]int{"a": 0, "b": 1, "c": 2, "d": 3}, []string{}
	for _, token := range special {
		added = append(added, fmt.Sprintf(`{"id": %d, "content": %q, "special": true}`, len(ids), token))
		ids[token] = len(ids)
	}
	words, _ := json.Marshal(ids) // it takes any map of numbers
	return fmt.Sprintf(`{"pre_tokenizer": {"type": "WhitespaceSplit"}, "added_tokens": [%s], "post_processor": %s,
		"model": {"type": "WordLevel", "unk_token": "d", "vocab": %s}}`, strings.Join(added, ", "), postProcessor, words)
}

// Echo returns the files of a T5 that repeats its prompt, under a prefix. Its words are a, b, c and d, which stands for any other.
func Echo(prefix string, layout Layout, more ...string) map[string][]byte {
	const closing = `{"type": "TemplateProcessing", "single": [{"Sequence": {"id": "A", "type_id": 0}}, {"SpecialToken": {"id": "</s>", "type_id": 0}}],
		"pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 0}}],
		"special_tokens": {"</s>": {"id": "</s>", "ids": [4], "tokens": ["</s>"]}}}`
	identity, matrix := make([]float32, width*width), Type(tensor.Int64, "batch", "source")
	for i := range width {
		identity[i*width+i] = 100
	}
	network := encoder("kept=Mul input_ids attention_mask; last_hidden_state=Gather table kept", floats("table", identity, width, width),
		Value("input_ids", matrix), Value("attention_mask", matrix))
	return folder(prefix, layout, network, "position", append([]string{
		"config.json", `{"model_type": "t5", "is_encoder_decoder": true, "decoder_start_token_id": 5, "eos_token_id": 4}`,
		"tokenizer.json", tokenizer(closing, "</s>", "<pad>"),
	}, more...))
}

// The tokens of Whisper. Timestamps follow, in steps of 20 ms.
const (
	a, b, c, d                                               = 0, 1, 2, 3
	end, start, english, german, translate, transcribe, time = 4, 5, 6, 7, 8, 9, 13
	noTimestamps                                             = time - 1
)

// WhisperSettings is the inside of Whisper's generation_config.json.
const WhisperSettings = `"eos_token_id": 4, "decoder_start_token_id": 5, "no_timestamps_token_id": 12, "max_initial_timestamp_index": 5,
	"lang_to_id": {"<|en|>": 6, "<|de|>": 7}, "task_to_id": {"translate": 8, "transcribe": 9}, "suppress_tokens": [7, 99], "begin_suppress_tokens": [3]`

// Whisper returns the files of one whose window is a second. What it hears in one, without timestamps and with them:
//
//	a tone:   German,  "b"    <0.00> a <0.40> <0.40> c <0.60> <0.60>, or if it translates from <0.02>
//	silence:  English, "a"    <0.00> d <0.20>
//
// On the way it would rather write tokens that are suppressed, or against the rules for timestamps.
func Whisper(prefix string, layout Layout, more ...string) map[string][]byte {
	var tables []float32
	// Each token has those that may follow it, the likeliest first.
	for _, next := range []map[int][]int{
		{start: {english}, noTimestamps: {a}, a: {end}, transcribe: {time}, translate: {time}, time: {d}, d: {time + 10}, time + 10: {a, end}},
		{
			start: {a, german}, noTimestamps: {d, b}, b: {german, end}, transcribe: {a, time + 6, time}, translate: {time + 1},
			time: {time + 1, noTimestamps, a}, time + 1: {a}, a: {time, time + 20}, time + 20: {time + 20, c}, c: {time + 20, time + 30}, time + 30: {time + 30, end},
		},
	} {
		table := make([]float32, width*width)
		for token, followers := range next {
			for rank, follower := range followers {
				table[token*width+follower] = float32(100 - 20*rank)
			}
		}
		tables = append(tables, table...)
	}
	network := encoder("peak=ReduceMax input_features; loud=Greater peak half; which=CastLike loud one; chosen=Gather table which; last_hidden_state=Reshape chosen first",
		floats("table", tables, 2, width, width), Value("input_features", Type(tensor.Float32, "batch", 8, 100)))
	return folder(prefix, layout, network, "input_ids", append([]string{
		"config.json", `{"model_type": "whisper", "is_encoder_decoder": true, "max_source_positions": 50, "max_target_positions": 20}`,
		"generation_config.json", "{" + WhisperSettings + "}",
		"preprocessor_config.json", `{"feature_size": 8}`,
		"tokenizer.json", tokenizer("null", "<|endoftext|>", "<|startoftranscript|>", "<|en|>", "<|de|>", "<|translate|>", "<|transcribe|>",
			"<|startofprev|>", "<|nospeech|>", "<|notimestamps|>"),
	}, more...))
}

// WAV returns a file with so many seconds of a tone, and then of silence.
func WAV(rate int, tone, silence float64) []byte {
	samples := make([]int16, int((tone+silence)*float64(rate)))
	for i := range int(tone * float64(rate)) {
		samples[i] = int16(30000 * math.Sin(2*math.Pi*440*float64(i)/float64(rate)))
	}
	size, hertz := uint32(2*len(samples)), uint32(rate)
	return slices.Concat([]byte("RIFF"), Raw(36+size), []byte("WAVEfmt "), Raw(16, 1<<16|1, hertz, 2*hertz, 16<<16|2), []byte("data"), Raw(size), Raw(samples...))
}
