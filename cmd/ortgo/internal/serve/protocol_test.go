package serve

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	grpcgzip "google.golang.org/grpc/encoding/gzip"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/version"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

const twoFloats = `{"id":"42","inputs":[{"name":"x","datatype":"FP32","shape":[1,2],"data":[1,-2]}]}`

func TestHealthAndMetadata(t *testing.T) {
	f := start(t, nil)
	described := `{"name":"x","datatype":"FP32","shape":[-1,-1]}`
	for path, want := range map[string]string{
		"/v2/health/live":                 `200 {"live":true}`,
		"/v2/health/ready":                `200 {"live":true,"ready":true}`,
		"/v2":                             `200 {"name":"ortgo","version":"` + version.Get().Version + `","extensions":["binary_tensor_data"]}`,
		"/v2/":                            `200 {"name":"ortgo"`,
		"/v2/models/neg":                  `200 {"name":"neg","versions":["1","2"],"platform":"onnx_onnxv1","inputs":[` + described + `],"outputs":[{"name":"y"`,
		"/v2/models/neg/ready":            `200 {"name":"neg","ready":true}`,
		"/v2/models/neg/versions/1/ready": `200 {"name":"neg","ready":true}`,
		"/v2/models/neg/versions/3/ready": `400 {"error":"version 3 of model \"neg\" did not load: `,
		"/v2/models/neg/versions/4":       `404 {"error":"model \"neg\" has no version \"4\""}`,
		"/v2/models/broken":               "NoSuchOperator",
		"/v2/models/absent/ready":         `404 {"error":"there is no model \"absent\""}`,
		"/v2/models/neg/infer":            `405 {"error":"this route takes POST, not GET"}`,
		"/v3/models/neg":                  `404 {"error":"there is no route`,
		"/debug/pprof/":                   "404 ",
	} {
		f.get(path, want)
	}

	yes, no := Field(1, 1), Field(1, 0)
	f.ask("ServerLive", nil, yes)
	f.ask("ServerReady", nil, yes)
	f.ask("ModelReady", Field(1, "neg"), yes)
	f.ask("ModelReady", Field(1, "neg").With(2, "3"), no)
	f.ask("ModelReady", Field(1, "absent"), no)
	f.ask("ServerMetadata", nil, Field(1, "ortgo").With(2, version.Get().Version).With(3, "binary_tensor_data"))
	open := Field(2, "BYTES").With(3, bytes.Repeat(Field(1, -1)[1:], 2))
	f.ask("ModelMetadata", Field(1, "text"),
		Field(1, "text").With(2, "1").With(3, "onnx_onnxv1").With(4, append(Field(1, "x"), open...)).With(5, append(Field(1, "y"), open...)))
	_, err := f.grpc.Call(t.Context(), "ModelMetadata", Field(1, "absent"))
	f.refused(err, "NotFound", `no model "absent"`)
	_, err = f.grpc.Call(t.Context(), "ModelConfig")
	f.refused(err, "Unimplemented", "ModelConfig")

	f.http.URL = "http://" + f.Address("grpc")
	f.get(livePath, "200 ")
	f.get(readyPath, "200 ")
	f.get("/v2/models/neg", `404 {"error":"this address answers gRPC`)
}

func TestInference(t *testing.T) {
	each(t, nil, func(f *fixture, client servetest.Client) {
		f.expect(client, "neg", floats(1, -2), floats(-1, 2))
		text := servetest.Tensor{Name: "x", Datatype: "BYTES", Shape: []int{2, 1}, Data: []byte("\x02\x00\x00\x00\xff\x00\x00\x00\x00\x00")}
		outputs, err := client.Infer(f.t.Context(), "text", text)
		text.Name = "y"
		if err != nil || !reflect.DeepEqual(outputs, []servetest.Tensor{text}) {
			f.t.Errorf("got %v, %v; want %v", outputs, err, text)
		}

		with := func(change func(x *servetest.Tensor)) []servetest.Tensor {
			x := floats(1, 2)
			change(&x)
			return []servetest.Tensor{x}
		}
		for message, inputs := range map[string][]servetest.Tensor{
			`input "x" is missing`:                               nil,
			`input "x" is given twice`:                           {floats(1), floats(2)},
			`no input "z": expected ["x"]`:                       with(func(x *servetest.Tensor) { x.Name = "z" }),
			`"x" is INT32[1 2], but the model takes FP32[-1 -1]`: with(func(x *servetest.Tensor) { x.Datatype = "INT32" }),
			`"x" is FP32[2], but`:                                with(func(x *servetest.Tensor) { x.Shape = []int{2} }),
			"but the data has 8 bytes":                           with(func(x *servetest.Tensor) { x.Shape = []int{1 << 14, 1 << 12} }),
		} {
			_, err := client.Infer(f.t.Context(), "neg", inputs...)
			f.refused(err, "400 InvalidArgument", message)
		}
		_, err = client.Infer(f.t.Context(), "absent", floats(1))
		f.refused(err, "404 NotFound", "no model")
		_, err = client.Infer(f.t.Context(), "broken", floats(1))
		f.refused(err, "503 Unavailable", "NoSuchOperator")
		_, err = client.Infer(f.t.Context(), "gate", floats(explode))
		f.refused(err, "500 Internal", "as asked")
		if f.logs.FilterMessage("request").FilterFieldKey("stack").Len() != 1 {
			f.t.Errorf("the panic is not in the log: %v", f.logs.All())
		}
		f.expect(client, "gate", floats(3), floats(3))
		f.get("/metrics", `ortgo_requests_total{model="neg",outcome="invalid",protocol=`, `ortgo_requests_total{model="",outcome="not_found"`,
			`ortgo_request_duration_seconds_count{model="neg",version="2"} 1`, `ortgo_model_ready{model="broken",version="1"} 0`, "go_goroutines")
	})
}

