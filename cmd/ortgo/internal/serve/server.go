// Package serve answers the Open Inference Protocol over HTTP and gRPC, and OpenAI's routes for text. It runs models through
// packages session, pipeline and generate alone.
package serve

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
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

	// Find reads the repository again, for each value from Reload and at intervals of Poll, unless that is 0.
	Find   func(context.Context) ([]repository.Source, error)
	Reload <-chan os.Signal
	Poll   time.Duration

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
	// MaxConnections is for all addresses together. It is lowered to what the process's limit of open files allows.
	MaxConnections int
	// Timeout is the time from a request's arrival to its answer, and again for the client to take that.
	Timeout time.Duration
	// DrainDelay is how long a server that is told to stop goes on accepting, while it says that it is not ready.
	DrainDelay time.Duration

	Logger *zap.Logger
	// Health, unless nil, returns the error after which only a restart helps. The server is then neither live nor ready.
	Health func() error
	// Loaded, unless nil, is called just before the server becomes ready, and after each reload.
	Loaded func()
	// Overlapping, unless nil, is called when requests begin to overlap, and its result once they have not for a second or two.
	Overlapping func(models int) (end func())

	// stallTimeout is for tests to shorten.
	stallTimeout time.Duration
}

// Server serves a repository of models.
type Server struct {
	config Config
	// sampledLog writes each message at most once a second, for what a client can cause at will.
	log, sampledLog *zap.Logger
	endpoints       []*endpoint
	connections     connections
	budget          budget
	overlap         overlap
	metrics         *metrics
	started         time.Time

	current atomic.Pointer[catalog]
	// loading is the version that a reload is busy with.
	loading atomic.Pointer[model]
	// swapping keeps a reload from changing the catalog while Serve closes its models.
	swapping sync.Mutex

	loaded, stopping atomic.Bool
	healthWatchers   atomic.Int64
}

// Listen opens the addresses. Nothing is answered until Serve is called. With no sources, Serve waits for Config.Find to have some.
func Listen(config Config, sources []repository.Source) (*Server, error) {
	config.stallTimeout = cmp.Or(config.stallTimeout, stallTimeout)
	s := &Server{
		config: config, log: config.Logger, sampledLog: sampled(config.Logger), started: time.Now(),
		budget:      budget{limit: config.MaxBuffered, leases: map[*lease]struct{}{}},
		connections: connections{limit: connectionLimit(config.MaxConnections), open: map[*clientConn]struct{}{}},
	}
	if config.Overlapping != nil {
		s.overlap.begin = func() func() { return config.Overlapping(len(s.catalog().models)) }
	}
	s.current.Store(new(catalog))
	s.list(sources)
	s.metrics = newMetrics(s)
	for _, e := range []struct {
		name, address string
		server        *http.Server
	}{
		{"http", config.HTTP, s.newHTTPServer(s.restHandler())},
		{"grpc", config.GRPC, s.newHTTPServer(s.grpcHandler())},
		{"pprof", config.Pprof, &http.Server{Handler: s.watch(pprofHandler()), ConnContext: withConn, ReadHeaderTimeout: headerTimeout}},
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
		Handler: s.watch(handler), ConnContext: withConn, Protocols: protocols, TLSConfig: s.config.TLS.Clone(), ErrorLog: newConnectionLog(s.log, s.sampledLog), MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: min(headerTimeout, s.config.Timeout), ReadTimeout: s.config.Timeout, WriteTimeout: 2 * s.config.Timeout, IdleTimeout: idleTimeout,
		// Requests beyond the streams' limit would wait unseen in the client, where they should be refused.
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 1 << 12, MaxReceiveBufferPerConnection: 3 << 20, MaxReceiveBufferPerStream: 3 << 20, WriteByteTimeout: stallTimeout},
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
			if err := e.serve(boundedListener{e.listener, s}); err != nil {
				failures <- fmt.Errorf("%s: %w", e.name, err)
			}
		}()
	}
	loading, stopLoading := context.WithCancel(ctx)
	defer stopLoading()
	go func() {
		if err := (&loader{Server: s, tried: stamps{}}).run(loading); err != nil {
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
	stopLoading()
	s.swapping.Lock()
	defer s.swapping.Unlock()
	for _, m := range s.catalog().models {
		err = errors.Join(err, m.close(session.ErrClosed))
	}
	if err == nil {
		s.log.Info("stopped")
	}
	return err
}

func (s *Server) announce(e *endpoint) {
	address := e.listener.Addr().(*net.TCPAddr)
	fields := []zap.Field{zap.String("protocol", e.name), zap.Stringer("address", address)}
	s.log.Info("listening", append(fields, zap.Bool("tls", e.server.TLSConfig != nil), zap.Int("max_connections", s.connections.limit))...)
	if !address.IP.IsLoopback() && (s.config.Token == "" || e.name == "pprof") {
		s.log.Warn("anyone who can reach this address may use it", fields...)
	}
}

func (s *Server) closeEndpoints() {
	for _, e := range s.endpoints {
		e.close()
	}
}

func (s *Server) live() bool { return s.config.Health == nil || s.config.Health() == nil }

func (s *Server) ready() bool { return s.loaded.Load() && !s.stopping.Load() && s.live() }
