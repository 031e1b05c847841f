package serve

import (
	"maps"
	"testing"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/servetest"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/internal/testing/texttest"
	"github.com/ortgo/ortgo/tensor"
)

func TestMetadataNamesAClassifiersLabels(t *testing.T) {
	matrix := Type(tensor.Float32, "batch", 2)
	linear := Node("LinearClassifier", "label", "x").With(2, "raw").With(7, "ai.onnx.ml").
		With(5, Field(1, "classlabels_ints").With(8, 7, 3).With(20, 7)).With(5, Field(1, "coefficients").With(7, Raw[float32](1, 0, 0, 1)).With(20, 6))
	files := map[string][]byte{
		"linear.onnx": Model(Field(Nodes, linear, Node("Identity", "scores", "raw"), Node("Neg", "other", "x")).With(Inputs, Value("x", matrix)).
			With(Outputs, Value("label", Type(tensor.Int64, "batch")), Value("scores", matrix), Value("other", matrix))).With(8, Field(1, "ai.onnx.ml").With(2, 1)),
	}
	maps.Copy(files, texttest.Files("named/", texttest.Score, "config.json", `{"id2label": {"0": "relevant"}}`))
	maps.Copy(files, texttest.Files("gaps/", texttest.Score, "config.json", `{"id2label": {"1": "relevant"}}`))
	f := startWith(t, files, nil)
	f.get("/v2/models/linear", `"shape":[-1]},{"name":"scores","datatype":"FP32","shape":[-1,2],"labels":[7,3]},{"name":"other","datatype":"FP32","shape":[-1,2]}]`)
	f.get("/v2/models/named", `"labels":["relevant"]`)
	if l := f.catalog().versions["gaps"][0].working(); l.outputs[0].Labels != nil {
		t.Errorf("got the labels %s", l.outputs[0].Labels)
	}
	properties := servetest.Fields(modeltest.Must(f.grpc.Call(t.Context(), "ModelMetadata", Field(1, "linear"))))[6]
	if len(properties) != 1 || string(properties[0]) != string(Field(1, "scores.labels").With(2, "[7,3]")) {
		t.Errorf("got the properties %q", properties)
	}
}
