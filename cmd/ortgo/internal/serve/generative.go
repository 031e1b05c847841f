package serve

import (
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/repository"
	"github.com/ortgo/ortgo/generate"
)

const generates, transcribes ability = "generation", "transcription"

// openGenerative loads a model that package generate runs. It has no session, and no routes for tensors.
func (s *Server) openGenerative(ctx context.Context, m *model, log *zap.Logger) (_ *loadedModel, err error) {
	l, options := &loadedModel{maxBatch: 1}, append(slices.Clip(s.config.Generate), generate.WithLogger(log))
	if m.source.Generates == repository.Speech {
		l.text.ability = transcribes
		l.text.transcriber, err = generate.OpenTranscriber(ctx, m.source.Text, options...)
	} else {
		l.text.ability = generates
		l.text.generator, err = generate.Open(ctx, m.source.Text, append(options, generate.WithSequences(s.config.Sequences))...)
	}
	return l, err
}

func (l *loadedModel) close() error {
	err := errors.Join(l.session.Close(), l.asWritten.close())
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
		err = refuse(invalid, "model %q takes no tensors: it is for %s, on OpenAI's routes", name, l.text.ability)
	}
	return l, err
}
