// Package transcript writes what a recording says, in the formats of OpenAI's API.
package transcript

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/ortgo/ortgo/generate"
)

// Format is one of [Formats].
type Format string

// The formats.
const (
	Text        Format = "text"
	JSON        Format = "json"
	VerboseJSON Format = "verbose_json"
	SRT         Format = "srt"
	VTT         Format = "vtt"
)

// Formats lists their names.
var Formats = []string{string(Text), string(JSON), string(VerboseJSON), string(SRT), string(VTT)}

// Timed tells the formats that need timestamps.
func (f Format) Timed() bool { return f != Text && f != JSON }

// ContentType is for an HTTP header.
func (f Format) ContentType() string {
	switch f {
	case JSON, VerboseJSON:
		return "application/json"
	case VTT:
		return "text/vtt; charset=utf-8"
	}
	return "text/plain; charset=utf-8"
}

// Document is a transcript with what is known of its making.
type Document struct {
	*generate.Transcript
	Duration    time.Duration
	Translated  bool
	Temperature float64
}

// Encode returns the document in a format, with a line break at the end.
func (d *Document) Encode(format Format) ([]byte, error) {
	var out bytes.Buffer
	var err error
	switch text := strings.TrimSpace(d.Text); format {
	case Text:
		fmt.Fprintln(&out, Line(text))
	case JSON:
		err = json.NewEncoder(&out).Encode(map[string]string{"text": text})
	case VerboseJSON:
		err = json.NewEncoder(&out).Encode(d.verbose(text))
	default:
		d.writeSubtitles(&out, format)
	}
	return out.Bytes(), err
}

func (d *Document) verbose(text string) map[string]any {
	segments, compressor := make([]map[string]any, len(d.Segments)), zlib.NewWriter(nil)
	for i, s := range d.Segments {
		segments[i] = map[string]any{
			"id": i, "seek": s.Window.Milliseconds() / 10, "start": seconds(s.Start), "end": seconds(s.End), "text": s.Text,
			"tokens": append([]int32{}, s.Tokens...), "temperature": d.Temperature, "avg_logprob": s.LogProbability,
			"no_speech_prob": s.NoSpeech, "compression_ratio": compressionRatio(compressor, s.Text),
		}
	}
	task := "transcribe"
	if d.Translated {
		task = "translate"
	}
	return map[string]any{"task": task, "language": generate.LanguageName(d.Language), "duration": seconds(d.Duration), "text": text, "segments": segments}
}

func seconds(d time.Duration) float64 {
	return float64(d.Round(time.Millisecond).Milliseconds()) / 1000
}

// compressionRatio is high for a text that repeats itself, as Whisper's does when it fails.
func compressionRatio(compressor *zlib.Writer, text string) float64 {
	var packed bytes.Buffer
	compressor.Reset(&packed)
	_, _ = io.WriteString(compressor, text) // a buffer does not fail
	_ = compressor.Close()
	return float64(len(text)) / float64(packed.Len())
}

// A cue's text must not look like markup or like another cue's times. SRT has no escapes.
var (
	vttText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	srtText = strings.NewReplacer("-->", "→", "<", "‹", "{\\", "{ \\")
)

func (d *Document) writeSubtitles(out io.Writer, format Format) {
	if format == VTT {
		fmt.Fprint(out, "WEBVTT\n\n")
	}
	number := 0
	for _, s := range d.Segments {
		text := Line(s.Text)
		if text == "" {
			continue
		}
		number++
		if format == VTT {
			fmt.Fprintf(out, "%s\n%s\n\n", Times(s), vttText.Replace(text))
		} else {
			fmt.Fprintf(out, "%d\n%s\n%s\n\n", number, strings.ReplaceAll(Times(s), ".", ","), srtText.Replace(text))
		}
	}
}

// Line puts a text on one line, with no character that a terminal would act on.
func Line(text string) string {
	return strings.TrimSpace(strings.Join(strings.FieldsFunc(text, unicode.IsControl), " "))
}

// Times gives a segment's, as in "00:01:02.500 --> 00:01:04.000".
func Times(s generate.Segment) string { return clock(s.Start) + " --> " + clock(s.End) }

func clock(d time.Duration) string {
	ms := d.Round(time.Millisecond).Milliseconds()
	return fmt.Sprintf("%02d:%02d:%02d.%03d", ms/3_600_000, ms/60_000%60, ms/1000%60, ms%1000)
}
