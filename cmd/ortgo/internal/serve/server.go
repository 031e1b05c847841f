// Package serve answers the Open Inference Protocol over HTTP and gRPC, and OpenAI's routes for text. It runs models through
// packages session, pipeline and generate alone.
package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/repository"
	"github.com/ortgo/ortgo/generate"
	"github.com/ortgo/ortgo/pipeline"
	"github.com/ortgo/ortgo/session"
)

// Config describes a server.
type Config struct {
	// Open loads a model, under Limits. Half says that it computes float32 in less precision.
	Open   func(name, path string) (*session.Session, error)
	Limits session.Limits
	Half   bool

	// An empty address is not listened on.
	HTTP, GRPC, Pprof string
	// TLS and Token are optional, and do not apply to Pprof.
	TLS   *tls.Config
	Token string

	// These are for each version of each model. MaxBatch counts rows.
	Concurrency, MaxQueue, MaxBatch int
	MaxDelay                        time.Duration

	// BatchTokens bounds the texts of requests that are joined. Text are options for every pipeline, and Embedding for embedders.
	BatchTokens     int
	Text, Embedding []pipeline.Option
	// Generate are options for the models that package generate opens.
	Generate []generate.Option
	// Sequences is how many replies a language model writes at once.
	Sequences int

	// MaxBody is the bytes of one request, and MaxBuffered those of all requests and answers that are held.
	MaxBody, MaxBuffered int64
	// Timeout is the time from a request's arrival to its answer, and again for the client to take that.
	Timeout time.Duration
	// DrainDelay is how long a server that is told to stop goes on accepting, while it says that it is not ready.
	DrainDelay time.Duration

	Logger *zap.Logger
	// Health, unless nil, returns the error after which only a restart helps. The server is then neither live nor ready.
	Health func() error
	// Loaded, unless nil, is called just before the server becomes ready.
	Loaded func()
	// Crowded, unless nil, is called when requests begin to overlap, and its result once they have not for a second or two.
	Crowded func() (end func())
}

// Server serves a fixed set of models.
type Server struct {
	config    Config
	log       *zap.Logger
	models    []*model
	versions  map[string][]*model // the highest first
	endpoints []*endpoint
	budget    budget
	crowd     crowd
	metrics   *metrics
	started   time.Time

	loaded, stopping atomic.Bool
}

// Listen opens the addresses. Nothing is answered until Serve is called.
func Listen(config Config, sources []repository.Source) (*Server, error) {
	s := &Server{config: config, log: config.Logger, started: time.Now(), versions: map[string][]*model{}, budget: budget{limit: config.MaxBuffered}}
	s.crowd.begin = config.Crowded
	for _, source := range sources {
		m := newModel(source)
		s.models, s.versions[m.name] = append(s.models, m), append(s.versions[m.name], m)
	}
	s.metrics = newMetrics(s)
	for _, e := range []struct {
		name, address string
		server        *http.Server
	}{
		{"http", config.HTTP, s.newHTTPServer(s.restHandler())},
		{"grpc", config.GRPC, s.newHTTPServer(s.grpcHandler())},
		{"pprof", config.Pprof, &http.Server{Handler: pprofHandler(), ReadHeaderTimeout: headerTimeout}},
	} {
		if e.address == "" {
			continue
		}
		opened, err := newEndpoint(e.name, e.address, e.server)
		if err != nil {
			s.closeEndpoints()
			return nil, fmt.Errorf("cannot listen for %s: %w", e.name, err)
		}
		s.endpoints = append(s.endpoints, opened)
	}
	return s, nil
}

const (
	headerTimeout = 10 * time.Second
	// idleTimeout is above that of common proxies, so that they are the ones to close a connection.
	idleTimeout    = 11 * time.Minute
	maxHeaderBytes = 64 << 10
)

func (s *Server) newHTTPServer(handler http.Handler) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler: handler, Protocols: protocols, TLSConfig: s.config.TLS.Clone(), ErrorLog: newConnectionLog(s.log), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: min(headerTimeout, s.config.Timeout), ReadTimeout: s.config.Timeout, WriteTimeout: 2 * s.config.Timeout, IdleTimeout: idleTimeout,
		// Requests beyond the streams' limit would wait unseen in the client, where they should be refused.
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 1 << 12, MaxReceiveBufferPerConnection: 3 << 20, MaxReceiveBufferPerStream: 3 << 20},
	}
}

func pprofHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/cmdline", pprof.Cmdline)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

// Address returns where "http", "grpc" or "pprof" listens, or "".
func (s *Server) Address(name string) string {
	for _, e := range s.endpoints {
		if e.name == name {
			return e.listener.Addr().String()
		}
	}
	return ""
}

// Serve loads the models and answers requests. When ctx ends, it finishes what it has accepted and returns.
// It fails if no model loads.
func (s *Server) Serve(ctx context.Context) (err error) {
	failures := make(chan error, len(s.endpoints)+1)
	for _, e := range s.endpoints {
		s.announce(e)
		go func() {
			if err := e.serve(); err != nil {
				failures <- fmt.Errorf("%s: %w", e.name, err)
			}
		}()
	}
	loading, stopLoading := context.WithCancel(ctx)
	defer stopLoading()
	go func() {
		if err := s.loadAll(loading); err != nil {
			failures <- err
		}
	}()

	select {
	case err = <-failures:
		s.stopping.Store(true)
	case <-ctx.Done():
		s.stopping.Store(true)
		s.log.Info("stopping: finishing the requests that were accepted")
		time.Sleep(s.config.DrainDelay)
	}
	var draining sync.WaitGroup
	for _, e := range s.endpoints {
		if e.name != "pprof" {
			draining.Go(e.drain)
		}
	}
	draining.Wait()
	s.closeEndpoints()
	for _, m := range s.models {
		err = errors.Join(err, m.close())
	}
	if err == nil {
		s.log.Info("stopped")
	}
	return err
}

func (s *Server) announce(e *endpoint) {
	address := e.listener.Addr().(*net.TCPAddr)
	fields := []zap.Field{zap.String("protocol", e.name), zap.Stringer("address", address)}
	s.log.Info("listening", append(fields, zap.Bool("tls", e.server.TLSConfig != nil))...)
	if !address.IP.IsLoopback() && (s.config.Token == "" || e.name == "pprof") {
		s.log.Warn("anyone who can reach this address may use it", fields...)
	}
}

func (s *Server) closeEndpoints() {
	for _, e := range s.endpoints {
		e.close()
	}
}

// loadAll takes one model at a time, which keeps the peak of memory low.
func (s *Server) loadAll(ctx context.Context) error {
	working := 0
	for _, m := range s.models {
		if s.load(ctx, m) {
			working++
		}
		if ctx.Err() != nil {
			return nil
		}
	}
	if working == 0 {
		return errors.New("no model could be loaded")
	}
	if s.config.Loaded != nil {
		s.config.Loaded()
	}
	s.loaded.Store(true)
	s.log.Info("ready", zap.Int("models", working), zap.Int("broken", len(s.models)-working))
	return nil
}

func (s *Server) live() bool { return s.config.Health == nil || s.config.Health() == nil }

func (s *Server) ready() bool { return s.loaded.Load() && !s.stopping.Load() && s.live() }
