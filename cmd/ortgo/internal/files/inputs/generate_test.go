package inputs

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// declare takes dimensions separated by commas.
func declare(name string, dtype tensor.DType, shape string) graph.ValueInfo {
	info := graph.ValueInfo{Name: name, Type: graph.TensorType(dtype)}
	for text := range strings.SplitSeq(shape, ",") {
		dim := graph.Dim{Size: graph.Dynamic, Name: text}
		if size, err := strconv.Atoi(text); err == nil {
			dim = graph.Dim{Size: size}
		}
		info.Type.Dims = append(info.Type.Dims, dim)
	}
	return info
}

func TestSizes(t *testing.T) {
	given, _ := tensor.New(tensor.Float32, 2, 5)
	for _, c := range []struct {
		shapes  []string
		sizes   map[string]int
		present Values
		want    string
	}{
		{shapes: []string{"batch,sequence", "N,,7"}, want: "[1 64][1 1 7]"},
		{shapes: []string{"batch,num_channels,height,width", ",3,,"}, want: "[1 3 224 224][1 3 224 224]"},
		{shapes: []string{"b,seq", "b,2,past_len,4", "b,past_len + 1", "total_len"}, want: "[1 1][1 2 64 4][1 65][65]"},
		{shapes: []string{"b,seq", "past", "past + seq"}, sizes: map[string]int{"seq": 3, "past": 0}, want: "[1 3][0][3]"},
		{shapes: []string{",4", ",4"}, sizes: map[string]int{"1:0": 9}, want: "[1 4][9 4]"},
		{shapes: []string{"batch,seq", "seq,batch"}, present: Values{"0": given}, want: "[2 5][5 2]"},
	} {
		var declared []graph.ValueInfo
		for k, shape := range c.shapes {
			declared = append(declared, declare(strconv.Itoa(k), tensor.Float32, shape))
		}
		values, got := c.present, ""
		if values == nil {
			values = Values{}
		}
		if err := Generate(values, declared, c.sizes, nil); err != nil {
			t.Fatal(err)
		}
		for _, info := range declared {
			got += values[info.Name].(*tensor.Tensor).Shape().String()
		}
		if got != c.want {
			t.Errorf("%q: got %s, want %s", c.shapes, got, c.want)
		}
	}
}

func TestElements(t *testing.T) {
	declared := []graph.ValueInfo{
		declare("attention_mask", tensor.Float16, "1,seq"), declare("token_type_ids", tensor.Int64, "1,seq"),
		declare("position_ids", tensor.Int32, "2,seq"), declare("lengths", tensor.Int64, "1"),
		declare("ids", tensor.Int64, "500"), declare("x", tensor.Float32, "500"),
	}
	values, again := Values{}, Values{}
	for _, v := range []Values{values, again} {
		if err := Generate(v, declared, map[string]int{"seq": 3}, map[string]int{"ids": 7}); err != nil {
			t.Fatal(err)
		}
	}
	for k, want := range []string{"float16[1 3] 1 1 1", "int64[1 3] 0 0 0", "int32[2 3] 0 1 2 0 1 2", "int64[1] 3"} {
		if got := onnxtest.Show(t, values[declared[k].Name]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if ids, _ := tensor.Data[int64](values["ids"]); slices.Min(ids) != 0 || slices.Max(ids) != 6 {
		t.Errorf("the ids do not span a table of 7 rows: %v", ids)
	}
	x, _ := tensor.Data[float32](values["x"])
	if y, _ := tensor.Data[float32](again["x"]); !slices.Equal(x, y) || slices.Min(x) < 0 || slices.Max(x) < 0.9 || slices.Max(x) >= 1 {
		t.Error("floats must span [0, 1), and be the same each time")
	}
}

func TestWhatCannotBeMadeUp(t *testing.T) {
	open := []graph.ValueInfo{declare("x", tensor.Float32, "n,n")}
	if err := Generate(Values{}, open, map[string]int{"m": 1}, nil); !errors.Is(err, ErrUnknownName) {
		t.Errorf("got %v, want %v", err, ErrUnknownName)
	}
	onnxtest.WantError(t, Generate(Values{}, open, map[string]int{"n": 1 << 20}, nil), `"x"`, "[1048576 1048576]")
	onnxtest.WantError(t, Generate(Values{}, []graph.ValueInfo{{Name: "y"}}, nil, nil), `"y"`, "needs a file")
}

func TestTableRows(t *testing.T) {
	large, _ := tensor.New(tensor.Float32, 50, 4)
	small, _ := tensor.New(tensor.Float32, 4, 9)
	got := TableRows(&graph.Graph{
		Initializers: map[string]*tensor.Tensor{"large": large, "small": small},
		Nodes: []*graph.Node{
			{Op: "Gather", Inputs: []string{"small", "flat"}, Outputs: []string{"a"}, Attributes: map[string]any{"axis": int64(-1)}},
			{Op: "Flatten", Inputs: []string{"ids"}, Outputs: []string{"flat"}},
			{Op: "Gather", Inputs: []string{"large", "ids"}, Outputs: []string{"b"}},
			{Op: "Gather", Inputs: []string{"b", "other"}, Outputs: []string{"c"}},
		},
	})
	if want := map[string]int{"ids": 9}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRamp(t *testing.T) {
	values, err := Ramp([]graph.ValueInfo{declare("x", tensor.Float32, "n,4")})
	if got := fmt.Sprint(onnxtest.Show(t, values["x"]), err); got != "float32[1 4] 0 0.25 0.5 0.75<nil>" {
		t.Error("got", got)
	}
}
