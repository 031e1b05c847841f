package serve

import (
	"context"
	"io"
	"net/http"
	"time"

	"google.golang.org/grpc"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/oip"
)

const (
	// The values of HealthCheckResponse.ServingStatus.
	serving, notServing, serviceUnknown = 1, 2, 3

	// Watchers need no token, so their number is bounded.
	maxHealthWatchers = 1024
	watchEvery        = 200 * time.Millisecond
)

// healthService is gRPC's standard one. Package health's server has to be told of changes, whereas Config.Health has to be asked.
var healthService = grpc.ServiceDesc{
	ServiceName: "grpc.health.v1.Health", HandlerType: (*any)(nil),
	Methods: []grpc.MethodDesc{{MethodName: "Check", Handler: checkHealth}},
	Streams: []grpc.StreamDesc{{StreamName: "Watch", Handler: watchHealth, ServerStreams: true}},
}

// readProbe reads the start of a message without the budget, unless it is compressed.
func (c *call) readProbe(body io.Reader, encoding string) (message []byte, err error) {
	if encoding != "" {
		body, err = c.inflate(body, encoding)
		if err != nil {
			return nil, err
		}
	}
	message, err = io.ReadAll(io.LimitReader(body, headSize))
	if err != nil {
		return nil, c.unreadable(err)
	}
	return message, nil
}

func (in *received) service() (string, error) {
	if in.err != nil {
		return "", statusOf(in.err)
	}
	service, err := oip.ParseHealthRequest(in.message)
	if err != nil {
		return "", statusOf(badRequest(err))
	}
	return service, nil
}

func (s *Server) healthOf(service string) uint64 {
	var healthy bool
	switch service {
	case "", "readiness", serviceName:
		healthy = s.ready()
	case "liveness":
		healthy = s.live()
	default:
		return serviceUnknown
	}
	if healthy {
		return serving
	}
	return notServing
}

func checkHealth(_ any, ctx context.Context, _ func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	in := ctx.Value(receivedKey{}).(*received)
	service, err := in.service()
	if err != nil {
		return nil, err
	}
	health := in.healthOf(service)
	if health == serviceUnknown {
		return nil, statusOf(refuse(notFound, `there is no service %.200q: ask for "readiness", "liveness" or none`, service))
	}
	return [][]byte{oip.HealthProto(health)}, nil
}

// watchHealth sends each change, until the server stops.
func watchHealth(_ any, stream grpc.ServerStream) error {
	in := stream.Context().Value(receivedKey{}).(*received)
	service, err := in.service()
	if err != nil {
		return err
	}
	defer in.healthWatchers.Add(-1)
	if in.healthWatchers.Add(1) > maxHealthWatchers {
		return statusOf(refuse(overloaded, "%d clients already watch the server's health: use Check", maxHealthWatchers))
	}
	// From here on it is no load, and its connection counts as idle.
	in.end()
	in.transfer.runInBackground()
	for sent := uint64(0); ; {
		stopping, health := in.stopping.Load(), in.healthOf(service)
		if health != sent {
			if err := stream.SendMsg([][]byte{oip.HealthProto(health)}); err != nil {
				return err
			}
			sent = health
		}
		if stopping {
			return statusOf(refuse(unavailable, "the server is stopping"))
		}
		select {
		case <-time.After(watchEvery):
		case <-stream.Context().Done():
			return statusOf(stream.Context().Err())
		}
	}
}

// runInBackground lifts the timeout, and lets the connection be closed as if the request were over.
func (t *transfer) runInBackground() {
	t.conn.detach(t)
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !t.finished {
		_ = http.NewResponseController(t.ResponseWriter).SetWriteDeadline(time.Time{}) // it fails if the client has gone
	}
}
