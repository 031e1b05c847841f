package audio

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

func raw[T any](values ...T) string { return string(onnxtest.Raw(values...)) }

func chunk(name, body string) string { return name + raw(uint32(len(body))) + body }

func fmtBody(tag, channels uint16, rate uint32, bits uint16) string {
	frame := channels * ((bits + 7) / 8)
	return raw(tag, channels) + raw(rate, rate*uint32(frame)) + raw(frame, bits)
}

func plain(tag, channels, bits uint16) string {
	return chunk("fmt ", fmtBody(tag, channels, 8000, bits))
}

func extensible(tag, bits, valid uint16) string {
	return chunk("fmt ", fmtBody(tagExtensible, 1, 8000, bits)+raw[uint16](22, valid, 4, 0, tag)+"\x00\x00\x00\x00\x10\x00\x80\x00\x00\xaa\x00\x38\x9b\x71")
}

const riff = "RIFF\x00\x00\x00\x00WAVE"

var (
	mono, words = plain(tagPCM, 1, 16), raw[int16](1<<14, -1<<15, 1<<13)
	data, tags  = chunk("data", words), chunk("LIST", "INFOISFT"+strings.Repeat("x", 5000))
)

// Each of these holds 0.5, -1 and 0.25 at 8 kHz.
func sameSound() map[string]string {
	big, _ := binary.Append(nil, binary.BigEndian, []int16{0, 16, tagPCM, 1, 0, 8000, 0, 16000, 2, 16, 'd'<<8 | 'a', 't'<<8 | 'a', 0, 6, 1 << 14, -1 << 15, 1 << 13})
	return map[string]string{
		"8 bits":            riff + plain(tagPCM, 1, 8) + chunk("data", "\xc0\x00\xa0") + "\x00" + tags,
		"12 bits":           riff + plain(tagPCM, 1, 12) + data,
		"16 bits":           riff + mono + data,
		"24 bits":           riff + plain(tagPCM, 1, 24) + chunk("data", "\x00\x00\x40\x00\x00\x80\x00\x00\x20"),
		"24 bits in 32":     riff + extensible(tagPCM, 32, 24) + chunk("data", raw[int32](1<<30, -1<<31, 1<<29)),
		"float":             riff + chunk("fmt ", fmtBody(tagFloat, 1, 8000, 32)+"\x00\x00") + chunk("fact", raw[int32](3)) + chunk("data", raw[float32](.5, -1, .25)),
		"extensible double": riff + extensible(tagFloat, 64, 64) + chunk("data", raw(.5, -1, .25)),
		"three channels":    riff + plain(tagFloat, 3, 32) + chunk("data", raw[float32](1, .5, 0, -1, -1, -1, 0, 0, .75)),
		"tags around":       riff + chunk("JUNK", "odd") + "\x00" + mono + tags + data + tags,
		"no padding":        riff + mono + chunk("LIST", "odd") + data,
		"ID3 after":         riff + mono + data + "ID3\x04" + strings.Repeat("\x00", 5000),
		"length of 0":       riff + mono + "data" + raw[uint32](0) + words,
		"ffmpeg's pipe":     riff + mono + "data" + raw[uint32](math.MaxUint32) + words,
		"espeak's pipe":     riff + mono + "data" + raw[uint32](0x7FFFF000) + words,
		"arecord's pipe":    riff + mono + "data" + raw[uint32](1<<31) + words + "\x01",
		"RF64":              "RF64\xff\xff\xff\xffWAVE" + chunk("ds64", raw[uint64](99, 6, 3)+raw[uint32](0)) + mono + "data\xff\xff\xff\xff" + words + tags,
		"big-endian":        "RIFX\x00\x00\x00\x00WAVEfmt " + string(big),
	}
}

