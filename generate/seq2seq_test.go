package generate

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/seq2seqtest"
	"github.com/ortgo/ortgo/session"
)

var seq2seqLayouts = []seq2seqtest.Layout{seq2seqtest.Merged, seq2seqtest.Separate, seq2seqtest.Uncached}

func openEcho(t *testing.T, name string) *Model {
	t.Helper()
	m, err := Open(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func TestEncoderDecoderLayouts(t *testing.T) {
	for _, layout := range seq2seqLayouts {
		m := openEcho(t, onnxtest.Write(t, seq2seqtest.Echo("", layout)))
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for _, prompt := range []string{"c a b b d a", "b", strings.Repeat("a c ", 40) + "b", "d c"} {
					text, result, err := Collect(m.Complete(t.Context(), prompt))
					tokens := len(strings.Fields(prompt)) + 1
					if err != nil || text != prompt || result != (Result{Reason: EndToken, PromptTokens: tokens, Tokens: tokens}) {
						t.Errorf("layout %d: %q gave %q, %+v, %v", layout, prompt, text, result, err)
					}
				}
			})
		}
		callers.Wait()
	}
}

func TestEncoderDecoderEndings(t *testing.T) {
	m := openEcho(t, onnxtest.Write(t, seq2seqtest.Echo("", seq2seqtest.Merged)))
	if text, result, err := Collect(m.Complete(t.Context(), "a b c", WithMaxTokens(2))); err != nil || text != "a b" || result.Reason != MaxTokens {
		t.Errorf("a limit gave %q, %+v, %v", text, result, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for _, last = range m.Complete(ctx, "a b c") {
		cancel()
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("cancelling gave %v", last)
	}
	_, _, err := Collect(m.Complete(t.Context(), strings.Repeat("a ", relativeContext)))
	onnxtest.WantError(t, err, "2049 tokens", "2048")
	_, _, err = Collect(m.CompleteTokens(t.Context(), []int32{0, -1}))
	onnxtest.WantError(t, err, "is -1")
	_, _, err = Collect(m.Complete(t.Context(), "a", WithLanguage("de")))
	onnxtest.WantError(t, err, "WithLanguage is for transcription")
	if text, _, err := Collect(m.Complete(t.Context(), "c b")); err != nil || text != "c b" {
		t.Errorf("after those came %q, %v", text, err)
	}
	if text, _, err := Collect(m.Chat(t.Context(), []Message{{"system", "b"}, {"user", "a c"}})); err != nil || text != "b a c" {
		t.Errorf("a chat gave %q, %v", text, err)
	}
	_ = m.Close()
	if _, _, err := Collect(m.Complete(t.Context(), "a")); !errors.Is(err, session.ErrClosed) {
		t.Errorf("closing gave %v", err)
	}
}

func TestEncoderDecoderFiles(t *testing.T) {
	files := map[string][]byte{}
	for name, file := range seq2seqtest.Echo("", seq2seqtest.Merged) {
		files[strings.Replace(name, ".onnx", "_q4.onnx", 1)] = file
	}
	folder := onnxtest.Write(t, files)
	for _, name := range []string{"encoder_model_q4.onnx", "decoder_model_merged_q4.onnx"} {
		if text, _, err := Collect(openEcho(t, filepath.Join(folder, "onnx", name)).Complete(t.Context(), "b a")); err != nil || text != "b a" {
			t.Errorf("%s gave %q, %v", name, text, err)
		}
	}
	_, err := Open(t.Context(), folder)
	onnxtest.WantError(t, err, "has no encoder_model.onnx", "name one")

	echo := func(more ...string) map[string][]byte { return seq2seqtest.Echo("", seq2seqtest.Separate, more...) }
	halved := echo()
	delete(halved, "decoder_model.onnx")
	for want, files := range map[string]map[string][]byte{
		"has no decoder_model":        halved,
		"lacks the input input_ids":   echo("encoder_model.onnx", string(seq2seqtest.Whisper("", seq2seqtest.Separate)["encoder_model.onnx"])),
		"no inputs such as past_key":  echo("decoder_with_past_model.onnx", string(echo()["decoder_model.onnx"])),
		"sets num_beams":              echo("generation_config.json", `{"num_beams": 4}`),
		"gives decoder_start_token_i": echo("config.json", `{"is_encoder_decoder": true}`),
		"ortgo transcribe":            seq2seqtest.Whisper("", seq2seqtest.Merged),
	} {
		_, err := Open(t.Context(), onnxtest.Write(t, files))
		onnxtest.WantError(t, err, want)
	}
}
