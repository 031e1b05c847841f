package optimize_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

var quantizedOps = map[string]struct {
	op    string
	attrs modeltest.Attrs
}{
	"Q":        {"QuantizeLinear", nil},
	"D":        {"DequantizeLinear", nil},
	"D0":       {"DequantizeLinear", modeltest.Attrs{"axis": 0}},
	"Blocks0":  {"DequantizeLinear", modeltest.Attrs{"axis": 0, "block_size": 16}},
	"Blocks1":  {"DequantizeLinear", modeltest.Attrs{"axis": 1, "block_size": 16}},
	"Dynamic":  {"DynamicQuantizeLinear", nil},
	"Padded":   {"Conv", modeltest.Attrs{"pads": []int{1, 1, 1, 1}}},
	"GemmT":    {"Gemm", modeltest.Attrs{"transB": 1}},
	"Pool":     {"MaxPool", modeltest.Attrs{"kernel_shape": []int{3, 2}, "strides": []int{2, 2}, "dilations": []int{1, 2}, "pads": []int{1, 0, 1, 1}, "ceil_mode": 1}},
	"Join":     {"Concat", modeltest.Attrs{"axis": 1}},
	"Float":    {"Cast", modeltest.Attrs{"to": int(tensor.Float32)}},
	"Nibbles":  {"Cast", modeltest.Attrs{"to": int(tensor.Int4)}},
	"UNibbles": {"Cast", modeltest.Attrs{"to": int(tensor.Uint4)}},
}

func drawn[T int8 | uint8 | int32 | float32](random *rand.Rand, from []T, shape ...int) *tensor.Tensor {
	data := make([]T, dims.Count(shape))
	for i := range data {
		data[i] = from[random.IntN(len(from))]
	}
	return modeltest.Of(data, shape...)
}

// quantizedCase reads nodes such as "y=D:x,s,z". Its scales are powers of two, so that no rewrite may change a bit.
func quantizedCase(nodes, outputs string) modeltest.Case {
	const n = 32
	random := rand.New(rand.NewPCG(1, 1))
	bytes, weights, scales := []uint8{0, 3, 90, 120, 131, 170, 255}, []int8{-128, -7, -2, 0, 1, 3, 6, 127}, []float32{1.0 / 256, 1.0 / 512}
	number := func(value float32) *tensor.Tensor { return modeltest.Of([]float32{value}) }
	c := modeltest.Case{Outputs: outputs, Inputs: modeltest.Tensors{
		"image": drawn(random, bytes, 1, n, 13, 12), "pixel": drawn(random, bytes, 1, n, 1, 1), "signed": drawn(random, weights, 2, n, 5, 4),
		"rows": drawn(random, bytes, 7, n), "x": modeltest.Random(random, 2, 3, n), "ids": modeltest.Of([]int64{3, -1, 0, 3}, 2, 2),
	}, Weights: modeltest.Tensors{
		"one": number(1), "four": number(4), "six": number(6), "low": number(-40), "z": modeltest.Of([]uint8{120}), "zs": modeltest.Of([]int8{-3}),
		"filter": drawn(random, weights, n, n, 3, 3), "point": drawn(random, weights, n, n, 1, 1), "matrix": drawn(random, weights, n, n),
		"scales": drawn(random, scales, n), "zeros": drawn(random, []int8{0, 1, -2}, n), "offsets": drawn(random, []int32{-900, 0, 5001}, n),
		"bias": drawn(random, []float32{-3, 0.5, 2}, n), "deep": drawn(random, scales, 1, 1, 1, n),
		"down": drawn(random, scales, 2, n), "across": drawn(random, scales, n, 2), "downZeros": drawn(random, []int8{0, 1, -2}, 2, n),
	}}
	for text := range strings.FieldsSeq(nodes) {
		output, call, _ := strings.Cut(text, "=")
		op, inputs, _ := strings.Cut(call, ":")
		named, ok := quantizedOps[op]
		if !ok {
			named.op = op
		}
		c.Nodes = append(c.Nodes, modeltest.Node(named.op, inputs, output, named.attrs))
	}
	return c
}

