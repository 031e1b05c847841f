package audio

import (
	"errors"
	"strings"

	"github.com/ortgo/ortgo/internal/base/filetype"
)

// signatureBytes is enough to tell any kind of file.
const signatureBytes = 512

var otherFormats = []struct {
	at              int
	signature, name string
}{
	{0, "ID3", "MP3, or other audio with an ID3 tag"},
	{0, "fLaC", "FLAC"},
	{28, "OpusHead", "Ogg Opus"},
	{0, "OggS", "Ogg"},
	{4, "ftyp", "M4A or MP4"},
	{0, "\x1a\x45\xdf\xa3", "WebM or Matroska"},
	{8, "AIF", "AIFF"},
	{8, "AVI ", "AVI"},
	{0, "caff", "Core Audio (CAF)"},
	{0, ".snd", "Sun audio (AU)"},
	{0, "#!AMR", "AMR"},
	{0, "\x30\x26\xb2\x75", "WMA"},
	{0, "riff", "Wave64"},
	{0, "wvpk", "WavPack"},
	{0, "NIST_1A", "NIST SPHERE"},
	{0, "MThd", "MIDI"},
	{0, "\xff\xf1", "AAC"},
	{0, "\xff\xf9", "AAC"},
	{0, "\xff\xfb", "MP3"},
	{0, "\xff\xfa", "MP3"},
	{0, "\xff\xf3", "MP3"},
	{0, "\xff\xf2", "MP3"},
	{0, "\xff\xe3", "MP3"},
}

// refusal says what a file that is not WAV is.
func refusal(start []byte) error {
	if len(start) == 0 {
		return errors.New("the recording is an empty file")
	}
	for _, format := range otherFormats {
		if strings.HasPrefix(string(start[min(format.at, len(start)):]), format.signature) {
			return &unsupportedError{"this is " + format.name}
		}
	}
	if kind := filetype.Of(start); kind != filetype.Unknown {
		return errors.New("this is " + string(kind) + ", not a WAV recording")
	}
	return &unsupportedError{"this file has no WAV header"}
}
