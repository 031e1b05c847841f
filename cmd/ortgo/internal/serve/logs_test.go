package serve

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/ortgo/ortgo/session"
)

func TestLogsHoldNothingFromRequests(t *testing.T) {
	const secret = "private-1234"
	core, logs := observer.New(zap.DebugLevel)
	f := start(t, func(c *Config) { c.Logger = zap.New(core) })
	input := func(name, datatype, data string) string {
		return fmt.Sprintf(`{"id": %q, "inputs": [{"name": %q, "datatype": %q, "shape": [1, 1], "data": [%s]}]}`, secret, name, datatype, data)
	}
	for _, c := range []struct{ model, body, want string }{
		{"neg", input("x", "FP32", "1"), "200"},
		{"neg", input("x", "FP32", `"`+secret+`"`), secret},
		{"neg", input(secret, "FP32", "1"), secret},
		{"neg", input("x", secret, "1"), secret},
		{"gate", input("x", "FP32", fmt.Sprint(explode)), "500"},
		{secret, input("x", "FP32", "1"), secret},
	} {
		f.contains(f.fetch(http.MethodPost, "/v2/models/"+c.model+"/infer", strings.NewReader(c.body)), c.want)
	}
	_, err := f.grpc.Infer(t.Context(), secret, floats(1))
	f.refused(err, "NotFound", secret)
	fmt.Fprintf(connectionLog{f.log, f.log}, "http2: server: error reading preface from client %v: bogus greeting %q", &net.TCPAddr{}, secret)

	if requests := logs.FilterMessage("request").Len(); requests != 7 {
		t.Errorf("%d requests are logged, want 7", requests)
	}
	for _, entry := range logs.All() {
		if text := fmt.Sprint(entry.Message, entry.ContextMap()); strings.Contains(text, secret) {
			t.Errorf("the log has %s", text)
		}
	}
}

func TestStacksLoseTheirArguments(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	stack := "ops.(*gather).run(0xc0001, {0x4d2, 0x1})\n\t/src/gather.go:12 +0x1d\n"
	zap.New(core).Error("", describeFailure(&session.PanicError{Value: 1234, Stack: []byte(stack)})...)
	if got, want := fmt.Sprint(logs.All()[0].ContextMap()), "map[panic:int stack:ops.(*gather).run(...)\n\t/src/gather.go:12 +0x1d\n]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