func TestQuantizedRewrites(t *testing.T) {
	const (
		filters = "w=D0:filter,scales,zeros p=D0:point,scales b=D0:offsets,scales "
		conv    = filters + "d=D:image,one,z c=Padded:d,w,b "
		point   = filters + "d=D:image,one,z c=Conv:d,p q=Q:c,four,z e=D:q,four,z "
		dynamic = "q,s,o=Dynamic:x m=MatMulInteger:q,matrix,o,zeros f=Float:m t=Mul:s,scales u=Mul:f,t "
		signed  = filters + "f=Float:signed i=Q:f,one,zs d=D:i,one,zs c=Padded:d,w r=Clip:c,low,six h=Q:r,four,zs g=D:h,four,zs "
		product = "d=D:rows,one,z "
	)
	for _, c := range []struct{ name, nodes, outputs, steps string }{
		{"convolution", conv + "r=Relu:c y=Q:r,four,z", "", "ConvInteger"},
		{"clip to signed", conv + "r=Clip:c,low,six y=Q:r,four,zs", "", "ConvInteger"},
		{"other activation", conv + "y=LeakyRelu:c", "", "ConvInteger"},
		{"floats read twice", conv + "y=Q:c,four,z", "c,y", "ConvInteger QuantizeLinear"},
		{"bias in other steps", filters + "d=D:signed,four,zs y=Padded:d,w,b", "", "ConvInteger"},
		{"scales by input channel", "w=D:filter,scales d=D:image,one,z y=Conv:d,w", "", "DequantizeLinear Conv"},
		{"own input added", point + "a=Add:d,e r=Relu:a y=Q:r,four,z", "", "ConvInteger"},
		{"own intermediate added", conv + "h=Q:c,four,z g=D:h,four,z k=Conv:g,p q=Q:k,four,z e=D:q,four,z a=Add:e,g y=Q:a,four,z l=Flatten:y", "", "ConvInteger ConvInteger"},
		{"narrower addend", point + "g=D:pixel,one,z a=Add:e,g y=Q:a,four,z", "", "ConvInteger"},
		{"wider addend", filters + "d=D:pixel,one,z c=Conv:d,p q=Q:c,one,z e=D:q,one,z g=D:signed,one,zs a=Add:e,g y=Q:a,four,zs", "", "ConvInteger"},
		{"signed between products", signed + "k=Conv:g,p y=Q:k,four,zs", "", "Cast QuantizeLinear ConvInteger ConvInteger"},
		{"signed addend and sum", signed + "k=Conv:g,p q=Q:k,four,zs e=D:q,four,zs a=Add:e,g t=Q:a,four,zs y=D:t,four,zs", "", "Cast QuantizeLinear ConvInteger ConvInteger DequantizeLinear"},
		{"signed through pooling", signed + "m=Pool:g q=Q:m,four,zs e=D:q,four,zs y=Conv:e,p", "", "Cast QuantizeLinear ConvInteger MaxPool ConvInteger"},
		{"signed and returned", signed + "y=Conv:g,p", "h,y", "Cast QuantizeLinear ConvInteger ConvInteger"},
		{"pooling", "d=D:image,four,z p=Pool:d y=Q:p,four,z", "", "MaxPool"},
		{"signed pooling", "d=D:signed,four,zs p=Pool:d y=Q:p,four,zs", "", "MaxPool"},
		{"pooling to other steps", "d=D:image,one,z p=Pool:d y=Q:p,four,z", "", "DequantizeLinear MaxPool QuantizeLinear"},
		{"joining", "d=D:image,four,z j=Join:d,d y=Q:j,four,z", "", "Concat"},
		{"gemm", product + "w=D0:matrix,scales,zeros b=D0:offsets,scales g=GemmT:d,w,b y=Q:g,one,z", "", "MatMulInteger"},
		{"matmul", product + "w=D:matrix,scales m=MatMul:d,w a=Add:bias,m y=Gelu:a", "", "MatMulInteger"},
		{"scales along the sum", product + "w=D0:matrix,scales y=MatMul:d,w", "", "DequantizeLinear MatMul"},
		{"dynamic", dynamic + "a=Add:bias,u y=Gelu:a", "", "DynamicQuantizeLinear MatMulInteger"},
		{"bias of higher rank", dynamic + "y=Add:u,deep", "", "DynamicQuantizeLinear MatMulInteger Add"},
		{"sums read twice", dynamic, "m,s", "DynamicQuantizeLinear MatMulInteger"},
		{"table", "d=D:matrix,four,zs y=Gather:d,ids", "", "Gather DequantizeLinear"},
		{"table by column", "d=D:matrix,scales,zeros y=Gather:d,ids", "", "Gather DequantizeLinear"},
		{"table by row", "d=D0:matrix,scales y=Gather:d,ids", "", "Gather Gather DequantizeLinear"},
		{"table in blocks", "d=Blocks1:matrix,across y=Gather:d,ids", "", "Gather Gather DequantizeLinear"},
		{"blocks", "w=Blocks0:matrix,down,downZeros y=MatMul:x,w", "", "MatMulNBits"},
		{"blocks and a bias", "w=Blocks0:matrix,down m=MatMul:x,w y=Add:m,bias", "", "MatMulNBits"},
		{"blocks and two biases", "w=Blocks0:matrix,down m=MatMul:x,w a=Add:bias,m y=Add:a,bias", "", "MatMulNBits Add"},
		{"blocks and a bias of higher rank", "w=Blocks0:matrix,down m=MatMul:x,w y=Add:m,deep", "", "MatMulNBits Add"},
		{"signed nibbles", "n=Nibbles:matrix o=Nibbles:downZeros w=Blocks0:n,down,o y=MatMul:x,w", "", "MatMulNBits"},
		{"unsigned nibbles", "n=UNibbles:matrix w=Blocks0:n,down y=MatMul:x,w", "", "MatMulNBits"},
	} {
		t.Run(c.name, func(t *testing.T) {
			model := quantizedCase(c.nodes, c.outputs)
			model.Run(t)
			var steps []string
			for _, step := range model.Steps(t) {
				if !strings.HasSuffix(step, "(copy)") {
					steps = append(steps, step[strings.LastIndex(step, ".")+1:])
				}
			}
			if !slices.Equal(steps, strings.Fields(c.steps)) {
				t.Errorf("the steps are %v, want %s", steps, c.steps)
			}
		})
	}
}
