// Vad prints when someone speaks in a WAV file or stream, with Silero VAD. The model hears 32 ms at a
// time, and a Runner carries its memory from one run to the next without allocating.
//
//	PYTHONPATH=.. python -m tools.models.example_models vad models/silero
//	go run ./vad < models/silero/speech.wav
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const chunkTime = 32 * time.Millisecond

func main() {
	log.SetFlags(0)
	model := flag.String("model", "models/silero/silero_vad.onnx", "Silero VAD's file")
	flag.Parse()
	if flag.NArg() != 0 {
		log.Fatal("usage: vad [-model FILE] < WAV")
	}
	if err := run(context.Background(), *model, os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, model string, in io.Reader, out io.Writer) error {
	s, err := session.Open(model, session.WithThreads(1)) // a run is too short to share out
	if err != nil {
		return err
	}
	defer s.Close()
	audio, err := openWAV(bufio.NewReader(in))
	if err != nil {
		return err
	}
	segments := segmenter{found: func(start, end time.Duration) {
		fmt.Fprintf(out, "speech from %.2f s to %.2f s\n", start.Seconds(), end.Seconds())
	}}
	defer segments.flush()
	return listen(ctx, s, audio, segments.add)
}

// listen reports the probability of speech in each chunk. Streams may share the Session: each has its own Runner.
func listen(ctx context.Context, s *session.Session, audio *wav, heard func(probability float32)) error {
	r, err := s.NewRunner(session.WithState("stateN", "state"))
	if err != nil {
		return err
	}
	defer r.Close()

	// The model takes each chunk behind the last eighth of the one before.
	chunk := audio.rate * int(chunkTime.Milliseconds()) / 1000
	overlap := chunk / 8
	samples, probability := make([]float32, overlap+chunk), make([]float32, 1)

	input, err1 := tensor.Of(samples, 1, len(samples))
	rate, err2 := tensor.Of([]int64{int64(audio.rate)})
	state, err3 := tensor.New(tensor.Float32, 2, 1, 128)
	output, err4 := tensor.Of(probability, 1, 1)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	if err := errors.Join(r.Bind("input", input), r.Bind("sr", rate), r.Bind("state", state), r.Bind("output", output)); err != nil {
		return err
	}

	for {
		copy(samples, samples[chunk:])
		if err := audio.read(samples[overlap:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := r.Run(ctx); err != nil {
			return err
		}
		heard(probability[0])
	}
}

// A segmenter joins chunks into segments of speech.
type segmenter struct {
	found           func(start, end time.Duration)
	speaking        bool
	start, end, now time.Duration
}

const (
	// It takes more to start a segment than to go on with one, so that it does not flicker.
	startAbove, continueAbove = 0.5, 0.35
	longestPause              = 300 * time.Millisecond
)

func (s *segmenter) add(probability float32) {
	if !s.speaking && probability > startAbove {
		s.speaking, s.start = true, s.now
	}
	s.now += chunkTime
	if probability > continueAbove {
		s.end = s.now
	} else if s.now-s.end > longestPause {
		s.flush()
	}
}

func (s *segmenter) flush() {
	if s.speaking {
		s.found(s.start, s.end)
	}
	s.speaking = false
}
