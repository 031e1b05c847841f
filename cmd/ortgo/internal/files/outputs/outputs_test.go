package outputs

import (
	"io"
	"math"
	"runtime"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/tensor"
)

func asJSON(values map[string]tensor.Value) (string, error) {
	var text strings.Builder
	err := WriteJSON(&text, values)
	return text.String(), err
}

func TestJSONIsStreamed(t *testing.T) {
	large, _ := tensor.New(tensor.Float32, 1<<20)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := WriteJSON(io.Discard, map[string]tensor.Value{"y": large})
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || allocated > 1<<18 {
		t.Errorf("it allocated %d bytes, %v", allocated, err)
	}
}

func TestJSON(t *testing.T) {
	floats, _ := tensor.Of([]float32{0.1, float32(math.NaN()), float32(math.Inf(-1)), float32(math.Inf(1))}, 4)
	large, _ := tensor.Of([]int64{1<<53 + 1})
	got, err := asJSON(map[string]tensor.Value{
		"a": floats, "b": tensor.Optional{Value: large}, "c": tensor.Optional{}, "d": tensor.Sequence{tensor.Map[int64, float32]{3: 0.5}},
	})
	const want = `{"a":{"dtype":"float32","shape":[4],"data":[0.1,"NaN","-Infinity","Infinity"]},` +
		`"b":{"dtype":"int64","shape":[],"data":[9007199254740993]},"c":null,"d":[{"3":0.5}]}` + "\n"
	if got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestJSONIsSafeOnATerminal(t *testing.T) {
	got, err := asJSON(map[string]tensor.Value{"\x1b\u009b\u202e\U000e0041é": nil})
	if want := `{"\u001b\u009b\u202e\udb40\udc41é":null}` + "\n"; got != want {
		t.Errorf("got %q, %v; want %s", got, err, want)
	}
}

func TestSummary(t *testing.T) {
	long, _ := tensor.Of([]float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, math.NaN()}, 12)
	text, _ := tensor.Of([]string{"\x1b[2J"}, 1)
	got := Summary(tensor.Sequence{long, text, tensor.Map[string, int64]{"k": 1}}) + Printable("\x1bé")
	const want = `sequence of 3
  0: float64[12]  [0 1 2 3 4 5 6 7 8 9 ...]  min 0  max 10  mean 5  1 NaN
  1: string[1]  ["\x1b[2J"]
  2: map from ["k"] to [1]\x1bé`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
