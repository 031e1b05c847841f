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
	l.tensorModel = &lazyModel{open: func() (*loadedModel, error) { return s.open(m, log) }}
	return l, nil
}

// A lazyModel is loaded when it is first needed. A decoder as it is written needs a second copy of its weights, which few want.
type lazyModel struct {
	mutex  sync.Mutex
	open   func() (*loadedModel, error)
	loaded *loadedModel
	err    error
}

// forTensors returns the model that the Open Inference Protocol runs.
func (l *loadedModel) forTensors() (*loadedModel, error) {
	lazy := l.tensorModel
	if lazy == nil {
		return l, nil
	}
	lazy.mutex.Lock()
	defer lazy.mutex.Unlock()
	if lazy.loaded == nil && lazy.err == nil {
		lazy.loaded, lazy.err = lazy.open()
		if lazy.err == nil {
			lazy.loaded.queue = l.queue
		}
	}
	return lazy.loaded, lazy.err
}

func (lazy *lazyModel) close() error {
	if lazy == nil {
		return nil
	}
	lazy.mutex.Lock()
	defer lazy.mutex.Unlock()
	lazy.err = session.ErrClosed
	if lazy.loaded == nil {
		return nil
	}
	return lazy.loaded.close()
}
