package repository

import (
	"os"
	"testing"

	"github.com/ortgo/ortgo/internal/testing/modeltest"
	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

func TestAStampFollowsTheFilesOfItsModelAlone(t *testing.T) {
	weights := Tensor("k", tensor.Float32, 1).With(13, Field(1, "location").With(2, "weights"), Field(1, "length").With(2, "4")).With(14, 1)
	model := Model(Field(Nodes, Node("Identity", "y", "k")).With(Initializers, weights).With(Outputs, Value("y", Type(tensor.Float32, 1))))
	t.Chdir(Write(t, map[string][]byte{"m/model.onnx": model, "m/weights": Raw[float32](1), "m/tokenizer.json": nil, "m/1_Pooling/config.json": nil, "m/log": nil, "m/other.onnx": nil}))
	source := modeltest.Must(Find(t.Context(), []string{"m"}, ""))[0]
	stamp := Stamp{}.Refresh(t.Context(), source)
	for name, matters := range map[string]bool{"weights": true, "tokenizer.json": true, "1_Pooling/config.json": true, "log": false, "other.onnx": false} {
		if err := os.WriteFile("m/"+name, []byte("longer"), 0o666); err != nil {
			t.Fatal(err)
		}
		before := stamp
		stamp = stamp.Refresh(t.Context(), source)
		if stamp.Equal(before) == matters {
			t.Errorf("a change of %s must count: %t", name, matters)
		}
	}
}
