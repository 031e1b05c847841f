package serve

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
)

func TestALostDeviceFailsBothProbes(t *testing.T) {
	var lost atomic.Bool
	f := launch(t, fixtureFiles, func(c *Config) {
		c.Health = func() error {
			if lost.Load() {
				return errors.New("an illegal address")
			}
			return nil
		}
	})
	f.await("readiness", f.ready)
	f.get("/v2/health/live", `200 {"live":true}`)
	lost.Store(true)
	f.get("/v2/health/live", `400 {"live":false}`)
	f.get("/v2/health/ready", `400 {"live":false,"ready":false}`)
	f.ask("ServerLive", nil, Field(1, 0))
	f.ask("ServerReady", nil, Field(1, 0))
}

func TestGRPCHealthService(t *testing.T) {
	var lost atomic.Bool
	f := start(t, func(c *Config) {
		c.Token, c.DrainDelay = "secret", time.Second
		c.Health = func() error { return map[bool]error{true: errors.New("an illegal address")}[lost.Load()] }
	})
	client := health.NewHealthClient(f.grpc.Conn)
	check := func(want string, options ...grpc.CallOption) {
		t.Helper()
		var got []any
		for _, service := range []string{"", "readiness", "liveness", "other"} {
			answer, err := client.Check(t.Context(), &health.HealthCheckRequest{Service: service}, options...)
			got = append(got, answer.GetStatus(), status.Code(err))
		}
		if text := fmt.Sprint(got); text != "["+want+" UNKNOWN NotFound]" {
			t.Errorf("got %s, want %s", text, want)
		}
	}
	watch := modeltest.Must(client.Watch(t.Context(), &health.HealthCheckRequest{}))
	next := func(want health.HealthCheckResponse_ServingStatus) {
		t.Helper()
		if answer, err := watch.Recv(); answer.GetStatus() != want {
			t.Errorf("the watcher got %v, %v; want %v", answer, err, want)
		}
	}
	check("SERVING OK SERVING OK SERVING OK")
	check("SERVING OK SERVING OK SERVING OK", grpc.UseCompressor("gzip"))
	next(health.HealthCheckResponse_SERVING)
	lost.Store(true)
	check("NOT_SERVING OK NOT_SERVING OK NOT_SERVING OK")
	next(health.HealthCheckResponse_NOT_SERVING)
	lost.Store(false)
	next(health.HealthCheckResponse_SERVING)
	f.stop()
	f.await("the signal", f.stopping.Load)
	check("NOT_SERVING OK NOT_SERVING OK SERVING OK")
	next(health.HealthCheckResponse_NOT_SERVING)
	next(health.HealthCheckResponse_UNKNOWN) // the stream has ended
}
