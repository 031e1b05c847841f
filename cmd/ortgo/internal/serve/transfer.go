package serve

import (
	"context"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

const (
	// A client is dropped once the server has waited so long for it to make progress: stallUnderLoad if another needs what it holds.
	stallTimeout, stallUnderLoad = 10 * time.Second, time.Second
	// leastProgress keeps a trickle of bytes from counting as progress.
	leastProgress = 16 << 10
	// An answer is written in chunks, so that its progress can be seen.
	chunkBytes = 64 << 10
)

// Why a client was dropped: a label in the metrics, and a line in the log.
type dropReason struct{ label, message string }

var (
	droppedForStall  = dropReason{"stalled", "dropped a client that made no progress"}
	droppedForMemory = dropReason{"memory", "dropped a stalled client, since others needed its share of --max-buffered"}
	closedIdle       = dropReason{"idle_connection", "closed an idle connection, since --max-connections are open"}
	closedStalled    = dropReason{"stalled_connection", "closed a stalled connection, since --max-connections are open"}
)

func (s *Server) recordDrop(reason dropReason, fields ...zap.Field) {
	s.metrics.dropped.WithLabelValues(reason.label).Inc()
	s.sampledLog.Warn(reason.message, fields...)
}

// transfer stands between a handler and its client, and measures how long the client keeps it waiting.
type transfer struct {
	http.ResponseWriter
	server *Server
	conn   *clientConn
	// fields identify the request in the log.
	fields []zap.Field
	// held is what the request has of the budget.
	held      atomic.Int64
	answering atomic.Bool

	mutex sync.Mutex
	// since is when the read or write that is under way began, or zero. The earlier ones took waited and moved so many bytes,
	// counted from the last progress.
	since             time.Time
	waited            time.Duration
	moved             int64
	watchdog          *time.Timer
	dropped, finished bool
}

type transferKey struct{}

func transferOf(ctx context.Context) *transfer { return ctx.Value(transferKey{}).(*transfer) }

// watch gives each request a transfer.
func (s *Server) watch(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t := &transfer{ResponseWriter: w, server: s, conn: connOf(r.Context())}
		t.fields = append(echoIDs(w.Header(), r.Header), zap.String("peer", r.RemoteAddr))
		t.conn.attach(t)
		defer t.finish()
		if s.connections.full.Load() {
			w.Header().Set("Connection", "close") // or busy clients would keep all others out
		}
		r = r.WithContext(context.WithValue(r.Context(), transferKey{}, t))
		r.Body = watchedBody{r.Body, t}
		handler.ServeHTTP(t, r)
	})
}

func (t *transfer) finish() {
	t.conn.detach(t)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.finished = true
}

// await times one read or write.
func (t *transfer) await(move func() (int, error)) (int, error) {
	t.mutex.Lock()
	t.since = time.Now()
	if t.watchdog == nil {
		t.watchdog = time.AfterFunc(t.server.config.stallTimeout, func() { t.drop(droppedForStall) })
	} else {
		t.watchdog.Reset(t.server.config.stallTimeout - t.waited)
	}
	t.mutex.Unlock()

	n, err := move()

	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.watchdog.Stop()
	t.waited, t.moved, t.since = t.waited+time.Since(t.since), t.moved+int64(n), time.Time{}
	// Progress is what a client must move in a second to be done before the timeout.
	if needed := float64(t.held.Load()) / (2 * t.server.config.Timeout.Seconds()); float64(t.moved) >= max(needed, leastProgress) {
		t.waited, t.moved = 0, 0
	}
	return n, err
}

// lag is how long the client has been waited for since its last progress. It is 0 while the server is the one at work.
func (t *transfer) lag() time.Duration {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.since.IsZero() {
		return 0
	}
	return max(t.waited+time.Since(t.since), 1)
}

// drop makes the read or write fail. A client that was uploading can still be told why.
func (t *transfer) drop(reason dropReason) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.finished || t.dropped {
		return
	}
	t.dropped = true
	controller, past := http.NewResponseController(t.ResponseWriter), time.Unix(1, 0)
	_ = controller.SetReadDeadline(past) // these fail if the connection is closed already
	if t.answering.Load() {
		_ = controller.SetWriteDeadline(past)
	}
	t.server.recordDrop(reason, append([]zap.Field{zap.Bool("answering", t.answering.Load()), zap.Int64("held_bytes", t.held.Load())}, t.fields...)...)
}

func (t *transfer) wasDropped() bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.dropped
}

// beginAnswer forgives the time that the upload took.
func (t *transfer) beginAnswer() {
	if !t.answering.Swap(true) {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.waited, t.moved = 0, 0
	}
}

func (t *transfer) Write(data []byte) (written int, err error) {
	t.beginAnswer()
	for err == nil && written < len(data) {
		var n int
		n, err = t.await(func() (int, error) { return t.ResponseWriter.Write(data[written:min(written+chunkBytes, len(data))]) })
		written += n
	}
	return written, err
}

// FlushError is what http.ResponseController calls.
func (t *transfer) FlushError() error {
	t.beginAnswer()
	_, err := t.await(func() (int, error) { return 0, http.NewResponseController(t.ResponseWriter).Flush() })
	return err
}

// Flush is what package grpc calls.
func (t *transfer) Flush() { _ = t.FlushError() }

func (t *transfer) Unwrap() http.ResponseWriter { return t.ResponseWriter }

type watchedBody struct {
	io.ReadCloser
	transfer *transfer
}

func (b watchedBody) Read(data []byte) (int, error) {
	if b.transfer.wasDropped() {
		return 0, os.ErrDeadlineExceeded
	}
	return b.transfer.await(func() (int, error) { return b.ReadCloser.Read(data) })
}
