package serve

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/session"
)

// openDecoder loads a decoder-only language model for OpenAI's routes. It is one ONNX file, so it also has the routes
// for tensors, and has them alone if package generate cannot run it.
func (s *Server) openDecoder(ctx context.Context, m *model, log *zap.Logger) (*loadedModel, error) {
	l, err := s.openGenerative(ctx, m, log)
	if err != nil {
		log.Warn("the model looks like a language model, but cannot generate text", zap.Error(err))
		return s.openTensors(ctx, m, log)
	}
	l.asWritten = &lateModel{open: func() (*loadedModel, error) { return s.open(m, log) }}
	return l, nil
}

// A lateModel is loaded when it is first needed. A decoder as it is written needs a second copy of its weights, which few want.
type lateModel struct {
	mutex  sync.Mutex
	open   func() (*loadedModel, error)
	loaded *loadedModel
	err    error
}

// forTensors returns the model that the Open Inference Protocol runs.
func (l *loadedModel) forTensors() (*loadedModel, error) {
	late := l.asWritten
	if late == nil {
		return l, nil
	}
	late.mutex.Lock()
	defer late.mutex.Unlock()
	if late.loaded == nil && late.err == nil {
		late.loaded, late.err = late.open()
		if late.err == nil {
			late.loaded.queue = l.queue
		}
	}
	return late.loaded, late.err
}

func (late *lateModel) close() error {
	if late == nil {
		return nil
	}
	late.mutex.Lock()
	defer late.mutex.Unlock()
	late.err = session.ErrClosed
	if late.loaded == nil {
		return nil
	}
	return late.loaded.close()
}
