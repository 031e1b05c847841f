package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ortgo/ortgo/audio"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/transcript"
	"github.com/ortgo/ortgo/generate"
)

type transcribeFlags struct {
	session                  sessionFlags
	language, prompt, format string
	translate, timestamps    bool
	temperature              float64
}

func transcribeCommand() *cobra.Command {
	var f transcribeFlags
	c := &cobra.Command{
		Use:   "transcribe MODEL FILE.wav",
		Short: "Write down what a recording says",
		Long: `Print what is said in a WAV file of any length, or with - in standard input.

MODEL is a Whisper model's folder, as optimum or transformers.js exports it, or hf:OWNER/NAME.`,
		Example: `  ortgo transcribe hf:Xenova/whisper-tiny talk.wav
  ortgo transcribe hf:Xenova/whisper-tiny talk.wav --language de --format srt > talk.srt
  ffmpeg -i talk.mp3 -f wav - | ortgo transcribe hf:Xenova/whisper-tiny -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return usagef("name a model and one WAV file, or - for standard input, not %q", args)
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE:              f.run,
	}
	f.session.register(c)
	flags := c.Flags()
	flags.StringVar(&f.language, "language", "", "the `LANGUAGE` that is spoken, as de or German; by default it is detected")
	flags.BoolVar(&f.translate, "translate", false, "write English, whatever is spoken")
	flags.BoolVar(&f.timestamps, "timestamps", false, "print each segment on a line with its times, as soon as it is known")
	flags.StringVar(&f.format, "format", string(transcript.Text), "print in this `format`: "+strings.Join(transcript.Formats, ", "))
	flags.StringVar(&f.prompt, "prompt", "", "go on from this `TEXT`, which guides spelling and style")
	flags.Float64Var(&f.temperature, "temperature", 0, "draw tokens at this temperature `T`; 0 takes the likeliest")
	_ = c.RegisterFlagCompletionFunc("format", oneOf(transcript.Formats...))
	return c
}

func (f *transcribeFlags) run(c *cobra.Command, args []string) (err error) {
	format := transcript.Format(f.format)
	if err := f.session.validate(c); err != nil {
		return err
	} else if !slices.Contains(transcript.Formats, f.format) {
		return usagef("--format takes one of %q, not %q", transcript.Formats, f.format)
	} else if f.timestamps && format != transcript.Text {
		return usagef("--timestamps is for --format text; verbose_json, srt and vtt always have them")
	}
	in, name := c.InOrStdin(), "standard input"
	if args[1] != "-" {
		file, err := os.Open(args[1])
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // it is only read
		in, name = file, args[1]
	}
	t, err := generate.OpenTranscriber(c.Context(), args[0],
		generate.WithSessionOptions(f.session.options()...), generate.WithHubOptions(hubOptions(c)...), generate.WithLogger(logger(c)),
		generate.WithLanguage(f.language), generate.WithTranslation(f.translate), generate.WithHint(f.prompt),
		generate.WithTemperature(f.temperature), generate.WithTimestamps(f.timestamps || format.Timed()))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()

	start := time.Now()
	recording, err := audio.Read(in, audio.WithRate(t.Rate()), audio.WithReservation(func(samples int) error { return disk.Reserve(4 * int64(samples)) }))
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	document := transcript.Document{Duration: recording.Duration(), Translated: f.translate, Temperature: f.temperature}
	document.Transcript, err = f.transcribe(c, t, recording)
	if err != nil {
		return err
	}
	logger(c).Info("transcribed", zap.String("language", document.Language), zap.Duration("audio", document.Duration), zap.Duration("took", time.Since(start)))
	if f.timestamps {
		return nil
	}
	text, err := document.Encode(format)
	if err != nil {
		return err
	}
	_, err = c.OutOrStdout().Write(text)
	return err
}

// transcribe shows the progress, and with --timestamps the segments.
func (f *transcribeFlags) transcribe(c *cobra.Command, t *generate.Transcriber, recording *audio.Recording) (*generate.Transcript, error) {
	bar := newBar(c)
	defer bar.Clear()
	var failed error
	result, err := t.Transcribe(c.Context(), recording, generate.WithSegments(func(s generate.Segment) {
		if text := transcript.Line(s.Text); f.timestamps && text != "" && failed == nil {
			bar.Clear()
			_, failed = fmt.Fprintf(c.OutOrStdout(), "[%s] %s\n", transcript.Times(s), text)
		}
		bar.Show("transcribing", min(1, float64(s.End)/float64(recording.Duration())))
	}))
	return result, errors.Join(err, failed)
}
