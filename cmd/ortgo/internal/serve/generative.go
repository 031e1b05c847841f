package serve

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/audio"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/repository"
	"github.com/ortgo/ortgo/generate"
)

const taskGenerate, taskTranscribe task = "generation", "transcription"

// openGenerative loads a model that package generate runs. It has no session, and no routes for tensors.
func (s *Server) openGenerative(ctx context.Context, m *model, log *zap.Logger) (_ *loadedModel, err error) {
	l, options := &loadedModel{maxBatch: 1}, append(slices.Clip(s.config.Generate), generate.WithLogger(log))
	if m.source.Generates == repository.Speech {
		l.text.task = taskTranscribe
		l.text.transcriber, err = generate.OpenTranscriber(ctx, m.source.Text, options...)
	} else {
		l.text.task = taskGenerate
		l.text.generator, err = generate.Open(ctx, m.source.Text, append(options, generate.WithSequences(s.config.Sequences))...)
	}
	if err != nil {
		return nil, err
	}
	if err := l.text.warm(ctx, s.config.Timeout); err != nil && ctx.Err() == nil {
		log.Warn("the model is not warm: a run on made-up inputs failed", zap.Error(err))
	}
	return l, nil
}

// warm has a generator write two tokens, which takes both kinds of step, or a transcriber listen to a second of silence.
func (t *textModel) warm(ctx context.Context, timeout time.Duration) (err error) {
	defer catch(&err)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if t.transcriber != nil {
		_, err = t.transcriber.Transcribe(ctx, &audio.Recording{Samples: make([]float32, t.transcriber.Rate()), Rate: t.transcriber.Rate()})
		return err
	}
	_, _, err = generate.Collect(t.generator.Complete(ctx, "a", generate.WithMaxTokens(2)))
	return err
}

func (l *loadedModel) close() error {
	err := errors.Join(l.session.Close(), l.tensorModel.close())
	if l.text.transcriber != nil {
		err = errors.Join(err, l.text.transcriber.Close())
	}
	if l.text.generator != nil {
		err = errors.Join(err, l.text.generator.Close())
	}
	return err
}

// admitTensors is admit for the Open Inference Protocol.
func (c *call) admitTensors(name, version string) (*loadedModel, error) {
	l, err := c.admit(name, version)
	if err == nil {
		l, err = l.forTensors()
	}
	if err == nil && l.session == nil {
		err = refuse(invalid, "model %q takes no tensors: it is for %s, on OpenAI's routes", name, l.text.task)
	}
	return l, err
}
