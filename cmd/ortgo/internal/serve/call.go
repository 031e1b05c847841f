package serve

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/oip"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/queue"
	"github.com/ortgo/ortgo/internal/version"
	"github.com/ortgo/ortgo/tensor"
)

// callBytes stands for what any request holds: stacks, headers and buffers.
const callBytes = 32 << 10

// call is what a request has in either protocol.
type call struct {
	*Server
	ctx      context.Context
	cancel   context.CancelFunc
	lease    lease
	protocol string
	transfer *transfer
	start    time.Time
	// model is set once it is known.
	model *model
	// These are for OpenAI's routes, of which some send events as they work. streaming is set from the first.
	request   *http.Request
	response  http.ResponseWriter
	streaming bool
	// A gRPC method has a goroutine of its own, which can outlive the call if the client goes away.
	mutex    sync.Mutex
	acquired *model
	ended    bool
}

func (s *Server) newCall(protocol string, r *http.Request) *call {
	c := &call{Server: s, protocol: protocol, transfer: transferOf(r.Context()), start: time.Now()}
	c.ctx, c.cancel = context.WithTimeout(r.Context(), s.config.Timeout)
	c.lease = lease{budget: &s.budget, ctx: c.ctx, transfer: c.transfer}
	s.overlap.add(1)
	return c
}

// end may be called again.
func (c *call) end() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.ended {
		return
	}
	c.ended = true
	c.cancel()
	c.lease.release()
	c.releaseModel()
	c.overlap.add(-1)
}

func (s *Server) authorize(r *http.Request) error {
	if s.config.Token == "" {
		return nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Digests are compared, so that the time does not tell the token's length either.
	given, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.config.Token))
	if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], want[:]) == 0 {
		return refuse(unauthorized, "this server needs its token, as the header Authorization: Bearer TOKEN")
	}
	return nil
}

func serverMetadata() oip.ServerMetadata {
	return oip.ServerMetadata{Name: "ortgo", Version: version.Get().Version, Extensions: []string{"binary_tensor_data"}}
}

func (c *call) modelMetadata(name, version string) (oip.ModelMetadata, error) {
	l, err := c.acquire(name, version)
	if err == nil {
		l, err = l.forTensors()
	}
	if err != nil {
		return oip.ModelMetadata{}, err
	}
	metadata := oip.ModelMetadata{Name: name, Platform: "onnx_onnxv1", Inputs: l.inputs, Outputs: l.outputs}
	for _, m := range c.catalog().versions[name] {
		if m.working() != nil {
			metadata.Versions = append([]string{m.version}, metadata.Versions...)
		}
	}
	return metadata, nil
}

// admit finds the model, and refuses at once what its queue would.
func (c *call) admit(name, version string) (l *loadedModel, err error) {
	l, err = c.acquire(name, version)
	if err == nil && l.queue.Full() {
		err = queue.ErrFull
	}
	return l, err
}

// infer returns the parts of the answer, as encode makes them.
func (c *call) infer(ctx context.Context, l *loadedModel, request *oip.Request, encode func(*oip.Response) ([][]byte, error)) ([][]byte, error) {
	outputs, err := l.wanted(request)
	if err != nil {
		return nil, err
	}
	inputs, err := c.makeInputs(l, request)
	if err != nil {
		return nil, err
	}
	results, err := l.queue.Do(ctx, inputs)
	if err != nil {
		return nil, c.explainTimeout(err)
	}
	var size int64
	for i := range outputs {
		t := results[indexOf(l.outputs, outputs[i].Name)]
		outputs[i].Tensor, size = t, size+int64(t.Shape().Len())*int64(t.DType().Size())
	}
	if err := c.lease.takeForAnswer(size); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	parts, err := encode(&oip.Response{Model: c.model.name, Version: c.model.version, ID: request.ID, Outputs: outputs, Reserve: c.reserver(ctx)})
	if outcomeOf(err) == failed {
		err = badRequest(err)
	}
	return parts, err
}

// explainTimeout adds to a timeout how long the request has waited.
func (c *call) explainTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("there was no answer after %v: %w", time.Since(c.start).Round(time.Millisecond), err)
	}
	return err
}

// reserver bounds an answer's text. Limits.RunBytes only bounds its tensors, which may be many times smaller.
func (c *call) reserver(ctx context.Context) func(bytes int64) error {
	left := c.config.MaxBuffered
	return func(bytes int64) error {
		left -= bytes
		if left < 0 {
			return refuse(tooLarge, "the answer needs more than the %d bytes that this server buffers: ask for less, or for numbers as binary data", c.config.MaxBuffered)
		}
		return cmp.Or(ctx.Err(), c.lease.takeForAnswer(bytes))
	}
}

func (c *call) makeInputs(l *loadedModel, request *oip.Request) ([]*tensor.Tensor, error) {
	arranged, err := l.arrange(request.Inputs)
	if err != nil {
		return nil, err
	}
	inputs := make([]*tensor.Tensor, len(arranged))
	for k, in := range arranged {
		if err := c.lease.take(in.Bytes()); err != nil {
			return nil, err
		}
		inputs[k], err = in.Tensor()
		if err != nil {
			return nil, badRequest(err)
		}
	}
	return inputs, nil
}

func sizeOf(parts [][]byte) (size int64) {
	for _, part := range parts {
		size += int64(len(part))
	}
	return size
}

// record counts and logs an inference request.
func (c *call) record(err error) {
	result, took := outcomeOf(err), time.Since(c.start)
	var name, version string // stay empty for a model that does not exist, or clients could make up series
	if c.model != nil {
		name, version = c.model.name, c.model.version
	}
	c.metrics.requests.WithLabelValues(name, version, c.protocol, result.label).Inc()
	if err == nil {
		c.metrics.latency.WithLabelValues(name, version).Observe(took.Seconds())
	}
	if result == overloaded {
		c.sampledLog.Warn("a request is refused for lack of room", slices.Concat([]zap.Field{zap.String("model", name)}, c.transfer.fields, describeFailure(err))...)
	}
	level := zap.DebugLevel
	if result == failed {
		level = zap.ErrorLevel
	}
	entry := c.log.Check(level, "request")
	if entry == nil {
		return
	}
	fields := []zap.Field{
		zap.String("model", name), zap.String("version", version), zap.String("protocol", c.protocol),
		zap.String("outcome", result.label), zap.Duration("took", took),
	}
	entry.Write(slices.Concat(fields, c.transfer.fields, describeFailure(err))...)
}