func TestJSONVersionsAndOutputs(t *testing.T) {
	f := start(t, nil)
	post := func(path, body string, headers ...string) string {
		return f.fetch(http.MethodPost, "/v2/models/neg"+path+"/infer", strings.NewReader(body), headers...)
	}
	f.contains(post("", twoFloats), `200 {"model_name":"neg","model_version":"2","id":"42","outputs":[{"name":"y","datatype":"FP32","shape":[1,2],"data":[-1,2]}]}`)
	f.contains(post("/versions/1", twoFloats), `"model_version":"1"`, `"data":[1,2]`)
	f.contains(post("", `{"outputs":[{"name":"z"}],`+twoFloats[1:]), `400 {"error":"the model has no output \"z\"`)
	f.contains(post("", `{"outputs":[{"name":"y"},{"name":"y"}],`+twoFloats[1:]), "asked for twice")
	f.contains(post("", twoFloats, jsonLengthHeader, "999"), `400 {"error":"Inference-Header-Content-Length is \"999\"`)
	f.contains(post("", twoFloats, "Content-Encoding", "br"), "415 ")
	f.contains(post("", twoFloats, "Content-Encoding", "gzip"), `400 {"error":"cannot read the request`)
	f.contains(f.fetch(http.MethodPost, "/v2/models/neg/infer", io.MultiReader(strings.NewReader(twoFloats))), `"data":[-1,2]`) // chunked
}

func TestSequenceZeroIsNoSequence(t *testing.T) {
	f := start(t, nil)
	for id, want := range map[string]string{"0": "200 ", ` ""`: "200 ", "1": "sequence extension", `"0"`: "sequence extension", "[": "400 "} {
		f.contains(f.post("/v2/models/neg/infer", `{"parameters":{"sequence_id":`+id+`,"sequence_start":false},`+twoFloats[1:]), want)
	}
	request := Field(1, "neg").With(5, Field(1, "x").With(2, "FP32").With(3, 1, 1)).With(7, Raw[float32](1))
	for id, accepted := range map[string]bool{string(Field(2, 0)): true, string(Field(3, "")): true, string(Field(2, 1)): false, string(Field(3, "a")): false} {
		if _, err := f.grpc.Call(t.Context(), "ModelInfer", request, Field(4, Field(1, "sequence_id").With(2, id))); (err == nil) != accepted {
			t.Errorf("%q: got %v", id, err)
		}
	}
}

func TestCompressedRequests(t *testing.T) {
	f := start(t, nil)
	for encoding, compress := range map[string]func(io.Writer) io.WriteCloser{
		"gzip": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }, "deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
	} {
		for padding, want := range map[int]string{0: `"data":[-1,2]`, 2 << 20: "413 "} {
			var body bytes.Buffer
			w := compress(&body)
			if _, err := io.WriteString(w, twoFloats+strings.Repeat(" ", padding)); err != nil || w.Close() != nil {
				t.Fatal(err)
			}
			f.contains(f.fetch(http.MethodPost, "/v2/models/neg/infer", &body, "Content-Encoding", encoding), want)
		}
	}
	f.grpc.Options = []grpc.CallOption{grpc.UseCompressor(grpcgzip.Name)}
	f.expect(f.grpc, "neg", floats(1), floats(-1))
	f.ask("ServerLive", nil, Field(1, 1))
	_, err := f.grpc.Infer(t.Context(), "neg", floats(make([]float32, 1<<20)...))
	f.refused(err, "ResourceExhausted", "more than the 1048576 bytes")
}

