// Package audio turns recordings into what speech models take: it reads WAV, resamples, and computes log-mel features.
//
//	recording, err := audio.Read(file, audio.WithRate(16000))
//	mel, err := audio.NewLogMel(audio.WhisperMel(80))
//	features, err := mel.Features(ctx, recording.Samples, 3000)
package audio

import (
	"errors"
	"fmt"
	"io"
	"math"
	"time"
)

// MaxRate is the most samples a second.
const MaxRate = 4_000_000

// DefaultMaxSamples is about four and a half hours at 16 kHz, which take 1 GiB.
const DefaultMaxSamples = 1 << 28

// ErrTooLong is behind the error for a recording that is over the limit.
var ErrTooLong = errors.New("the recording is too long")

// Recording is sound on one channel.
type Recording struct {
	// Samples are at full scale at -1 and 1.
	Samples []float32
	// Rate is in samples a second.
	Rate int
}

// Duration is the recording's length.
func (r *Recording) Duration() time.Duration { return duration(int64(len(r.Samples)), r.Rate) }

func duration(samples int64, rate int) time.Duration {
	if rate < 1 {
		return 0
	}
	return time.Duration(math.Round(float64(samples) * float64(time.Second) / float64(rate)))
}

// Option adjusts [Read].
type Option func(*settings)

type settings struct {
	rate, maxSamples int
	reserve          func(samples int) error
}

// WithRate resamples as the file is read, so that it is never held at its own rate.
func WithRate(rate int) Option { return func(s *settings) { s.rate = rate } }

// WithMaxSamples replaces [DefaultMaxSamples]. It counts the samples of the result.
func WithMaxSamples(samples int) Option { return func(s *settings) { s.maxSamples = samples } }

// WithReservation calls reserve before room is made for so many more samples. An error from it ends the reading.
func WithReservation(reserve func(samples int) error) Option {
	return func(s *settings) { s.reserve = reserve }
}

// Read reads a whole WAV file, as [NewDecoder] takes it.
func Read(in io.Reader, options ...Option) (*Recording, error) {
	d, err := NewDecoder(in)
	if err != nil {
		return nil, err
	}
	s := settings{rate: d.Rate(), maxSamples: DefaultMaxSamples, reserve: func(int) error { return nil }}
	for _, option := range options {
		option(&s)
	}
	resampler, err := NewResampler(d.Rate(), s.rate)
	if err != nil {
		return nil, err
	}
	if err := s.checkLength(resampler.Length(d.promised())); err != nil {
		return nil, err
	}
	// Room grows with what has arrived, since a header may claim anything.
	const blockSamples = 1 << 14
	var samples []float32
	block := make([]float32, max(1, min(blockSamples, int64(blockSamples)*int64(d.Rate())/int64(s.rate))))
	for read := int64(0); ; {
		n, err := d.Read(block)
		if errors.Is(err, io.EOF) {
			return &Recording{resampler.Flush(samples), s.rate}, nil
		} else if err != nil {
			return nil, err
		}
		read += int64(n)
		samples, err = s.grow(samples, resampler.Length(read), resampler.Length(d.promised()))
		if err != nil {
			return nil, err
		}
		samples = resampler.Append(samples, block[:n])
	}
}

func (s *settings) checkLength(samples int64) error {
	if samples > int64(s.maxSamples) {
		return fmt.Errorf("%w: at %d Hz the limit is %v", ErrTooLong, s.rate, duration(int64(s.maxSamples), s.rate).Round(time.Millisecond))
	}
	return nil
}

// grow makes room for the needed samples. The expected number is 0 if it is not known.
func (s *settings) grow(samples []float32, needed, expected int64) ([]float32, error) {
	if needed <= int64(cap(samples)) {
		return samples, nil
	}
	if err := s.checkLength(needed); err != nil {
		return nil, err
	}
	room := min(2*needed, int64(s.maxSamples))
	if expected > 0 {
		room = min(8*needed, expected)
	}
	if err := s.reserve(int(room) - cap(samples)); err != nil {
		return nil, err
	}
	return append(make([]float32, 0, room), samples...), nil
}

// unsupportedError is errors.ErrUnsupported in other words.
type unsupportedError struct{ subject string }

func (e *unsupportedError) Error() string {
	return e.subject + ", and only WAV with PCM, float, A-law or µ-law samples is read. To convert it: ffmpeg -i FILE out.wav"
}

func (*unsupportedError) Unwrap() error { return errors.ErrUnsupported }
