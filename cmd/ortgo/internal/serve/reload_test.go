package serve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/repository"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
	"github.com/ortgo/ortgo/internal/testing/decodertest"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/seq2seqtest"
	"github.com/ortgo/ortgo/internal/testing/texttest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// adding returns a model that adds a number, so that an answer tells which model gave it.
func adding(number int) []byte {
	matrix := Type(tensor.Float32, "batch", "n")
	return Model(Field(Nodes, Node("Add", "y", "x", "k")).With(Initializers, Tensor("k", tensor.Float32, 1).With(9, Raw(float32(number)))).
		With(Inputs, Value("x", matrix)).With(Outputs, Value("y", matrix)))
}

// put replaces a file of the repository in one step.
func (f *fixture) put(name string, data []byte) {
	f.t.Helper()
	path, temporary := filepath.Join(f.folder, name), filepath.Join(f.folder, ".new")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(temporary, data, 0o666), os.Rename(temporary, path)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) remove(name string) {
	f.t.Helper()
	if err := os.RemoveAll(filepath.Join(f.folder, name)); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) reload() {
	f.t.Helper()
	before := f.logs.FilterMessage("reloaded").Len()
	f.hangups <- os.Interrupt
	f.await("the reload", func() bool { return f.logs.FilterMessage("reloaded").Len() > before })
}

const onlyLatest = "version_policy { latest { num_versions: 1 } }"

func TestTwentyReloadsUnderLoadLoseNoRequest(t *testing.T) {
	const reloads = 20
	files := map[string][]byte{"net/0/model.onnx": adding(0), "net/config.pbtxt": []byte(onlyLatest), "file.onnx": adding(0)}
	maps.Copy(files, texttest.Files("words/", texttest.States))
	maps.Copy(files, seq2seqtest.Whisper("ears/", seq2seqtest.Merged))
	maps.Copy(files, decodertest.Files("writer/", decodertest.Grouped))
	f := startWith(t, files, func(c *Config) { c.MaxBatch = 4 })

	var done atomic.Bool
	var clients sync.WaitGroup
	var counts []*atomic.Int64
	repeat := func(ask func()) {
		count := new(atomic.Int64)
		counts = append(counts, count)
		clients.Go(func() {
			for ; !done.Load(); count.Add(1) {
				ask()
			}
		})
	}
	for _, client := range []servetest.Client{f.http, f.grpc} {
		for _, name := range []string{"net", "file"} {
			newest := 0
			repeat(func() {
				outputs, err := client.Infer(t.Context(), name, floats(0))
				for err == nil && newest <= reloads && string(outputs[0].Data) != string(Raw(float32(newest))) {
					newest++
				}
				if err != nil || newest > reloads {
					t.Errorf("%s failed, or went back to an older version: %v, %v", name, outputs, err)
				}
			})
		}
	}
	repeat(func() { f.contains(f.post("/v1/embeddings", `{"input": "a"}`), "200 ", "[1,0,0]") })
	repeat(func() {
		f.contains(f.post("/v1/completions", `{"prompt": "hi", "max_tokens": 3, "stream": true}`), "200 ", "data: [DONE]")
	})
	repeat(func() {
		f.contains(f.upload("/v1/audio/transcriptions", seq2seqtest.WAV(8000, 0.5, 0), ""), `200 {"text":"b"}`)
	})

	for i := 1; i <= reloads && !t.Failed(); i++ {
		f.put(fmt.Sprintf("net/%d/model.onnx", i), adding(i))
		f.put("file.onnx", adding(i))
		for _, name := range []string{"words/tokenizer.json", "ears/config.json", "writer/config.json"} {
			f.put(name, files[name])
		}
		f.reload()
		f.expect(f.http, "net", floats(0), floats(float32(i)))
		f.expect(f.grpc, "file", floats(0), floats(float32(i)))
		for _, count := range counts {
			before := count.Load()
			f.await("each client to be answered", func() bool { return count.Load() > before })
		}
	}
	done.Store(true)
	clients.Wait()
	f.await("the old versions to be closed", func() bool { return t.Failed() || f.logs.FilterMessage("model unloaded").Len() == 5*reloads })
	if metrics := f.fetch(http.MethodGet, "/metrics", nil); strings.Contains(metrics, `ortgo_run_requests_count{model="net",version="3"}`) {
		t.Error("the metrics keep the versions that are gone")
	}
}

func TestAnOldVersionIsClosedAfterItsLastRequest(t *testing.T) {
	each(t, func(c *Config) { c.Concurrency = 1 }, func(f *fixture, client servetest.Client) {
		old := f.catalog().versions["gate"][0].working()
		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() { f.expect(client, "gate", floats(hold), floats(hold)) })
		}
		f.await("the requests", func() bool { return f.queued("gate") == 2 })
		f.put("gate.onnx", adding(1))
		f.reload()
		f.expect(client, "gate", floats(1), floats(2))
		close(f.release)
		clients.Wait()
		f.awaitLog("model unloaded")
		if _, err := old.session.Run(f.t.Context(), nil); !errors.Is(err, session.ErrClosed) {
			f.t.Errorf("the old session gives %v", err)
		}
	})
}

