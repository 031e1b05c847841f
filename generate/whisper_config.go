package generate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ortgo/ortgo/audio"
)

// framesPerTimestamp is the stride of the encoder's convolutions.
const framesPerTimestamp = 2

// whisperConfig is from config.json and generation_config.json.
type whisperConfig struct {
	SourcePositions int `json:"max_source_positions"`
	TargetPositions int `json:"max_target_positions"`

	Start        int32            `json:"decoder_start_token_id"`
	NoTimestamps int32            `json:"no_timestamps_token_id"`
	Languages    map[string]int32 `json:"lang_to_id"`
	Tasks        map[string]int32 `json:"task_to_id"`
	Multilingual *bool            `json:"is_multilingual"`

	SuppressedFirst []int32 `json:"begin_suppress_tokens"`
	LatestStart     *int    `json:"max_initial_timestamp_index"`

	// A fine-tuned model may settle these.
	Forced   [][2]int32 `json:"forced_decoder_ids"`
	Language string     `json:"language"`
	Task     string     `json:"task"`

	end int32
	mel audio.MelConfig
}

func (c *whisperConfig) read(ctx context.Context, f *folder) error {
	if err := f.readGenerationSettings(ctx, c); err != nil {
		return err
	}
	// The list in config.json is a leftover that would force English on every model.
	var own struct {
		Forced [][2]int32 `json:"forced_decoder_ids"`
	}
	if _, err := f.readJSON(ctx, "generation_config.json", &own); err != nil {
		return err
	}
	c.Forced = own.Forced
	c.mel = audio.WhisperMel(80)
	if _, err := f.files.File(ctx, "preprocessor_config.json"); err != nil {
		return err
	}
	if _, err := f.readJSON(ctx, "preprocessor_config.json", &c.mel); err != nil {
		return err
	}
	if c.Multilingual != nil && !*c.Multilingual {
		c.Languages = nil
	}
	if len(f.settings.endTokens) == 1 {
		c.end = f.settings.endTokens[0]
	}
	const mostPositions = 1 << 16
	if min(c.SourcePositions, c.TargetPositions/10) < 1 || max(c.SourcePositions, c.TargetPositions) > mostPositions {
		return f.unsupported("its config.json needs a max_source_positions from 1, and a max_target_positions from 10, to %d", mostPositions)
	}
	// Text comes first in the vocabulary, then the control tokens, and then the timestamps.
	control := []int32{c.Start}
	if len(c.Languages) > 0 {
		control = slices.AppendSeq(append(control, c.Tasks["transcribe"], c.Tasks["translate"]), maps.Values(c.Languages))
	}
	if c.end < 1 || slices.Min(control) <= c.end || slices.Max(control) >= c.NoTimestamps {
		return f.unsupported("its generation_config.json lacks Whisper's tokens, or has them out of order: it needs eos_token_id, " +
			"decoder_start_token_id and no_timestamps_token_id, and for several languages lang_to_id and task_to_id")
	}
	return nil
}

func (c *whisperConfig) windowFrames() int { return c.SourcePositions * framesPerTimestamp }

func (c *whisperConfig) firstTimestamp() int32 { return c.NoTimestamps + 1 }

func (c *whisperConfig) timeOf(frame int) time.Duration {
	return time.Duration(float64(frame) * float64(c.mel.Hop) * float64(time.Second) / float64(c.mel.Rate))
}

// forces reports whether the configuration puts a token at the start of every transcript.
func (c *whisperConfig) forces(token int32) bool {
	return slices.ContainsFunc(c.Forced, func(forced [2]int32) bool { return forced[1] == token })
}

// language returns the code of the language that is asked for, or else of the model's own. It is "" if there is neither.
func (c *whisperConfig) language(asked string) (string, error) {
	asked = cmp.Or(asked, c.Language)
	code := languageCode(asked)
	_, known := c.Languages[languageToken(code)]
	switch {
	case len(c.Languages) == 0 && (asked == "" || code == "en"):
		return "en", nil
	case len(c.Languages) == 0:
		return "", invalid("the model knows only English, not %.40q", asked)
	case asked == "":
		for _, code := range c.languageCodes() {
			if c.forces(c.Languages[languageToken(code)]) {
				return code, nil
			}
		}
	case !known:
		return "", invalid("the model does not know the language %.40q; it knows %s", asked, strings.Join(c.languageCodes(), ", "))
	}
	return code, nil
}

func (c *whisperConfig) languageCodes() []string {
	var codes []string
	for _, token := range slices.Sorted(maps.Keys(c.Languages)) {
		codes = append(codes, strings.Trim(token, "<|>"))
	}
	return codes
}

func languageToken(code string) string { return "<|" + code + "|>" }
