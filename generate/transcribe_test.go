package generate

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/audio"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/seq2seqtest"
	"github.com/ortgo/ortgo/session"
)

func openWhisper(t *testing.T, layout seq2seqtest.Layout, settings string) *Transcriber {
	t.Helper()
	files := seq2seqtest.Whisper("", layout, "generation_config.json", "{"+seq2seqtest.WhisperSettings+settings+"}")
	transcriber, err := OpenTranscriber(t.Context(), onnxtest.Write(t, files))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = transcriber.Close() })
	return transcriber
}

// listen plays a tone and then silence, and spells out the transcript or the error.
func listen(t *testing.T, transcriber *Transcriber, tone, silence float64, options ...Option) string {
	t.Helper()
	recording, err := audio.Read(bytes.NewReader(seq2seqtest.WAV(22050, tone, silence)))
	if err != nil {
		t.Fatal(err)
	}
	var reported strings.Builder
	transcript, err := transcriber.Transcribe(t.Context(), recording, append(options, WithSegments(func(s Segment) {
		fmt.Fprintf(&reported, " [%v %s %v]", s.Start, s.Text, s.End)
	}))...)
	if err != nil {
		if !errors.Is(err, session.ErrInvalidInput) {
			t.Errorf("%v is not the caller's mistake", err)
		}
		return err.Error()
	}
	return transcript.Language + ": " + transcript.Text + reported.String()
}

func TestTranscribe(t *testing.T) {
	for _, layout := range seq2seqLayouts {
		transcriber := openWhisper(t, layout, "")
		for _, c := range []struct {
			tone, silence float64
			option        Option
			want          string
		}{
			{0.5, 0, Option{}, "de: b [0s b 500ms]"},
			{0, 1, Option{}, "en: a [0s a 1s]"},
			{0.5, 0, WithLanguage("en-GB"), "en: b [0s b 500ms]"},
			{0, 0.5, WithLanguage("German"), "de: a [0s a 500ms]"},
			{0.5, 0, WithHint("a b c"), "de: b [0s b 500ms]"},
			{0, 0.5, WithTimestamps(true), "en: d [0s d 200ms]"},
			{0.5, 2, Option{}, "de: a c d d [0s a 400ms] [400ms c 600ms] [600ms d 800ms] [1.6s d 1.8s]"},
			{0.5, 1, WithTranslation(true), "de: a c d [20ms a 400ms] [400ms c 600ms] [600ms d 800ms]"},
			{0, 0, Option{}, "the recording has no samples"},
			{1, 0, WithLanguage("fr"), `the model does not know the language "fr"; it knows de, en`},
			{1, 0, WithHint(strings.Repeat("a ", 10)), "the prompt has 10 tokens, but may have 9"},
			{1, 0, WithMaxTokens(5), "transcription has no limit on tokens, no stop strings and no repetition penalty"},
		} {
			if got := listen(t, transcriber, c.tone, c.silence, c.option); got != c.want {
				t.Errorf("layout %d, %s: got %q, want %q", layout, c.option.name, got, c.want)
			}
		}
	}
}

func TestWhisperConfigurations(t *testing.T) {
	for settings, want := range map[string]string{
		`, "is_multilingual": false`:                  "en: b [",
		`, "language": "english"`:                     "en: b [",
		`, "forced_decoder_ids": [[1, 6], [2, 9]]`:    "en: b [",
		`, "forced_decoder_ids": [[1, null], [2, 9]]`: "de: b [",
		// With no way to end, it fills the decoder's positions.
		`, "suppress_tokens": [4, 7, 13, 33]`: "de: b" + strings.Repeat(" a", 15) + " [",
	} {
		if got := listen(t, openWhisper(t, seq2seqtest.Merged, settings), 1, 0); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
	for want, files := range map[string]map[string][]byte{
		`the model_type "t5"`:      seq2seqtest.Echo("", seq2seqtest.Merged),
		"no_timestamps_token_id":   seq2seqtest.Whisper("", seq2seqtest.Merged, "generation_config.json", "{}"),
		"sets no_speech_threshold": seq2seqtest.Whisper("", seq2seqtest.Merged, "generation_config.json", `{"no_speech_threshold": 0.6}`),
		"preprocessor_config.json": seq2seqtest.Whisper("", seq2seqtest.Merged, "preprocessor_config.json", `{"hop_length": 0}`),
	} {
		_, err := OpenTranscriber(t.Context(), onnxtest.Write(t, files))
		onnxtest.WantError(t, err, want)
	}
}

func TestDividingAWindow(t *testing.T) {
	c := whisperConfig{NoTimestamps: 99}
	for want, tokens := range map[string][]int32{
		"[{[] 0 50 true}] 51":                                     nil,
		"[{[100 1] 0 50 true}] 51":                                {100, 1},
		"[{[102 1 110] 0 20 false}] 51":                           {102, 1, 110},
		"[{[102 1 110 111] 4 20 false}] 20":                       {102, 1, 110, 111, 2},
		"[{[100 1 110] 0 20 false} {[111 2 120] 22 40 false}] 51": {100, 1, 110, 111, 2, 120},
		"[{[100 100] 0 0 false}] 51":                              {100, 100},
	} {
		if got := fmt.Sprint(c.divide(slices.Clone(tokens), 51)); got != want {
			t.Errorf("%v: got %s, want %s", tokens, got, want)
		}
	}
}

func TestAPauseIsLikelierThanAnyOneTime(t *testing.T) {
	c := whisperConfig{NoTimestamps: 2, end: 1}
	for text, allowed := range map[float32]bool{1: false, 1.2: true} {
		logits := []float32{text, 0, 0, 0, 0, 0, 0}
		c.applyTimestampRules(logits, []int32{3, 0})
		if math.IsInf(float64(logits[0]), -1) == allowed {
			t.Errorf("beside three times at 0, text at %v became %v", text, logits[0])
		}
	}
}
