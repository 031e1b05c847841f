package filetype

import (
	"strings"
	"testing"
)

func TestOf(t *testing.T) {
	for file, want := range map[string]Kind{
		"": Unknown, "RIFF": Unknown, "BMI,age,height,weight\n": Unknown, "GIF8,b\n": Unknown,
		"RIFF\x10\x00\x00\x00WEBPVP8L": WebP, "RIFF\x10\x00\x00\x00WAVEfmt ": WAV,
		"BM" + strings.Repeat("\x01", 12) + "(\x00\x00\x00": BMP,
		"\x80\x02\x00\x00\x00\x00\x00\x00{\"a\"":            Safetensors,
		"\x80\x02}q":                                        Pickle,
	} {
		if got := Of([]byte(file)); got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}
