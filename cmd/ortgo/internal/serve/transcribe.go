package serve

import (
	"bytes"
	"context"
	"errors"
	"net/http"

	"github.com/ortgo/ortgo/audio"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/openai"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/queue"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/transcript"
	"github.com/ortgo/ortgo/generate"
)

// heldSampleBytes is for a float32, and its share of the features.
const heldSampleBytes = 8

// transcription answers the route for transcriptions, or that for translations into English.
func transcription(translate bool) func(*call, *loadedModel, *openai.TranscriptionRequest) (reply, error) {
	return func(c *call, l *loadedModel, request *openai.TranscriptionRequest) (reply, error) {
		job := queue.List[*openai.TranscriptionRequest, []byte]{Items: []*openai.TranscriptionRequest{request}}
		job.Run = func(ctx context.Context, _ []*openai.TranscriptionRequest) (_ [][]byte, err error) {
			defer catch(&err)
			text, err := c.transcribe(ctx, l.text.transcriber, request, translate)
			return [][]byte{text}, err
		}
		answers, err := job.Do(c.ctx, l.queue)
		if err != nil {
			return nil, c.explainTimeout(err)
		}
		return func(w http.ResponseWriter) {
			w.Header().Set("Content-Type", request.Format.ContentType())
			w.Header().Set("X-Content-Type-Options", "nosniff")
			write(w, http.StatusOK, answers[0])
		}, nil
	}
}

func (c *call) transcribe(ctx context.Context, t *generate.Transcriber, request *openai.TranscriptionRequest, translate bool) ([]byte, error) {
	var refused error
	reserve := func(samples int) error {
		refused = errors.Join(ctx.Err(), c.lease.take(heldSampleBytes*int64(samples)))
		return refused
	}
	most := int(min(c.config.MaxBuffered/heldSampleBytes, audio.DefaultMaxSamples))
	recording, err := audio.Read(bytes.NewReader(request.File), audio.WithRate(t.Rate()), audio.WithMaxSamples(most), audio.WithReservation(reserve))
	switch {
	case refused != nil:
		return nil, refused
	case errors.Is(err, audio.ErrTooLong):
		return nil, refuse(tooLarge, "%v, which is what this server buffers", err)
	case err != nil:
		return nil, badRequest(err)
	}
	document := transcript.Document{Duration: recording.Duration(), Translated: translate, Temperature: request.Temperature}
	document.Transcript, err = t.Transcribe(ctx, recording, generate.WithLanguage(request.Language), generate.WithHint(request.Prompt),
		generate.WithTranslation(translate), generate.WithTemperature(request.Temperature), generate.WithTimestamps(request.Format.Timed()))
	if err != nil {
		return nil, err
	}
	return document.Encode(request.Format)
}
