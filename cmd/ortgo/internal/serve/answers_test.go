package serve

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// tiling returns a model that applies op and repeats the result, so that a tiny request has a huge answer.
func tiling(op string, dtype tensor.DType, times int64) []byte {
	matrix := Type(dtype, "batch", "n")
	return Model(Field(Nodes, Node(op, "h", "x"), Node("Tile", "y", "h", "times")).
		With(Initializers, Tensor("times", tensor.Int64, 2).With(9, Raw(1, times))).With(Inputs, Value("x", matrix)).With(Outputs, Value("y", Type(dtype, "batch", "m"))))
}

func startTiling(t *testing.T, op string, dtype tensor.DType, times int64) *fixture {
	return startWith(t, map[string][]byte{"neg.onnx": tiling(op, dtype, times)}, func(c *Config) { c.Concurrency, c.MaxBuffered = 4, 1<<20 })
}

func TestAnswersThatNobodyReadsAreBounded(t *testing.T) {
	const times = 8 << 20 // more than a socket takes
	f := startTiling(t, "Floor", tensor.Float32, times)
	body := fmt.Sprintf(`{"parameters":{"binary_data_output":true},"inputs":[{"name":"x","datatype":"FP32","shape":[1,1],"data":[%d]}]}`, hold)
	conns := []connection{f.dial(), f.dial(), f.dial()}
	for _, conn := range conns {
		conn.post(len(body), body)
		<-f.held
	}
	close(f.release)
	statuses := map[int]int{}
	for _, conn := range conns {
		statuses[modeltest.Must(http.ReadResponse(conn.reader, nil)).StatusCode]++
	}
	if statuses[http.StatusOK] != 1 || statuses[http.StatusTooManyRequests] != 2 {
		t.Errorf("got the statuses %v, with %d bytes held", statuses, f.budget.inUse())
	}
}

func TestTheTextOfAnAnswerIsBounded(t *testing.T) {
	f := startTiling(t, "Neg", tensor.Float32, 1<<18)
	f.contains(f.fetch(http.MethodPost, "/v2/models/neg/infer", strings.NewReader(twoFloats)), "413 ", "as binary data")
	if outputs, err := f.http.Infer(t.Context(), "neg", floats(1, 2)); err != nil || len(outputs[0].Data) != 2<<20 {
		t.Errorf("as binary data: %v", err)
	}
}

func TestAStringRepeatedInAnAnswerIsBounded(t *testing.T) {
	f := startTiling(t, "Identity", tensor.String, 1<<10)
	long := servetest.Tensor{Name: "x", Datatype: "BYTES", Shape: []int{1, 1}, Data: append(Raw[uint32](1<<16), make([]byte, 1<<16)...)}
	for _, client := range []servetest.Client{f.http, f.grpc} {
		_, err := client.Infer(t.Context(), "neg", long)
		f.refused(err, "413 ResourceExhausted", "the answer needs more than")
	}
}
