package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/repository"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// unary returns a model from x to y, both of the given type and [batch n].
func unary(op string, dtype tensor.DType) []byte {
	matrix := Type(dtype, "batch", "n")
	return Model(Field(Nodes, Node(op, "y", "x")).With(Inputs, Value("x", matrix)).With(Outputs, Value("y", matrix)))
}

// The model "gate" returns its input. If that starts with one of these, it first waits for the test, or panics.
const (
	hold    = 1000
	explode = 2000
)

var fixtureFiles = map[string][]byte{
	"neg/1/model.onnx": unary("Abs", tensor.Float32), "neg/2/model.onnx": unary("Neg", tensor.Float32), "neg/3/model.onnx": []byte("junk"),
	"text.onnx": unary("Identity", tensor.String), "gate.onnx": unary("Floor", tensor.Float32),
	"broken.onnx": unary("NoSuchOperator", tensor.Float32),
}

type fixture struct {
	*Server
	t       *testing.T
	folder  string
	hangups chan os.Signal
	logs    *observer.ObservedLogs
	http    servetest.HTTP
	grpc    servetest.GRPC
	stop    context.CancelFunc
	stopped chan struct{}
	err     error
	// A run that holds sends its context, and goes on when that ends or release is closed.
	held    chan context.Context
	release chan struct{}
}

// launch does not wait for the models.
func launch(t *testing.T, files map[string][]byte, adjust func(*Config)) *fixture {
	core, logs := observer.New(zap.InfoLevel)
	f := &fixture{t: t, logs: logs, stopped: make(chan struct{}), held: make(chan context.Context, 100), release: make(chan struct{})}
	f.folder, f.hangups = filepath.Clean(Write(t, files)), make(chan os.Signal)
	find := func(ctx context.Context) ([]repository.Source, error) {
		return repository.Find(ctx, []string{f.folder}, "")
	}
	var sources []repository.Source
	if files != nil {
		sources = modeltest.Must(find(t.Context()))
	}
	config := Config{
		Find: find, Reload: f.hangups,
		HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", Sequences: 4, Concurrency: 2, MaxQueue: 64, MaxBatch: 1, BatchTokens: 64, MaxBody: 1 << 20, MaxBuffered: 64 << 20, MaxConnections: 1024,
		Timeout: time.Minute, Logger: zap.New(core),
		Open: func(_, path string) (*session.Session, error) {
			return session.Open(path, session.WithOperators(f.gate()))
		},
	}
	if adjust != nil {
		adjust(&config)
	}
	f.Server = modeltest.Must(Listen(config, sources))
	f.http = servetest.HTTP{Client: &http.Client{Transport: &http.Transport{}}, URL: "http://" + f.Address("http")}
	f.grpc = servetest.GRPC{Conn: modeltest.Must(grpc.NewClient(f.Address("grpc"), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy()))}
	var ctx context.Context
	ctx, f.stop = context.WithCancel(context.Background())
	go func() {
		defer close(f.stopped)
		f.err = f.Serve(ctx)
	}()
	t.Cleanup(func() {
		f.http.Client.CloseIdleConnections()
		_ = f.grpc.Conn.Close()
		f.stop()
		<-f.stopped
		f.await("the budget to be given back", func() bool { return f.budget.inUse() == 0 })
	})
	return f
}

func start(t *testing.T, adjust func(*Config)) *fixture {
	return startWith(t, fixtureFiles, adjust)
}

func startWith(t *testing.T, files map[string][]byte, adjust func(*Config)) *fixture {
	f := launch(t, files, adjust)
	f.await("readiness", f.ready)
	return f
}

func (f *fixture) gate() ops.Custom {
	run := func(ctx context.Context, inputs, outputs []*tensor.Tensor) error {
		switch modeltest.Must(tensor.Data[float32](inputs[0]))[0] {
		case explode:
			panic("as asked")
		case hold:
			f.held <- ctx
			select {
			case <-f.release:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return outputs[0].CopyFrom(inputs[0])
	}
	return ops.Custom{Name: "Floor", New: func(_ *graph.Node, types []tensor.DType) (ops.Kernel, error) {
		return ops.Kernel{Outputs: types, Run: run, Shape: func(inputs, outputs []tensor.Shape) error {
			copy(outputs, inputs)
			return nil
		}}, nil
	}}
}

func (f *fixture) await(what string, done func() bool) {
	f.t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Millisecond) {
		if time.Since(start) > time.Minute {
			f.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// each runs a test in both protocols, each with a server of its own.
func each(t *testing.T, adjust func(*Config), test func(f *fixture, client servetest.Client)) {
	for _, protocol := range []string{"http", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			f := start(t, adjust)
			test(f, map[string]servetest.Client{"http": f.http, "grpc": f.grpc}[protocol])
		})
	}
}

func floats(values ...float32) servetest.Tensor {
	return servetest.Tensor{Name: "x", Datatype: "FP32", Shape: []int{1, len(values)}, Data: Raw(values...)}
}

// expect checks a request's one output.
func (f *fixture) expect(client servetest.Client, model string, input, want servetest.Tensor) {
	f.t.Helper()
	outputs, err := client.Infer(f.t.Context(), model, input)
	if err != nil || len(outputs) != 1 || string(outputs[0].Data) != string(want.Data) {
		f.t.Errorf("%s: got %.100v, %v; want %.100v", model, outputs, err, want)
	}
}

// refused takes the statuses of both protocols, as in "404 NotFound".
func (f *fixture) refused(err error, statuses, message string) {
	f.t.Helper()
	var refusal *servetest.Refusal
	if !errors.As(err, &refusal) || !strings.Contains(statuses, refusal.Status) || !strings.Contains(refusal.Message, message) {
		f.t.Errorf("got %v, want %s: %s", err, statuses, message)
	}
}

// fetch returns the status and the body as one text. Headers come in pairs.
func (f *fixture) fetch(method, path string, body io.Reader, headers ...string) string {
	f.t.Helper()
	request := modeltest.Must(http.NewRequest(method, f.http.URL+path, body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := f.http.Client.Do(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	return response.Status[:4] + string(modeltest.Must(io.ReadAll(response.Body)))
}

func (f *fixture) get(path string, wanted ...string) {
	f.t.Helper()
	f.contains(f.fetch(http.MethodGet, path, nil), wanted...)
}

func (f *fixture) contains(got string, wanted ...string) {
	f.t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			f.t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

// ask checks the answer of a gRPC method.
func (f *fixture) ask(method string, request, want Message) {
	f.t.Helper()
	if got, err := f.grpc.Call(f.t.Context(), method, request); err != nil || string(got) != string(want) {
		f.t.Errorf("%s: got %q, %v; want %q", method, got, err, want)
	}
}

func (f *fixture) queued(model string) int {
	waiting, _ := f.catalog().versions[model][0].working().queue.Load()
	return waiting
}
