package serve

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// linger is how long a draining server keeps a connection on which nothing happens. To close it at once, as
// http.Server.Shutdown does, would lose a request that is on its way, and a proxy may not send a POST twice.
const linger = time.Second

// endpoint is a listener and its connections.
type endpoint struct {
	name        string
	listener    *listener
	server      *http.Server
	connections atomic.Int64
	finished    chan struct{} // closed once nothing more is accepted
}

func newEndpoint(name, address string, server *http.Server) (*endpoint, error) {
	opened, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	e := &endpoint{name: name, listener: &listener{TCPListener: opened.(*net.TCPListener)}, server: server, finished: make(chan struct{})}
	server.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			e.connections.Add(1)
		case http.StateClosed, http.StateHijacked:
			e.connections.Add(-1)
		}
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if e.listener.draining.Load() {
			w.Header().Set("Connection", "close") // HTTP/2 makes a GOAWAY of it
		}
		handler.ServeHTTP(w, r)
	})
	return e, nil
}

func (e *endpoint) serve(l net.Listener) (err error) {
	defer close(e.finished)
	if e.server.TLSConfig != nil {
		err = e.server.ServeTLS(l, "", "")
	} else {
		err = e.server.Serve(l)
	}
	if e.listener.draining.Load() || errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// drain refuses new connections, and returns when the others have had their answers.
func (e *endpoint) drain() {
	e.listener.drain()
	<-e.finished
	for start := time.Now(); e.connections.Load() > 0 && time.Since(start) < linger; {
		time.Sleep(linger / 100)
	}
	ctx, cancel := context.WithTimeout(context.Background(), e.server.WriteTimeout+linger)
	defer cancel()
	_ = e.server.Shutdown(ctx) // every request is past its own timeout if it fails
}

func (e *endpoint) close() {
	_, _ = e.listener.Close(), e.server.Close() // either may be closed already
}

// listener takes the connections that the system has already accepted before it closes, which would reset them.
type listener struct {
	*net.TCPListener
	draining atomic.Bool
}

func (l *listener) drain() {
	l.draining.Store(true)
	_ = l.SetDeadline(time.Now()) // this ends an Accept; if it fails, the listener is closed
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		if l.draining.Load() {
			if !hasBacklog(l.TCPListener) {
				return nil, errors.Join(net.ErrClosed, l.Close())
			}
			_ = l.SetDeadline(time.Now().Add(linger / 10))
		}
		conn, err := l.TCPListener.Accept()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return conn, err
		}
	}
}
