package serve

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/queue"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/repository"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/rows"
	"github.com/ortgo/ortgo/generate"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// model is one version of a model.
type model struct {
	name, version string
	source        repository.Source
	// state is nil while the model loads.
	state atomic.Pointer[loadedModel]
	// users is read-locked by each call that uses the model.
	users sync.RWMutex
	// reloadError is why the files that have since replaced the model's did not load.
	reloadError atomic.Pointer[error]
}

// loadedModel is the outcome of a load, and does not change.
type loadedModel struct {
	// If err is set, nothing else is.
	err error
	signature
	session  *session.Session
	selected session.RunOption
	queue    *queue.Queue
	maxBatch int
	text     textModel
	// tensorModel is set for a decoder-only language model, and generating counts the requests for text that a generator has.
	tensorModel *lazyModel
	generating  atomic.Int64
}

func newModel(source repository.Source) *model {
	return &model{name: source.Name, version: strconv.Itoa(source.Version), source: source}
}

// working returns nil unless the model is ready.
func (m *model) working() *loadedModel {
	if l := m.state.Load(); l != nil && l.err == nil {
		return l
	}
	return nil
}

func (m *model) key() versionKey { return versionKey{m.name, m.version} }

func (m *model) logTo(log *zap.Logger) *zap.Logger {
	return log.With(zap.String("model", m.name), zap.String("version", m.version))
}

// close leaves the reason for later requests.
func (m *model) close(reason error) error {
	if l := m.state.Swap(&loadedModel{err: reason}); l != nil {
		return l.close()
	}
	return nil
}

// load reports whether the model works.
func (s *Server) load(ctx context.Context, m *model) bool {
	start, log := time.Now(), m.logTo(s.log)
	if len(m.source.Unused) > 0 {
		log.Warn("these fields of config.pbtxt are not used", zap.Strings("fields", m.source.Unused))
	}
	open := s.openTensors
	if m.source.Generates != "" {
		open = s.openGenerative
	} else if m.source.Text != "" && m.source.Err == nil && generate.IsDecoder(ctx, m.source.Text, s.config.Generate...) {
		open = s.openDecoder
	}
	l, err := open(ctx, m, log)
	if err != nil {
		log.Error("the model did not load", zap.Error(err))
		m.state.Store(&loadedModel{err: err})
		return false
	}
	config := queue.Config{Run: l.run, Concurrency: s.config.Concurrency, Length: s.config.MaxQueue, MaxRows: l.maxBatch, MaxDelay: s.config.MaxDelay}
	config.Waited, config.Ran = s.metrics.observers(m)
	l.queue = queue.New(config)
	if ctx.Err() != nil || !m.state.CompareAndSwap(nil, l) {
		_ = l.close() // the server is stopping
		return false
	}
	log.Info("model ready", zap.String("path", m.source.Path), zap.Int("max_batch", l.maxBatch), zap.String("text", string(l.text.task)), zap.Duration("took", time.Since(start)))
	return true
}

func (s *Server) openTensors(ctx context.Context, m *model, log *zap.Logger) (*loadedModel, error) {
	l, err := s.open(m, log)
	if err != nil {
		return nil, err
	}
	l.text = s.openText(ctx, m, l, log)
	s.addLabels(ctx, m, l, log)
	if s.config.MaxBatch > 1 || l.text.task != "" {
		if err := s.checkRows(ctx, m, l); err == nil {
			l.maxBatch, l.text.batchTokens = s.config.MaxBatch, s.config.BatchTokens
		} else if ctx.Err() == nil {
			log.Warn("batching is refused, and each request runs alone", zap.Error(err))
		}
	}
	// Made-up inputs need not suit a model, so this is no reason to withhold it.
	if err := l.warm(ctx, s.config.Timeout); err != nil && ctx.Err() == nil {
		log.Warn("the model is not warm: a run on made-up inputs failed", zap.Error(err))
	}
	return l, nil
}

func (s *Server) open(m *model, log *zap.Logger) (*loadedModel, error) {
	if m.source.Err != nil {
		return nil, m.source.Err
	}
	opened, err := s.config.Open(m.name, m.source.Path)
	if err != nil {
		return nil, err
	}
	l := &loadedModel{session: opened, maxBatch: 1}
	var omitted []graph.ValueInfo
	l.signature, omitted, err = signatureOf(opened)
	if err != nil {
		_ = opened.Close() // the first error says more
		return nil, err
	}
	for _, info := range omitted {
		log.Warn("an output is left out, since the protocol cannot carry it", zap.String("output", info.Name), zap.Stringer("type", info.Type))
	}
	l.selected = session.WithOutputs(namesOf(l.outputs)...)
	return l, nil
}

func (s *Server) checkRows(ctx context.Context, m *model, l *loadedModel) (err error) {
	defer catch(&err)
	return models.Borrow(m.source.Path, func(model *graph.Model) error {
		return rows.Check(ctx, rows.Subject{
			Model: model, Limits: s.config.Limits, Inputs: l.declared, Run: l.run, Half: s.config.Half, MaxRows: max(s.config.MaxBatch, 2),
		})
	}, models.WithLimits(s.config.Limits))
}

func (l *loadedModel) warm(ctx context.Context, timeout time.Duration) error {
	values := session.Values{}
	if err := inputs.Generate(values, l.declared, nil, nil); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err := l.session.Run(ctx, values, l.selected)
	return err
}

// run computes all outputs, whichever were asked for: each other choice would take working memory of its own.
func (l *loadedModel) run(ctx context.Context, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	l, err := l.forTensors()
	if err != nil {
		return nil, err
	}
	values := make(session.Values, len(inputs))
	for k, t := range inputs {
		values[l.inputs[k].Name] = t
	}
	results, err := l.session.Run(ctx, values, l.selected)
	if err != nil {
		return nil, err
	}
	outputs := make([]*tensor.Tensor, len(l.outputs))
	for k, info := range l.outputs {
		outputs[k], err = asTensor(results[info.Name])
		if err != nil {
			return nil, fmt.Errorf("output %q: %w", info.Name, err)
		}
	}
	return outputs, nil
}
