package generate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ortgo/ortgo/audio"
	"github.com/ortgo/ortgo/session"
)

const whisperType = "whisper"

// Transcriber turns speech into text with a Whisper model. It is safe from many goroutines.
type Transcriber struct {
	folder   *folder
	networks *seq2seq
	config   whisperConfig
	mel      *audio.LogMel
}

// Transcript is what was said in a recording.
type Transcript struct {
	// Text is as the model wrote it, which is usually with a space at the start.
	Text string
	// Language is a code such as "en": the one that was asked for, or else heard in the first 30 seconds.
	Language string
	Segments []Segment
}

// Segment is a sentence or so. Without timestamps it is all of a recording.
type Segment struct {
	Start, End time.Duration
	Text       string
	// Tokens include the timestamps.
	Tokens []int32
	// Window is the start of the 30 seconds that the model heard. LogProbability is the mean over the tokens that it
	// wrote for those, and NoSpeech how likely it found that nobody speaks in them. Without timestamps both are 0.
	Window                   time.Duration
	LogProbability, NoSpeech float64
}

// OpenTranscriber loads a Whisper model. Options that are for a call become the defaults of every call.
// Those for limits, stop strings and repetition do not apply.
func OpenTranscriber(ctx context.Context, name string, options ...Option) (*Transcriber, error) {
	f, err := openFolder(ctx, name, slices.Concat([]Option{forSpeech}, options))
	if err != nil {
		return nil, err
	}
	if f.config.Type != whisperType {
		return nil, f.unsupported("only Whisper models transcribe, and its config.json has the model_type %q", f.config.Type)
	}
	t := &Transcriber{folder: f}
	if err := t.config.read(ctx, f); err != nil {
		return nil, err
	}
	t.mel, err = audio.NewLogMel(t.config.mel)
	if err != nil {
		return nil, fmt.Errorf("%s: preprocessor_config.json: %w", f.files, err)
	}
	if _, err := t.newTranscription(nil); err != nil {
		return nil, err
	}
	t.networks, err = openSeq2seq(ctx, f, "input_features")
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Close lets go of the model. Calls under way, and later ones, fail with session.ErrClosed.
func (t *Transcriber) Close() error { return t.networks.close() }

// Rate is the samples a second that the model hears. Give it to audio.WithRate, and nothing is resampled twice.
func (t *Transcriber) Rate() int { return t.config.mel.Rate }

// Transcribe takes a recording of any rate and length. One of over 30 seconds is heard a window at a time, each
// starting where the last whole segment ended, and so always has timestamps.
func (t *Transcriber) Transcribe(ctx context.Context, recording *audio.Recording, options ...Option) (*Transcript, error) {
	job, err := t.newTranscription(options)
	if err != nil {
		return nil, err
	}
	if recording == nil || len(recording.Samples) == 0 {
		return nil, invalid("the recording has no samples")
	}
	recording, err = recording.Resample(t.Rate())
	if err == nil {
		job.features, err = t.mel.Features(ctx, recording.Samples, t.config.windowFrames())
	}
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, fmt.Errorf("%w: %w", session.ErrInvalidInput, err)
	} else if err != nil {
		return nil, err
	}
	job.duration = recording.Duration()
	job.run, err = t.networks.take()
	if err != nil {
		return nil, err
	}
	defer t.networks.release(job.run)
	return job.transcribe(ctx)
}

// speechSettings are those of a Transcriber.
type speechSettings struct {
	// speech is set for a Transcriber, and speechOption names an option that needs one.
	speech       bool
	speechOption string

	language, hint        string
	translate, timestamps bool
	heard                 func(Segment)
}

var forSpeech = Option{"", atLoad, func(s *settings) { s.speech = true }}

func speechOption(name string, when moment, apply func(*settings)) Option {
	return Option{name, when, func(s *settings) {
		s.speechOption = name
		apply(s)
	}}
}

func (s *settings) checkSpeech() error {
	switch {
	case !s.speech && s.speechOption != "":
		return invalid("%s is for transcription", s.speechOption)
	case s.speech && (s.maxTokens != 0 || len(s.stops) > 0 || s.penalty != 1):
		return invalid("transcription has no limit on tokens, no stop strings and no repetition penalty")
	case s.speech && (s.contextTokens != 0 || s.template != "" || s.templateFlags != nil):
		return invalid("transcription has a fixed context, and no chat template")
	}
	return nil
}

// WithLanguage tells a Transcriber what is spoken, as "de" or "German". With "" it finds that out.
func WithLanguage(language string) Option {
	return speechOption("WithLanguage", atLoad|atCall, func(s *settings) { s.language = language })
}

// WithTranslation makes a Transcriber write English, whatever is spoken.
func WithTranslation(translate bool) Option {
	return speechOption("WithTranslation", atLoad|atCall, func(s *settings) { s.translate = translate })
}

// WithTimestamps makes a Transcriber divide even a short recording into segments. The words may then differ a little.
func WithTimestamps(timestamps bool) Option {
	return speechOption("WithTimestamps", atLoad|atCall, func(s *settings) { s.timestamps = timestamps })
}

// WithHint gives a Transcriber a text to go on from, which guides spelling and style. It is Whisper's prompt, and may have 223 tokens.
func WithHint(text string) Option {
	return speechOption("WithHint", atLoad|atCall, func(s *settings) { s.hint = text })
}

// WithSegments has a call to Transcribe report each segment as soon as it is known, on the caller's goroutine.
func WithSegments(report func(Segment)) Option {
	return speechOption("WithSegments", atCall, func(s *settings) { s.heard = report })
}
