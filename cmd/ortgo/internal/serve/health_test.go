package serve

import (
	"errors"
	"sync/atomic"
	"testing"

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
