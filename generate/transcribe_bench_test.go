package generate

import (
	"os"
	"testing"

	"github.com/ortgo/ortgo/audio"
)

// BenchmarkTranscribe is for profiles: it takes a model from $ORTGO_WHISPER, and a WAV file from $ORTGO_RECORDING.
func BenchmarkTranscribe(b *testing.B) {
	file, err := os.Open(os.Getenv("ORTGO_RECORDING"))
	if err != nil {
		b.Skip("ORTGO_RECORDING names no file")
	}
	defer file.Close() //nolint:errcheck // it is only read
	recording, err := audio.Read(file)
	if err != nil {
		b.Fatal(err)
	}
	t, err := OpenTranscriber(b.Context(), os.Getenv("ORTGO_WHISPER"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = t.Close() })
	transcribe := func() {
		if _, err := t.Transcribe(b.Context(), recording); err != nil {
			b.Fatal(err)
		}
	}
	transcribe()
	for b.Loop() {
		transcribe()
	}
}
