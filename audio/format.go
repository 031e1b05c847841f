package audio

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// The encodings of a fmt chunk.
const (
	tagPCM        = 1
	tagFloat      = 3
	tagALaw       = 6
	tagMuLaw      = 7
	tagExtensible = 0xFFFE
)

// The sizes of a fmt chunk.
const plainBytes, extensibleBytes = 16, 40

var compressedTags = map[uint16]string{
	0x02: "Microsoft ADPCM", 0x11: "IMA ADPCM", 0x22: "TrueSpeech", 0x31: "GSM 6.10", 0x45: "G.726", 0x64: "G.726", 0x28F: "G.722",
	0x50: "MP2", 0x55: "MP3", 0xFF: "AAC", 0x161: "WMA", 0x2000: "AC-3", 0xF1AC: "FLAC",
}

// format is what a fmt chunk says.
type format struct {
	rate, channels, sampleBytes int
	// sample decodes the one that its argument starts with.
	sample func([]byte) float32
}

func (f *format) frameBytes() int { return f.channels * f.sampleBytes }

func parseFormat(chunk []byte, order binary.ByteOrder) (format, error) {
	if len(chunk) < plainBytes || order.Uint16(chunk) == tagExtensible && len(chunk) < extensibleBytes {
		return format{}, fmt.Errorf("the WAV file is damaged: its fmt chunk has only %d bytes", len(chunk))
	}
	tag, rate, frameBytes, bits := order.Uint16(chunk), order.Uint32(chunk[4:]), int(order.Uint16(chunk[12:])), int(order.Uint16(chunk[14:]))
	if tag == tagExtensible {
		// The sub-format's GUID starts with the tag. Unused bits are the low ones, so their number does not matter.
		tag = order.Uint16(chunk[24:])
	}
	f := format{rate: int(rate), channels: int(order.Uint16(chunk[2:])), sampleBytes: (bits + 7) / 8}
	f.sample = sampleDecoder(tag, f.sampleBytes)
	switch {
	case f.sample == nil:
		encoding := cmp.Or(compressedTags[tag], fmt.Sprintf("encoding %#04x with %d bits", tag, bits))
		return f, &unsupportedError{"this WAV file holds " + encoding}
	case f.channels == 0:
		return f, errors.New("the WAV file is damaged: it has no channels")
	case rate < 1 || rate > MaxRate:
		return f, fmt.Errorf("the WAV file's rate is %d Hz, but must be from 1 to %d", rate, MaxRate)
	case frameBytes != f.frameBytes():
		return f, fmt.Errorf("the WAV file's header is ambiguous: a frame has %d bytes, but %d channels of %d bits take %d", frameBytes, f.channels, bits, f.frameBytes())
	}
	if order == binary.BigEndian {
		f.sample = swapped(f.sample, f.sampleBytes)
	}
	return f, nil
}

func sampleDecoder(tag uint16, bytes int) func([]byte) float32 {
	little := binary.LittleEndian
	switch [2]int{int(tag), bytes} {
	case [2]int{tagPCM, 1}:
		return func(b []byte) float32 { return float32(int(b[0])-128) / (1 << 7) }
	case [2]int{tagPCM, 2}:
		return func(b []byte) float32 { return float32(int16(little.Uint16(b))) / (1 << 15) }
	case [2]int{tagPCM, 3}:
		return func(b []byte) float32 { return float32(int32(int8(b[2]))<<16|int32(little.Uint16(b))) / (1 << 23) }
	case [2]int{tagPCM, 4}:
		return func(b []byte) float32 { return float32(int32(little.Uint32(b))) / (1 << 31) }
	case [2]int{tagFloat, 4}:
		return func(b []byte) float32 { return math.Float32frombits(little.Uint32(b)) }
	case [2]int{tagFloat, 8}:
		return func(b []byte) float32 { return float32(math.Float64frombits(little.Uint64(b))) }
	case [2]int{tagALaw, 1}:
		return aLaw
	case [2]int{tagMuLaw, 1}:
		return muLaw
	}
	return nil
}

func swapped(sample func([]byte) float32, bytes int) func([]byte) float32 {
	reversed := make([]byte, bytes)
	return func(b []byte) float32 {
		for i := range reversed {
			reversed[i] = b[bytes-1-i]
		}
		return sample(reversed)
	}
}

// G.711's codes are a sign, three bits of exponent and four of mantissa, some of them inverted.

func aLaw(b []byte) float32 {
	code := int(b[0] ^ 0x55)
	size := code&15<<4 + 8
	if exponent := code >> 4 & 7; exponent > 0 {
		size = (size + 256) << (exponent - 1)
	}
	return float32(size*(code>>7*2-1)) / (1 << 15)
}

func muLaw(b []byte) float32 {
	const bias = 132
	code := int(^b[0])
	size := (code&15<<3+bias)<<(code>>4&7) - bias
	return float32(size*(1-code>>7*2)) / (1 << 15)
}

// mix sets each sample to the mean of a frame's channels.
func (f *format) mix(samples []float32, data []byte) {
	for i := range samples {
		sum := 0.0
		for range f.channels {
			sum += float64(f.sample(data))
			data = data[f.sampleBytes:]
		}
		samples[i] = float32(sum / float64(f.channels))
	}
}
