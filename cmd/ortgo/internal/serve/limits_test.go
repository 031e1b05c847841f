package serve

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
)

// connection speaks HTTP/1.1 by hand.
type connection struct {
	net.Conn
	reader *bufio.Reader
}

func (f *fixture) dial() connection {
	conn := modeltest.Must(net.Dial("tcp", f.Address("http")))
	f.t.Cleanup(func() { _ = conn.Close() })
	return connection{conn, bufio.NewReader(conn)}
}

func (c connection) post(length int, body string) {
	modeltest.Must(fmt.Fprintf(c, "POST /v2/models/neg/infer HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", length, body))
}

func (c connection) answer() (text string, closing bool) {
	response := modeltest.Must(http.ReadResponse(c.reader, nil))
	defer func() { _ = response.Body.Close() }()
	return response.Status[:4] + string(modeltest.Must(io.ReadAll(response.Body))), response.Close
}

func TestAFullQueueRefuses(t *testing.T) {
	each(t, func(c *Config) { c.Concurrency, c.MaxQueue = 1, 2 }, func(f *fixture, client servetest.Client) {
		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() { f.expect(client, "gate", floats(hold), floats(hold)) })
		}
		f.await("the queue to fill", func() bool { return f.queued("gate") == 2 })
		_, err := client.Infer(f.t.Context(), "gate", floats(make([]float32, 200_000)...))
		f.refused(err, "429 ResourceExhausted", "queue is full")
		f.expect(client, "neg", floats(1), floats(-1))
		f.get("/metrics", `ortgo_queued_requests{model="gate",version="1"} 2`, `ortgo_active_runs{model="gate",version="1"} 1`)
		close(f.release)
		clients.Wait()
	})
}

func TestBufferedBytesAreBounded(t *testing.T) {
	each(t, func(c *Config) { c.MaxBuffered = 1 << 20 }, func(f *fixture, client servetest.Client) {
		large := make([]float32, 200_000)
		large[0] = hold
		var clients sync.WaitGroup
		clients.Go(func() { f.expect(client, "gate", floats(large...), floats(large...)) })
		<-f.held
		_, err := client.Infer(f.t.Context(), "neg", floats(large...))
		f.refused(err, "429 ResourceExhausted", "too many bytes")
		f.ask("ServerLive", nil, onnxtest.Field(1, 1))
		close(f.release)
		clients.Wait()
	})
}

func TestALargeBodyIsRefused(t *testing.T) {
	each(t, nil, func(f *fixture, client servetest.Client) {
		_, err := client.Infer(f.t.Context(), "neg", floats(make([]float32, 1<<20)...))
		f.refused(err, "413 ResourceExhausted", "takes at most 1048576")
		f.expect(client, "neg", floats(1), floats(-1))
	})
}

func TestARefusalReachesAClientThatWritesFirst(t *testing.T) {
	f := start(t, nil)
	conn := f.dial()
	for range 2 {
		conn.post(32<<20, strings.Repeat(" ", 32<<20))
		text, _ := conn.answer()
		f.contains(text, "413 ")
	}
}

func TestARefusalReachesAClientThatExpectsToContinue(t *testing.T) {
	f := start(t, nil)
	for _, sent := range []int{0, 32 << 20} { // a client need not wait to be told
		conn := f.dial()
		modeltest.Must(fmt.Fprintf(conn, "POST /v2/models/absent/infer HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n%s",
			32<<20, strings.Repeat(" ", sent)))
		text, _ := conn.answer()
		f.contains(text, "404 ")
	}
}

func TestClaimedLengthsTakeNothingFromOthers(t *testing.T) {
	f := start(t, func(c *Config) { c.MaxBuffered, c.Concurrency, c.MaxQueue = 2<<20, 1, 0 })
	const stalled = 10
	for range stalled {
		f.dial().post(1<<20, "{")
	}
	f.await("the stalled requests", func() bool { return f.budget.inUse() >= stalled*(callBytes+firstBuffer) })
	f.expect(f.http, "neg", floats(1), floats(-1))
}

func TestTimeouts(t *testing.T) {
	each(t, func(c *Config) { c.Timeout = time.Second }, func(f *fixture, client servetest.Client) {
		conn := f.dial()
		conn.post(100, "{")
		_, err := client.Infer(f.t.Context(), "gate", floats(hold))
		f.refused(err, "504 DeadlineExceeded", "no answer after")
		text, _ := conn.answer()
		f.contains(text, "408 ", "did not arrive within 1s")
	})
}

func TestAClientThatGoesAwayCancelsItsRun(t *testing.T) {
	each(t, func(c *Config) { c.Timeout = time.Hour }, func(f *fixture, client servetest.Client) {
		ctx, leave := context.WithCancel(f.t.Context())
		go func() { _, _ = client.Infer(ctx, "gate", floats(hold)) }()
		run := <-f.held
		leave()
		f.await("the run to be cancelled", func() bool { return run.Err() != nil })
		f.await("it to be counted", func() bool { return strings.Contains(f.fetch(http.MethodGet, "/metrics", nil), `outcome="cancelled"`) })
	})
}

