package serve

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// hugeAnswer is more than sockets hold.
const hugeAnswer = 32 << 20

// startWithTiler also serves "tile", whose answers are huge.
func startWithTiler(t *testing.T, adjust func(*Config)) *fixture {
	return startWith(t, map[string][]byte{"neg.onnx": unary("Neg", tensor.Float32), "tile.onnx": tiling("Neg", tensor.Float32, hugeAnswer/4)}, adjust)
}

const wantsBinary = `{"parameters":{"binary_data_output":true},"inputs":[{"name":"x","datatype":"FP32","shape":[1,1],"data":[1]}]}`

// askForHugeAnswer reads only the header.
func (f *fixture) askForHugeAnswer() *http.Response {
	conn := f.dial()
	modeltest.Must(fmt.Fprintf(conn, "POST /v2/models/tile/infer HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", len(wantsBinary), wantsBinary))
	return modeltest.Must(http.ReadResponse(conn.reader, nil))
}

func (f *fixture) expectLarge(numbers int) {
	f.t.Helper()
	x, want := make([]float32, numbers), make([]float32, numbers)
	for i := range x {
		x[i], want[i] = 1, -1
	}
	f.expect(f.http, "neg", floats(x...), floats(want...))
}

func (f *fixture) awaitLog(message string) {
	f.t.Helper()
	f.await("the log to have "+message, func() bool { return f.logs.FilterMessageSnippet(message).Len() > 0 })
}

func TestASlowReaderSparesOtherRequests(t *testing.T) {
	// Its answer is over the budget, or over twice that, which leaves room only for small requests.
	for limit, numbers := range map[int64]int{hugeAnswer * 3 / 4: 200_000, hugeAnswer / 8: 1000} {
		f := startWithTiler(t, func(c *Config) { c.MaxBuffered = limit })
		slow := f.askForHugeAnswer()
		f.expectLarge(numbers)
		f.expect(f.grpc, "neg", floats(1), floats(-1))
		if n, err := io.Copy(io.Discard, slow.Body); err != nil || n < hugeAnswer {
			t.Errorf("the slow client got %d bytes: %v", n, err)
		}
	}
}

func TestAStalledReaderIsDroppedToMakeRoom(t *testing.T) {
	t.Parallel()
	f := startWithTiler(t, func(c *Config) { c.MaxBuffered = hugeAnswer / 8 })
	stalled := f.askForHugeAnswer()
	f.await("the stall", func() bool {
		f.budget.mutex.Lock()
		defer f.budget.mutex.Unlock()
		for l := range f.budget.leases {
			return l.transfer.lag() > stallUnderLoad/2
		}
		return false
	})
	f.expectLarge(200_000)
	f.awaitLog(droppedForMemory.message)
	if _, err := io.Copy(io.Discard, stalled.Body); err == nil {
		t.Error("an answer that was cut short looks whole")
	}
}

func TestStalledUploadsAreDroppedToMakeRoom(t *testing.T) {
	t.Parallel()
	f := start(t, func(c *Config) { c.MaxBuffered = 4 << 20 })
	var stalled []connection
	for i := range int64(3) {
		stalled = append(stalled, f.dial())
		stalled[i].post(1<<20, strings.Repeat(" ", 1<<20-1))
		f.await("the upload", func() bool { return f.budget.inUse() > (i+1)<<20 })
	}
	f.expect(f.grpc, "neg", floats(1), floats(-1))
	f.expectLarge(250_000)
	text, closing := stalled[0].answer()
	f.contains(fmt.Sprint(text, closing), "408 ", "stopped arriving", "true")
	f.get("/metrics", `ortgo_dropped_clients_total{reason="memory"}`)
}

func TestClientsThatMakeNoProgressAreDropped(t *testing.T) {
	t.Parallel()
	f := startWithTiler(t, func(c *Config) { c.stallTimeout = 500 * time.Millisecond })
	f.askForHugeAnswer()
	trickling := f.dial()
	trickling.post(1<<20, "{")
	go func() {
		for err := error(nil); err == nil; time.Sleep(10 * time.Millisecond) {
			_, err = io.WriteString(trickling, " ")
		}
	}()
	f.await("both to be dropped", func() bool {
		return strings.Contains(f.fetch(http.MethodGet, "/metrics", nil), `ortgo_dropped_clients_total{reason="stalled"} 2`) && f.budget.inUse() == 0
	})
	f.awaitLog(droppedForStall.message)
}

