package serve

import (
	"context"
	"crypto/tls"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// leastIdle gives a connection the time to send its first request, or its next.
const leastIdle = 250 * time.Millisecond

// connections are those of all endpoints, which share the process's file descriptors.
type connections struct {
	limit int
	// full is set while a new connection waits for room.
	full atomic.Bool

	mutex sync.Mutex
	open  map[*clientConn]struct{}
}

// connectionLimit leaves a quarter of the file descriptors for listeners and for loading models.
func connectionLimit(wanted int) int {
	descriptors := descriptorLimit()
	return int(min(uint64(wanted), descriptors-descriptors/4))
}

// clientConn is a connection that knows its requests.
type clientConn struct {
	*net.TCPConn
	all *connections

	mutex     sync.Mutex
	transfers map[*transfer]struct{}
	idleSince time.Time
}

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

func connOf(ctx context.Context) *clientConn { return ctx.Value(connKey{}).(*clientConn) }

func (c *clientConn) attach(t *transfer) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.transfers[t] = struct{}{}
}

func (c *clientConn) detach(t *transfer) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.transfers, t)
	c.idleSince = time.Now()
}

// unused tells for how long the connection has had no request, or else for how long all its requests have waited for the client.
func (c *clientConn) unused() (idle, stalled time.Duration) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.transfers) == 0 {
		return time.Since(c.idleSince), 0
	}
	stalled = math.MaxInt64
	for t := range c.transfers {
		stalled = min(stalled, t.lag())
	}
	return 0, stalled
}

func (c *clientConn) Close() error {
	c.all.mutex.Lock()
	delete(c.all.open, c)
	c.all.mutex.Unlock()
	return c.TCPConn.Close()
}

func (cs *connections) count() int {
	cs.mutex.Lock()
	defer cs.mutex.Unlock()
	return len(cs.open)
}

// add returns false if there is no room. It then names the connection to close, if any: the one that has been idle longest,
// or else stalled longest.
func (cs *connections) add(c *clientConn) (added bool, victim *clientConn, reason dropReason) {
	cs.mutex.Lock()
	defer cs.mutex.Unlock()
	if len(cs.open) < cs.limit {
		c.idleSince, cs.open[c] = time.Now(), struct{}{}
		return true, nil, reason
	}
	mostIdle, mostStalled := leastIdle, stallUnderLoad
	for other := range cs.open {
		switch idle, stalled := other.unused(); {
		case idle > mostIdle:
			victim, reason, mostIdle = other, closedIdle, idle
		case stalled > mostStalled && reason != closedIdle:
			victim, reason, mostStalled = other, closedStalled, stalled
		}
	}
	return false, victim, reason
}

// boundedListener keeps the server within its limit of connections. While none can be closed, new ones wait in the system's backlog.
type boundedListener struct {
	net.Listener
	server *Server
}

func (l boundedListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := l.server
	conn := &clientConn{TCPConn: accepted.(*net.TCPConn), all: &s.connections, transfers: map[*transfer]struct{}{}}
	defer s.connections.full.Store(false)
	for {
		added, victim, reason := s.connections.add(conn)
		switch {
		case added:
			return conn, nil
		case victim != nil:
			_ = victim.Close() // its client may have closed it just now
			s.recordDrop(reason, zap.Stringer("peer", victim.RemoteAddr()), zap.Int("limit", s.connections.limit))
		default:
			s.connections.full.Store(true)
			s.sampledLog.Warn("new connections wait, since --max-connections are in use", zap.Int("limit", s.connections.limit))
			time.Sleep(retryEvery)
		}
	}
}
