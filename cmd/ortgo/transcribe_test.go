package main

import (
	"testing"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/seq2seqtest"
)

func TestTranscribe(t *testing.T) {
	files := seq2seqtest.Whisper("m/", seq2seqtest.Merged)
	files["short.wav"], files["long.wav"], files["song.wav"] = seq2seqtest.WAV(44100, 0.5, 0), seq2seqtest.WAV(8000, 0.5, 1), []byte("ID3")
	t.Chdir(onnxtest.Write(t, files))
	checkCommands(t, []commandCase{
		{"transcribe m short.wav", 0, "b\n", ""},
		{"transcribe m long.wav --format json", 0, `{"text":"a c d"}`, ""},
		{"transcribe m long.wav --timestamps", 0, "[00:00:00.400 --> 00:00:00.600] c\n", ""},
		{"transcribe m short.wav --format srt --translate", 0, "00:00:00,020 --> 00:00:00,400\na\n", ""},
		{"transcribe m short.wav --language Klingon", 1, "", "it knows de, en"},
		{"transcribe m song.wav", 1, "", "song.wav: this is MP3"},
		{"transcribe m none.wav", 1, "", "none.wav"},
		{"transcribe m short.wav --format doc", 2, "", "--format takes"},
		{"transcribe m", 2, "", "one WAV file"},
	})
}
