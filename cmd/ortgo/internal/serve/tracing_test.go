package serve

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
)

func TestIDsReachTheAnswerAndTheLog(t *testing.T) {
	const trace = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	core, logs := observer.New(zap.DebugLevel)
	f := start(t, func(c *Config) { c.Logger = zap.New(core) })
	logged := func() string {
		requests := logs.FilterMessage("request").All()
		fields := requests[len(requests)-1].ContextMap()
		return fmt.Sprint(fields["request_id"], " ", fields["traceparent"])
	}
	for _, c := range []struct {
		path, id, parent string
		carried          bool
	}{
		{"/v2/models/neg/infer", `a-1 "%s"`, trace, true},
		{"/v2/models/absent/infer", strings.Repeat("a", 128), trace, true},
		{"/v1/embeddings", "b", trace, true},
		{"/v2/models/neg/infer", strings.Repeat("a", 129), trace + " private", false},
		{"/v2/models/neg/infer", "a\tb\u009b", "private", false},
	} {
		request := modeltest.Must(http.NewRequest(http.MethodPost, f.http.URL+c.path, strings.NewReader(twoFloats)))
		request.Header = http.Header{"X-Request-Id": {c.id}, "Traceparent": {c.parent}}
		response := modeltest.Must(f.http.Client.Do(request))
		_ = response.Body.Close()
		inAnswer, inLog := " ", "<nil> <nil>"
		if c.carried {
			inAnswer, inLog = c.id+" "+c.parent, c.id+" "+c.parent
		}
		if got := response.Header.Get("X-Request-Id") + " " + response.Header.Get("Traceparent"); got != inAnswer || logged() != inLog {
			t.Errorf("%q: the answer has %q and the log %q", c.id, got, logged())
		}
	}

	var header metadata.MD
	f.grpc.Options = []grpc.CallOption{grpc.Header(&header)}
	modeltest.Must(f.grpc.Infer(metadata.AppendToOutgoingContext(t.Context(), "x-request-id", "c", "traceparent", trace), "neg", floats(1)))
	if got := fmt.Sprint(header["x-request-id"], header["traceparent"]); got != "[c] ["+trace+"]" || logged() != "c "+trace {
		t.Errorf("over gRPC, the answer has %q and the log %q", got, logged())
	}
}