func TestUnderOverloadEveryRequestIsAnsweredOrRefused(t *testing.T) {
	each(t, func(c *Config) { c.MaxQueue, c.MaxBatch, c.MaxBuffered = 4, 4, 1<<20 }, func(f *fixture, client servetest.Client) {
		var clients sync.WaitGroup
		for i := range 60 {
			clients.Go(func() {
				for k := range 10 {
					x, want := make([]float32, 1+i%3*5000), make([]float32, 1+i%3*5000)
					for j := range x {
						x[j], want[j] = float32(i*100+k+j+1), -float32(i*100+k+j+1)
					}
					if outputs, err := client.Infer(f.t.Context(), "neg", floats(x...)); err != nil {
						f.refused(err, "429 ResourceExhausted", "try again later")
					} else if string(outputs[0].Data) != string(onnxtest.Raw(want...)) {
						f.t.Errorf("client %d got another's answer", i)
					}
				}
			})
		}
		clients.Wait()
	})
}

func TestStoppingFinishesWhatWasAccepted(t *testing.T) {
	each(t, func(c *Config) { c.Concurrency = 1 }, func(f *fixture, client servetest.Client) {
		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() { f.expect(client, "gate", floats(hold), floats(hold)) })
		}
		f.await("the requests", func() bool { return f.queued("gate") == 2 })
		uploading := f.dial()
		uploading.post(len(twoFloats), twoFloats[:10])
		f.await("the upload", func() bool { return f.budget.inUse() > 4*callBytes })
		f.stop()
		f.await("connections to be refused", func() bool {
			conn, err := net.Dial("tcp", f.Address("http"))
			return err != nil || conn.Close() != nil
		})
		time.Sleep(linger + linger/5)
		modeltest.Must(io.WriteString(uploading, twoFloats[10:]))
		text, _ := uploading.answer()
		f.contains(text, "200 ")
		close(f.release)
		clients.Wait()
		<-f.stopped
		if f.err != nil {
			f.t.Error(f.err)
		}
	})
}

func TestStoppingServesAConnectionThatWasIdle(t *testing.T) {
	f := start(t, nil)
	conn := f.dial()
	conn.post(len(twoFloats), twoFloats)
	conn.answer()
	f.stop()
	<-f.endpoints[0].finished
	conn.post(len(twoFloats), twoFloats)
	if text, closing := conn.answer(); !strings.HasPrefix(text, "200 ") || !closing {
		t.Errorf("got %s; closing the connection: %t", text, closing)
	}
}

func TestAStoppingServerFirstSaysSo(t *testing.T) {
	f := start(t, func(c *Config) { c.DrainDelay = 2 * time.Second })
	f.stop()
	f.await("the signal", f.stopping.Load)
	f.get("/v2/health/ready", "400 ")
	f.expect(f.grpc, "neg", floats(1), floats(-1))
}

func TestADrainingListenerTakesItsBacklog(t *testing.T) {
	l := &listener{TCPListener: modeltest.Must(net.Listen("tcp", "127.0.0.1:0")).(*net.TCPListener)}
	client := modeltest.Must(net.Dial("tcp", l.Addr().String()))
	defer func() { _, _ = client.Close(), l.Close() }()
	time.Sleep(10 * time.Millisecond)
	if !hasBacklog(l.TCPListener) {
		t.Skip("this system does not tell of waiting connections")
	}
	l.drain()
	if conn, err := l.Accept(); err != nil || conn.Close() != nil {
		t.Fatal(err)
	}
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestTLSAndToken(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // only for its certificate, which is for 127.0.0.1
	lender.Close()
	f := start(t, func(c *Config) {
		c.TLS, c.Token, c.Pprof = &tls.Config{Certificates: lender.TLS.Certificates}, "secret", "127.0.0.1:0"
	})
	f.get("/v2/health/live", "400 ", "HTTPS")
	f.http.Client, f.http.URL = lender.Client(), "https://"+f.Address("http")
	trust := credentials.NewTLS(lender.Client().Transport.(*http.Transport).TLSClientConfig)
	_ = f.grpc.Conn.Close()
	f.grpc.Conn = modeltest.Must(grpc.NewClient(f.Address("grpc"), grpc.WithTransportCredentials(trust), grpc.WithNoProxy()))

	f.get("/v2/health/ready", "200 ")
	f.ask("ServerReady", nil, onnxtest.Field(1, 1))
	for _, path := range []string{"/v2", "/v2/models/neg", "/v2/models/absent/ready", "/metrics"} {
		f.get(path, "401 ")
		f.contains(f.fetch(http.MethodGet, path, nil, "Authorization", "Basic secret"), "401 ")
	}
	f.contains(f.fetch(http.MethodGet, "/v2", nil, "Authorization", "bearer secret"), "200 ")
	for name, method := range grpcMethods {
		if _, err := f.grpc.Call(t.Context(), name); !method.probe {
			f.refused(err, "Unauthenticated", "needs its token")
		}
	}
	for _, token := range []string{"secret2", "secret"} {
		f.http.Token = token
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
		for _, client := range []servetest.Client{f.http, f.grpc} {
			if _, err := client.Infer(ctx, "neg", floats(1)); token != "secret" {
				f.refused(err, "401 Unauthenticated", "needs its token")
			} else if err != nil {
				t.Error(err)
			}
		}
	}
	f.http.URL = "http://" + f.Address("pprof")
	f.get("/debug/pprof/goroutine?debug=1", "200 goroutine profile")
}