func TestStalledStreamsOfHTTP2AreDropped(t *testing.T) {
	t.Parallel()
	f := startWithTiler(t, func(c *Config) { c.stallTimeout = 500 * time.Millisecond })
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	client := &http.Client{Transport: &http.Transport{Protocols: protocols}}
	defer client.CloseIdleConnections()
	unread := modeltest.Must(client.Post(f.http.URL+"/v2/models/tile/infer", "", strings.NewReader(wantsBinary)))
	silent, sender := io.Pipe()
	unsent := modeltest.Must(client.Post("http://"+f.Address("grpc")+"/"+serviceName+"/"+inferMethod, "application/grpc", silent))
	defer func() { _, _, _ = sender.Close(), unread.Body.Close(), unsent.Body.Close() }()
	modeltest.Must(io.Copy(io.Discard, unsent.Body))
	f.contains(fmt.Sprint(unsent.Header, unsent.Trailer), "stopped arriving")
	f.await("the answer to be dropped", func() bool { return f.budget.inUse() == 0 })
	if _, err := io.Copy(io.Discard, unread.Body); err == nil {
		t.Error("an answer that was cut short looks whole")
	}
}

func TestIdleConnectionsAreClosedFirst(t *testing.T) {
	t.Parallel()
	const limit = 6
	f := start(t, func(c *Config) { c.MaxConnections = limit })
	var running sync.WaitGroup
	running.Go(func() { f.expect(f.grpc, "gate", floats(hold), floats(hold)) })
	<-f.held
	uploading := f.dial()
	uploading.post(len(twoFloats), twoFloats[:10])
	f.await("the upload", func() bool { return f.budget.inUse() > 2*callBytes })
	oldest := f.dial()
	for range limit {
		f.dial()
	}
	f.get("/v2/health/live", "200 ")
	if _, err := oldest.reader.ReadByte(); err == nil || f.connections.count() > limit {
		t.Errorf("%d connections are open, and the oldest gave %v", f.connections.count(), err)
	}
	f.awaitLog(closedIdle.message)
	modeltest.Must(io.WriteString(uploading, twoFloats[10:]))
	text, _ := uploading.answer()
	f.contains(text, "200 ")
	close(f.release)
	running.Wait()
}

func TestStalledConnectionsWithoutATokenSpareTheProbes(t *testing.T) {
	t.Parallel()
	f := start(t, func(c *Config) { c.MaxConnections, c.Token = 3, "secret" })
	for range 3 {
		conn := f.dial()
		conn.post(100, "{")
		text, _ := conn.answer()
		f.contains(text, "401 ")
	}
	f.get("/v2/health/live", "200 ")
	f.awaitLog(closedStalled.message)
}

func TestBusyConnectionsTakeTurns(t *testing.T) {
	t.Parallel()
	f := start(t, func(c *Config) { c.MaxConnections = 1 })
	busy, waiting := f.dial(), f.dial()
	waiting.post(len(twoFloats), twoFloats)
	f.await("the second connection to wait", f.connections.full.Load)
	if _, err := io.WriteString(busy, "GET /v2 HTTP/1.1\r\nHost: test\r\n\r\n"); err == nil {
		// On a slow machine it has been closed as idle instead.
		if response, err := http.ReadResponse(busy.reader, nil); err == nil && !response.Close {
			t.Error("the first connection is kept open")
		}
	}
	text, _ := waiting.answer()
	f.contains(text, "200 ")
}

func TestConnectionsLeaveSomeDescriptors(t *testing.T) {
	if limit := connectionLimit(1<<31 - 1); uint64(limit) >= descriptorLimit() || connectionLimit(5) != 5 {
		t.Errorf("%d connections may be open, with %d descriptors", limit, descriptorLimit())
	}
}
