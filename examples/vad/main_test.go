package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/ortgo/ortgo/examples/internal/testmodels"
	"github.com/ortgo/ortgo/session"
)

const (
	riff = "RIFF\x00\x00\x00\x00WAVE"
	mono = "fmt \x10\x00\x00\x00\x01\x00\x01\x00\x40\x1f\x00\x00\x80\x3e\x00\x00\x02\x00\x10\x00" // 8 kHz
	tags = "LIST\x03\x00\x00\x00abc\x00"
)

func TestReadsWAV(t *testing.T) {
	const samples = "\x00\x40\x00\x80\x00\x20"
	for name, file := range map[string]string{
		"file":       riff + mono + tags + "data\x06\x00\x00\x00" + samples + tags,
		"unfinished": riff + mono + "data\x00\x00\x00\x00" + samples,
		"stream":     riff + mono + "data\xff\xff\xff\xff" + samples,
	} {
		audio, err := openWAV(iotest.OneByteReader(strings.NewReader(file)))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got := make([]float32, 4)
		err = errors.Join(audio.read(got[:2]), audio.read(got[2:]))
		if err != nil || audio.rate != 8000 || !slices.Equal(got, []float32{0.5, -1, 0.25, 0}) {
			t.Errorf("%s: got %v at %d Hz, %v", name, got, audio.rate, err)
		}
		if err := audio.read(got); !errors.Is(err, io.EOF) {
			t.Errorf("%s ends with %v", name, err)
		}
	}
}

func TestRefusesOtherAudio(t *testing.T) {
	for want, file := range map[string]string{
		"not WAV":    "ID3",
		"header":     riff + mono[:12],
		"channels 2": riff + mono[:10] + "\x02" + mono[11:] + "data\x00\x00\x00\x00",
		"rate 44100": riff + mono[:12] + "\x44\xac" + mono[14:] + "data\x00\x00\x00\x00",
	} {
		if _, err := openWAV(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSegmentsSpanShortPauses(t *testing.T) {
	var got []string
	s := segmenter{found: func(start, end time.Duration) { got = append(got, fmt.Sprint(start, end)) }}
	for _, p := range slices.Concat([]float32{0.4, 0.9, 0.4}, make([]float32, 9), []float32{0.9}, make([]float32, 10), []float32{0.4, 0.6}) {
		s.add(p)
	}
	s.flush()
	if want := []string{"32ms 416ms", "768ms 800ms"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Each file has two sentences, and Python's answer is ONNX Runtime's for each chunk. The state compounds
// rounding: at 8 kHz that answer is itself 2e-5 from one computed in float64.
func TestAgreesWithPython(t *testing.T) {
	var answers []struct {
		File          string
		Probabilities []float32
	}
	folder := testmodels.Folder(t, "silero", &answers)
	model := filepath.Join(folder, "silero_vad.onnx")
	s := must(session.Open(model))
	defer s.Close()

	for _, want := range answers {
		speech := must(os.ReadFile(filepath.Join(folder, want.File)))
		var got []float32
		err := listen(t.Context(), s, must(openWAV(bytes.NewReader(speech))), func(p float32) { got = append(got, p) })
		near := func(p, q float32) bool { return math.Abs(float64(p-q)) < 1e-4 }
		if err != nil || !slices.EqualFunc(got, want.Probabilities, near) {
			t.Errorf("%s: got %v, %v; want %v", want.File, got, err, want.Probabilities)
		}

		var out strings.Builder
		if err := run(t.Context(), model, bytes.NewReader(speech), &out); err != nil || strings.Count(out.String(), "speech from") != 2 {
			t.Errorf("%s: printed %q, %v; want two segments", want.File, &out, err)
		}
	}
}
