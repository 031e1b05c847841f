package audio

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const (
	riffHeaderBytes, chunkHeaderBytes = 12, 8
	// bufferBytes is more than the largest frame, whose size is a 16-bit number.
	bufferBytes = 1 << 16
	// untilEnd is the length of data that goes on as far as the file does.
	untilEnd = -1
)

// chunkNames are those that programs usually write, for telling a chunk from samples or padding.
var chunkNames = []string{"fmt ", "data", "fact", "LIST", "JUNK", "id3 ", "ID3 ", "cue ", "bext", "iXML", "smpl", "PEAK", "FLLR"}

// Decoder reads the samples of a WAV file as they arrive, and averages its channels.
type Decoder struct {
	in     *bufio.Reader
	order  binary.ByteOrder
	format format
	// frames is how many the header gives, or untilEnd.
	frames, done int64
	err          error
}

// NewDecoder reads as far as the first sample.
//
// It takes RIFF, RIFX and RF64 files, with plain or extensible headers, of integers of up to 32 bits, floats of 32 or
// 64, A-law and µ-law. If the length is one that programs write to a pipe, the samples go on to the end of the file.
// For any other format the error names it, and is errors.ErrUnsupported.
func NewDecoder(in io.Reader) (*Decoder, error) {
	d := &Decoder{in: bufio.NewReaderSize(in, bufferBytes), order: binary.LittleEndian}
	start, err := d.in.Peek(riffHeaderBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(start) < riffHeaderBytes || string(start[8:]) != "WAVE" || !slices.Contains([]string{"RIFF", "RIFX", "RF64", "BW64"}, string(start[:4])) {
		start, _ = d.in.Peek(signatureBytes)
		return nil, refusal(start)
	}
	if string(start[:4]) == "RIFX" {
		d.order = binary.BigEndian
	}
	_, _ = d.in.Discard(riffHeaderBytes)
	if err := d.readChunks(); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the WAV file ends before its samples start: it is cut short or damaged")
	} else if err != nil {
		return nil, err
	}
	return d, nil
}

// Rate is in samples a second.
func (d *Decoder) Rate() int { return d.format.rate }

// Channels is how many the file has.
func (d *Decoder) Channels() int { return d.format.channels }

// promised is the number of frames, or 0 if that is not known.
func (d *Decoder) promised() int64 { return max(d.frames, 0) }

func (d *Decoder) readChunks() error {
	var longSize uint64 // RF64 keeps the data's size in a chunk of its own
	for {
		var header [chunkHeaderBytes]byte
		if _, err := io.ReadFull(d.in, header[:]); err != nil {
			return err
		}
		name, size := string(header[:4]), d.order.Uint32(header[4:])
		if name == "data" {
			return d.startData(size, longSize)
		} else if !isChunkName(header[:]) {
			return fmt.Errorf("the WAV file is damaged: %q stands where the name of a chunk should", name)
		}
		body, err := d.in.Peek(int(min(size, extensibleBytes)))
		switch {
		case err != nil:
		case name == "fmt ":
			d.format, err = parseFormat(body, d.order)
		case name == "ds64" && len(body) >= 16:
			longSize = d.order.Uint64(body[8:])
		}
		if err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, d.in, int64(size)); err != nil {
			return err
		}
		// A chunk of odd size is padded, but not by every program.
		if size%2 == 1 && !d.atKnownChunk() {
			_, _ = d.in.Discard(1)
		}
	}
}

func (d *Decoder) atKnownChunk() bool {
	next, _ := d.in.Peek(4)
	return slices.Contains(chunkNames, string(next))
}

func isChunkName(next []byte) bool {
	return len(next) >= 4 && !slices.ContainsFunc(next[:4], func(b byte) bool { return b < ' ' || b > '~' })
}

func (d *Decoder) startData(size uint32, longSize uint64) error {
	// A program that cannot go back to write the size leaves 0, or about the most that 31 or 32 bits hold.
	const near = 1 << 17
	placeholder := size == 0 && !d.atKnownChunk() || size >= 1<<31-near && size <= 1<<31 || size >= 1<<32-near
	switch {
	case d.format.channels == 0:
		return errors.New("the WAV file is damaged: no fmt chunk comes before its samples")
	case size == math.MaxUint32 && longSize > 0 && longSize < 1<<40:
		d.frames = int64(longSize) / int64(d.format.frameBytes())
	case placeholder:
		d.frames = untilEnd
	default:
		d.frames = int64(size) / int64(d.format.frameBytes())
	}
	return nil
}

// Read gives up to len(samples), and after the last of them io.EOF. A file that holds fewer or more than its header says is an error.
func (d *Decoder) Read(samples []float32) (n int, _ error) {
	if d.err == nil && len(samples) > 0 {
		n, d.err = d.read(samples)
	}
	if n > 0 {
		return n, nil
	}
	return 0, d.err
}

func (d *Decoder) read(samples []float32) (int, error) {
	if d.done == d.frames {
		return 0, d.checkEnd()
	}
	frameBytes := d.format.frameBytes()
	frames := min(len(samples), bufferBytes/frameBytes)
	if d.frames != untilEnd {
		frames = int(min(int64(frames), d.frames-d.done))
	}
	data, err := d.in.Peek(frames * frameBytes)
	samples = samples[:len(data)/frameBytes]
	d.format.mix(samples, data)
	if at := slices.IndexFunc(samples, isWild); at >= 0 {
		return 0, fmt.Errorf("the WAV file's sample at %v is %v, which is no sound", duration(d.done+int64(at), d.Rate()), samples[at])
	}
	_, _ = d.in.Discard(len(samples) * frameBytes)
	d.done += int64(len(samples))
	if errors.Is(err, io.EOF) && d.frames != untilEnd {
		err = fmt.Errorf("the WAV file is cut short: it holds %v of the %v that its header gives", duration(d.done, d.Rate()), duration(d.frames, d.Rate()))
	}
	return len(samples), err
}

// isWild allows for floats that keep the scale of 32-bit integers.
func isWild(sample float32) bool { return !(sample >= -1<<32 && sample <= 1<<32) }

// checkEnd makes sure that only tags and padding follow the samples, since more sound would be lost.
func (d *Decoder) checkEnd() error {
	const negligible = 4096
	rest, err := d.in.Peek(negligible)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	next := bytes.TrimPrefix(rest, []byte{0})
	switch {
	case bytes.HasPrefix(next, []byte("RIFF")):
		return fmt.Errorf("another WAV file starts after %v: join recordings with an audio program, not byte by byte", duration(d.done, d.Rate()))
	case len(rest) < negligible, isChunkName(next), bytes.HasPrefix(next, []byte("ID3")):
		return io.EOF
	}
	return fmt.Errorf("the WAV file goes on after the %v that its header gives, as when a recorder is interrupted. To mend it: ffmpeg -ignore_length 1 -i FILE out.wav",
		duration(d.done, d.Rate()))
}