func TestANewVersionTakesNoTrafficWhileItLoads(t *testing.T) {
	proceed := make(chan struct{})
	f := startWith(t, map[string][]byte{"net/1/model.onnx": adding(1)}, func(c *Config) {
		open := c.Open
		c.Open = func(name, path string) (*session.Session, error) {
			if filepath.Base(filepath.Dir(path)) == "2" {
				<-proceed
			}
			return open(name, path)
		}
	})
	f.put("net/2/model.onnx", adding(2))
	f.hangups <- os.Interrupt
	f.await("the load", func() bool { return f.loading.Load() != nil })
	f.expect(f.http, "net", floats(0), floats(1))
	f.get("/v2/health/ready", "200 ")
	f.contains(f.post("/v2/repository/index", ""), `[{"name":"net","version":"2","state":"LOADING"},{"name":"net","version":"1","state":"READY"}]`)
	close(proceed)
	f.awaitLog("reloaded")
	f.expect(f.http, "net", floats(0), floats(2))
}

func TestWhatIsBrokenLeavesTheOldInService(t *testing.T) {
	f := startWith(t, map[string][]byte{"net/1/model.onnx": adding(1), "net/config.pbtxt": []byte(onlyLatest), "file.onnx": adding(1)}, nil)
	expect := func(net, file float32) {
		t.Helper()
		f.reload()
		f.expect(f.http, "net", floats(0), floats(net))
		f.expect(f.http, "file", floats(0), floats(file))
	}
	f.put("net/2/model.onnx", []byte("junk"))
	f.put("file.onnx", adding(2)[:20])
	expect(1, 1)
	f.contains(f.post("/v2/repository/index", "{}"), `"version":"2","state":"UNAVAILABLE","reason":"`, `"state":"READY","reason":"its new files did not load`)
	expect(1, 1)
	f.put("net/2/model.onnx", adding(2))
	f.put("net/config.pbtxt", []byte("version_policy {"))
	expect(1, 1)
	f.put("net/config.pbtxt", []byte(onlyLatest))
	f.put("file.onnx", adding(2))
	expect(2, 2)
	f.get("/v2/models/net/versions/1", "404 ")
	f.remove("net/2")
	expect(1, 2)

	f.remove("file.onnx")
	f.reload()
	f.get("/v2/models/file", "404 ")
	f.remove("net")
	f.hangups <- os.Interrupt
	f.awaitLog("the repository cannot be read")
	f.expect(f.http, "net", floats(0), floats(1))
}

func TestABrokenTokenizerLeavesTheOldPipelineInService(t *testing.T) {
	f := startWith(t, texttest.Files("words/", texttest.States), nil)
	f.put("words/tokenizer.json", []byte("{"))
	f.reload()
	f.contains(f.post("/v1/embeddings", `{"input": "a"}`), "200 ", "[1,0,0]")
	f.contains(f.post("/v2/repository/index", ""), "cannot be used for embeddings")
}

func TestPollingLoadsOnlyWhatHasChanged(t *testing.T) {
	var looks atomic.Int64
	f := startWith(t, map[string][]byte{"same.onnx": adding(1), "net.onnx": adding(1), "broken.onnx": nil}, func(c *Config) {
		find := c.Find
		c.Poll, c.Find = time.Millisecond, func(ctx context.Context) ([]repository.Source, error) {
			looks.Add(1)
			return find(ctx)
		}
	})
	f.put("net.onnx", adding(2))
	f.put("added/7/model.onnx", adding(7))
	f.await("both models", func() bool { return f.logs.FilterMessage("model ready").Len() == 4 })
	before := looks.Load()
	f.await("more polls", func() bool { return looks.Load() > before+5 })
	f.expect(f.http, "net", floats(0), floats(2))
	f.expect(f.http, "added", floats(0), floats(7))
	if loads := f.logs.FilterMessage("model ready").Len(); loads != 4 {
		t.Errorf("there were %d loads", loads)
	}
}

func TestModelsThatAppearLateAreWaitedFor(t *testing.T) {
	f := launch(t, nil, nil)
	f.awaitLog("waiting for the models")
	f.get("/v2/health/live", "200 ")
	f.get("/v2/health/ready", "400 ")
	f.get("/v2/models/net", "503 ")
	if err := os.Symlink(modeltest.Must(filepath.Abs(Write(t, map[string][]byte{"1/model.onnx": adding(1)}))), filepath.Join(f.folder, "net")); err != nil {
		t.Skip(err)
	}
	f.await("readiness", f.ready)
	f.expect(f.http, "net", floats(0), floats(1))
}

func TestRepositoryIndex(t *testing.T) {
	f := startWith(t, map[string][]byte{"net/1/model.onnx": adding(1), "net/2/model.onnx": nil}, nil)
	const ready = `{"name":"net","version":"1","state":"READY"}]`
	f.contains(f.post("/v2/repository/index", ""), `200 [{"name":"net","version":"2","state":"UNAVAILABLE","reason":"`, ready)
	f.contains(f.post("/v2/repository/index", `{"ready": true}`), "200 ["+ready)
	f.contains(f.post("/v2/repository/index", `{"ready": 1}`), "400 ")
	f.ask("RepositoryIndex", Field(2, 1), Field(1, Field(1, "net").With(2, "1").With(3, "READY").With(4, "")))
	f.contains(startWith(t, fixtureFiles, func(c *Config) { c.Token = "secret" }).post("/v2/repository/index", ""), "401 ")
}