func TestReadsWAVAsItIsSaved(t *testing.T) {
	for name, file := range sameSound() {
		got, err := Read(iotest.OneByteReader(strings.NewReader(file)))
		if err != nil || got.Rate != 8000 || !slices.Equal(got.Samples, []float32{.5, -1, .25}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if got, err := Read(strings.NewReader(riff + mono + chunk("data", "") + tags)); err != nil || len(got.Samples) > 0 {
		t.Errorf("the tags of an empty recording gave %v, %v", got, err)
	}
}

// The values are those of Python's audioop.
func TestTelephoneCodes(t *testing.T) {
	const codes = "\x00\x2a\x55\x7f\x80\xaa\xd5\xff"
	for tag, want := range map[uint16][]float32{
		tagALaw:  {-5504, -32256, -8, -848, 5504, 32256, 8, 848},
		tagMuLaw: {-32124, -5372, -716, 0, 32124, 5372, 716, 0},
	} {
		got, err := Read(strings.NewReader(riff + plain(tag, 1, 8) + chunk("data", codes)))
		if err != nil || !slices.EqualFunc(got.Samples, want, func(a, b float32) bool { return a*32768 == b }) {
			t.Errorf("encoding %d: got %v, %v", tag, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, file := range map[string]string{
		"MP3":                         "\xff\xfb\x90\x00",
		"FLAC":                        "fLaC\x00\x00\x00\x22" + words,
		"Ogg Opus":                    "OggS" + strings.Repeat("\x00", 24) + "OpusHead",
		"M4A":                         "\x00\x00\x00\x20ftypM4A ",
		"WebM":                        "\x1a\x45\xdf\xa3",
		"IMA ADPCM":                   riff + plain(0x11, 1, 4) + data,
		"encoding 0x0003 with 16 bit": riff + plain(tagFloat, 1, 16) + data,
		"no WAV header":               words,
	} {
		_, err := Read(strings.NewReader(file))
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	for want, file := range map[string]string{
		"empty file":               "",
		"a Git LFS pointer":        "version https://git-lfs.github.com/spec/v1",
		"ends before its samples":  riff + mono[:12],
		"no fmt chunk":             riff + data + mono,
		"only 2 bytes":             riff + chunk("fmt ", "\x01\x00") + data,
		"no channels":              riff + plain(tagPCM, 0, 16) + data,
		"rate is 0 Hz":             riff + chunk("fmt ", fmtBody(tagPCM, 1, 0, 16)) + data,
		"a frame has 4 bytes":      riff + chunk("fmt ", fmtBody(tagPCM, 1, 8000, 32)[:14]+raw[uint16](24)) + data,
		"the name of a chunk":      riff + mono + words + words,
		"holds 375µs of the 1s":    riff + mono + "data" + raw[uint32](16000) + words,
		"goes on after the 375µs":  riff + mono + data + strings.Repeat(words, 1000),
		"another WAV file":         riff + mono + data + riff + mono + data,
		"sample at 125µs is NaN":   riff + plain(tagFloat, 1, 64) + chunk("data", raw(0, math.NaN())),
		"at 8000 Hz the limit is ": riff + mono + "data" + raw[uint32](1<<30),
	} {
		_, err := Read(strings.NewReader(file))
		onnxtest.WantError(t, err, want)
	}
	broken := errors.New("broken")
	if _, err := Read(io.MultiReader(strings.NewReader(sameSound()["length of 0"]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("a failing reader gave %v", err)
	}
}

func TestLimits(t *testing.T) {
	// At 1 Hz, each byte is a second.
	slow := riff + chunk("fmt ", fmtBody(tagPCM, 1, 1, 8)) + "data" + raw[uint32](0) + strings.Repeat("\x80", 1<<20)
	if _, err := Read(strings.NewReader(slow), WithRate(16000), WithMaxSamples(1e5)); !errors.Is(err, ErrTooLong) {
		t.Errorf("a long stream gave %v", err)
	}
	reserved := 0
	got, err := Read(strings.NewReader(slow[:100]), WithRate(1000), WithReservation(func(samples int) error { reserved += samples; return nil }))
	if err != nil || len(got.Samples) != 56000 || cap(got.Samples) != reserved {
		t.Errorf("%d samples were reserved, %v", reserved, err)
	}
	claims := riff + mono + "data" + raw[uint32](1<<28) + words
	if used := onnxtest.Allocated(func() { _, err = Read(strings.NewReader(claims)) }); err == nil || used > 1<<20 {
		t.Errorf("a header's claim took %d bytes, %v", used, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range sameSound() {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		const limit = 1 << 14
		got, err := Read(bytes.NewReader(file), WithRate(16000), WithMaxSamples(limit))
		if err == nil && (len(got.Samples) > limit || slices.ContainsFunc(got.Samples, func(s float32) bool { return s-s != 0 })) {
			t.Errorf("got %d samples, some perhaps not finite", len(got.Samples))
		}
	})
}
