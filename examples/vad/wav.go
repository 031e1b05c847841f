package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const advice = "pipe it through `ffmpeg -i FILE -ac 1 -ar 16000 -f wav -`"

// wav streams the samples of a WAV file.
type wav struct {
	rate   int
	data   io.Reader
	buffer []byte
}

// openWAV reads as far as the first sample. It takes what the model does: 16-bit mono at 8 or 16 kHz.
func openWAV(in io.Reader) (*wav, error) {
	var riff [12]byte
	if _, err := io.ReadFull(in, riff[:]); err != nil || string(riff[:4]) != "RIFF" || string(riff[8:]) != "WAVE" {
		return nil, errors.New("the audio is not WAV: " + advice)
	}
	var format struct {
		Encoding, Channels uint16
		Rate, _            uint32
		_, Bits            uint16
	}
	for {
		var section struct {
			Name [4]byte
			Size uint32
		}
		err := binary.Read(in, binary.LittleEndian, &section)
		rest := int64(section.Size) + int64(section.Size%2)
		switch string(section.Name[:]) {
		case "fmt ":
			err = binary.Read(in, binary.LittleEndian, &format)
			rest -= int64(binary.Size(format))
		case "data":
			if format.Encoding != 1 || format.Bits != 16 || format.Channels != 1 || (format.Rate != 8000 && format.Rate != 16000) {
				return nil, fmt.Errorf("the audio is not 16-bit mono PCM at 8 or 16 kHz (encoding %d, bits %d, channels %d, rate %d): %s",
					format.Encoding, format.Bits, format.Channels, format.Rate, advice)
			}
			if section.Size != 0 && section.Size != math.MaxUint32 { // streams give either for an unknown length
				in = io.LimitReader(in, int64(section.Size))
			}
			return &wav{rate: int(format.Rate), data: in}, nil
		}
		if err == nil {
			_, err = io.CopyN(io.Discard, in, rest)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the WAV header: %w", err)
		}
	}
}

// read fills samples with values from -1 to 1, and pads the last ones with silence. After those it returns io.EOF.
func (w *wav) read(samples []float32) error {
	w.buffer = slices.Grow(w.buffer[:0], 2*len(samples))[:2*len(samples)]
	n, err := io.ReadFull(w.data, w.buffer)
	if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	clear(w.buffer[n:])
	for i := range samples {
		samples[i] = float32(int16(binary.LittleEndian.Uint16(w.buffer[2*i:]))) / (1 << 15)
	}
	return nil
}