func TestValuesThatAreNotTensors(t *testing.T) {
	matrix := Type(tensor.Float32, "batch", 2)
	sequenceOf := func(elem Message) Message { return Field(4, Field(1, elem)) }
	scores := sequenceOf(Field(5, Field(1, int(tensor.String)).With(2, Field(1, Field(1, int(tensor.Float32))))))
	zip := Node("ZipMap", "scores", "x").With(7, "ai.onnx.ml").With(5, Field(1, "classlabels_strings").With(9, "no", "maybe").With(20, 8))
	f := launch(t, map[string][]byte{
		"classifier.onnx": Model(Field(Nodes, zip, Node("SequenceConstruct", "list", "x")).With(Inputs, Value("x", matrix)).
			With(Outputs, Value("list", sequenceOf(matrix)), Value("scores", scores))).With(8, Field(1, "ai.onnx.ml").With(2, 1)),
		"list.onnx": Model(Field(Nodes, Node("SequenceLength", "y", "x")).With(Inputs, Value("x", sequenceOf(matrix))).With(Outputs, Value("y", Type(tensor.Int64)))),
	}, func(c *Config) { c.MaxBatch = 2 })
	f.await("readiness", f.ready)
	f.get("/v2/models/classifier", `"outputs":[{"name":"scores","datatype":"FP32","shape":[-1,-1],"labels":["maybe","no"]}]`)
	f.expect(f.http, "classifier", floats(0.25, 0.75), floats(0.75, 0.25))
	f.get("/v2/models/list", "503 ", "which the protocol cannot carry")
	f.get("/metrics", `ortgo_model_max_batch{model="classifier",version="1"} 2`)
}

func TestReadinessWaitsForEveryModel(t *testing.T) {
	proceed := make(chan struct{})
	f := launch(t, fixtureFiles, func(c *Config) {
		open := c.Open
		c.Open = func(name, path string) (*session.Session, error) {
			if name == "text" {
				<-proceed
			}
			return open(name, path)
		}
	})
	f.await("the other models", func() bool { return f.catalog().versions["neg"][2].working() != nil })
	f.get("/v2/health/live", "200 ")
	f.get("/v2/health/ready", `400 {"live":true,"ready":false}`)
	f.ask("ServerReady", nil, Field(1, 0))
	f.get("/v2/models/text/ready", "400 ", "still loading")
	f.expect(f.http, "neg", floats(1), floats(-1))
	close(proceed)
	f.await("readiness", f.ready)
	if broken := f.logs.FilterMessage("the model did not load").Len(); broken != 2 {
		t.Errorf("%d broken models are in the log, want 2", broken)
	}
}

func TestAServerWithoutAWorkingModelFails(t *testing.T) {
	f := launch(t, map[string][]byte{"broken.onnx": nil}, nil)
	<-f.stopped
	if f.err == nil || f.err.Error() != "no model could be loaded" {
		t.Errorf("got %v", f.err)
	}
}

func TestBatching(t *testing.T) {
	table := Tensor("table", tensor.Float32, 3).With(9, Raw[float32](10, 20, 30))
	vector, matrix := Type(tensor.Float32, "batch"), Type(tensor.Float32, "batch", 2)
	f := launch(t, map[string][]byte{
		"lookup.onnx": Model(Field(Nodes, Node("Gather", "y", "table", "x")).With(Initializers, table).
			With(Inputs, Value("x", Type(tensor.Int64, "batch"))).With(Outputs, Value("y", vector))),
		"quantised.onnx": Model(Field(Nodes, Node("DynamicQuantizeLinear", "q", "x").With(2, "scale", "zero"), Node("DequantizeLinear", "y", "q", "scale", "zero")).
			With(Inputs, Value("x", matrix)).With(Outputs, Value("y", matrix))),
	}, func(c *Config) { c.MaxBatch, c.MaxDelay = 3, 30*time.Second })
	f.await("readiness", f.ready)
	index := func(i int64) servetest.Tensor {
		return servetest.Tensor{Name: "x", Datatype: "INT64", Shape: []int{1}, Data: Raw(i)}
	}
	var clients sync.WaitGroup
	for _, bad := range []bool{false, true} {
		clients.Go(func() { f.expect(f.http, "lookup", index(0), floats(10)) })
		clients.Go(func() { f.expect(f.grpc, "lookup", index(2), floats(30)) })
		if bad {
			_, err := f.http.Infer(t.Context(), "lookup", index(3))
			f.refused(err, "400", "Gather")
		} else {
			f.expect(f.http, "lookup", index(1), floats(20))
		}
		clients.Wait()
	}
	f.expect(f.http, "quantised", floats(0, 255), floats(0, 255))
	f.get("/metrics", `ortgo_run_requests_sum{model="lookup",version="1"} 9`, `ortgo_run_requests_count{model="lookup",version="1"} 5`,
		`ortgo_model_max_batch{model="quantised",version="1"} 1`)
	if refusals := f.logs.FilterMessageSnippet("batching is refused").All(); len(refusals) != 1 || refusals[0].ContextMap()["model"] != "quantised" {
		t.Errorf("the log has %v", refusals)
	}
}
