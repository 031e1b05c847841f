package session_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// noise returns values from 0 up to a bound.
func noise[T float32 | float64 | int64 | uint8](bound float64, shape ...int) *tensor.Tensor {
	data, source := make([]T, dims.Count(shape)), rand.NewPCG(1, 2)
	for i := range data {
		data[i] = T(float64(source.Uint64()>>40) * bound / (1 << 24))
	}
	return mt.Of(data, shape...)
}

func f32(shape ...int) *tensor.Tensor { return noise[float32](1, shape...) }

func f64(shape ...int) *tensor.Tensor { return noise[float64](1, shape...) }

func scalar(value int64) *tensor.Tensor { return mt.Of([]int64{value}) }

func texts(count int, text string) *tensor.Tensor {
	return mt.Of(slices.Repeat([]string{text}, count), count)
}

// weight marks an operand as a constant.
type weight struct{ *tensor.Tensor }

// lone is a case of one node. Its operands are tensors, weights or nil.
func lone(op, outputs string, attrs mt.Attrs, operands ...any) mt.Case {
	c, names := mt.Case{Inputs: mt.Tensors{}, Weights: mt.Tensors{}}, make([]string, len(operands))
	for i, operand := range operands {
		switch name := fmt.Sprint("x", i); operand := operand.(type) {
		case weight:
			names[i], c.Weights[name] = name, operand.Tensor
		case *tensor.Tensor:
			names[i], c.Inputs[name] = name, operand
		}
	}
	c.Nodes = nodes{mt.Node(op, strings.Join(names, ","), outputs, attrs)}
	return c
}

func one(op string, attrs mt.Attrs, operands ...any) mt.Case {
	return lone(op, "y", attrs, operands...)
}

func repeated(t *tensor.Tensor, shape ...int) *tensor.Tensor { return mt.Must(t.Broadcast(shape...)) }

// interminable has cases that need little memory, and would take minutes at the least.
var interminable = map[string]func() mt.Case{
	"Loop": func() mt.Case {
		body := mt.Graph("i,on,x", "still,z", mt.Node("Identity", "on", "still", nil), mt.Node("Neg", "x", "z", nil))
		return one("Loop", mt.Attrs{"body": body}, nil, mt.Of([]bool{true}), f32(2))
	},
	"Loop/empty": func() mt.Case {
		return one("Loop", mt.Attrs{"body": mt.Graph("i,on,x", "on,x")}, nil, nil, f32(2))
	},
	"Scan/empty": func() mt.Case {
		return one("Scan", mt.Attrs{"body": mt.Graph("s,x", "s"), "num_scan_inputs": 1}, f32(2), f32(1<<25, 0))
	},
	"Conv/float64": func() mt.Case { return one("Conv", nil, f64(1, 1, 1<<20), f64(1, 1, 1<<19)) },
	"LRN":          func() mt.Case { return one("LRN", mt.Attrs{"size": 1 << 21}, f32(1, 1<<20, 1, 1)) },
	"LpPool": func() mt.Case {
		return one("LpPool", mt.Attrs{"kernel_shape": []int{1 << 19}, "p": 3}, f32(1, 1, 1<<20))
	},
	"NonMaxSuppression": func() mt.Case { return suppression(1 << 20) },
	"RoiAlign": func() mt.Case {
		return one("RoiAlign", mt.Attrs{"mode": "max", "sampling_ratio": 1024, "output_width": 4096}, f32(1, 4, 9, 9), mt.Of([]float32{0, 0, 8, 8}, 1, 4), mt.Ints(0))
	},
	"Tokenizer/quadratic": func() mt.Case {
		return one("com.microsoft.Tokenizer", tokens("tokenexp", "a|a*b"), texts(1, strings.Repeat("a", 1<<20)))
	},
	"RegexFullMatch/long": func() mt.Case {
		return one("RegexFullMatch", mt.Attrs{"pattern": "(?:a*){900}b"}, texts(1, strings.Repeat("a", 1<<23)))
	},
}

func tokens(key string, value any) mt.Attrs {
	return mt.Attrs{key: value, "mark": 0, "mincharnum": 1, "pad_value": ""}
}

func suppression(boxes int) mt.Case {
	return one("NonMaxSuppression", nil, f32(1, boxes, 4), f32(1, 1, boxes), mt.Ints(int64(boxes)), floats(1))
}

func TestCancellationEndsRunsThatNeverWould(t *testing.T) {
	for name, build := range interminable {
		c := build()
		for threads := 1; threads <= 2; threads++ {
			s := open(t, c.Model(), session.WithThreads(threads))
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
			if _, err := s.Run(ctx, c.Values()); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s on %d threads: got %v", name, threads, err)
			}
			cancel()
		}
	}
}

// Cancelling leaves a kernel wherever it is, also halfway through a plan or weights that it derives.
func TestRunnerGivesTheSameBitsAfterCancellations(t *testing.T) {
	for name, c := range map[string]mt.Case{
		"MatMul":   one("MatMul", nil, f32(500, 500), f32(500, 500)),
		"Winograd": one("Conv", nil, f32(1, 256, 24, 24), weight{f32(256, 256, 3, 3)}),
		"DFT":      one("DFT", nil, f32(1, 2*20011, 1)),
		"LSTM":     one("LSTM", mt.Attrs{"hidden_size": 64}, f32(500, 4, 64), weight{f32(1, 256, 64)}, weight{f32(1, 256, 64)}),
		"Unique":   one("Unique", nil, f32(20000)),
		"Softmax":  one("Softmax", nil, f32(1<<19)),
	} {
		for threads := 1; threads <= 2; threads++ {
			want := mt.Must(open(t, c.Model(), session.WithThreads(threads)).Run(t.Context(), c.Values()))["y"]
			r := boundRunner(t, c, threads)
			for delay, err := 50*time.Microsecond, context.Canceled; err != nil; delay += delay / 2 {
				_, err = cancelAfter(r, delay)
				if err != nil && !errors.Is(err, context.Canceled) {
					t.Fatalf("%s: %v", name, err)
				}
			}
			if !bytes.Equal(bitsOf(mt.Must(r.Output("y"))), bitsOf(want)) {
				t.Errorf("%s on %d threads differs", name, threads)
			}
		}
	}
}

func bitsOf(v tensor.Value) []byte { return mt.Must(v.(*tensor.Tensor).Bytes()) }

func boundRunner(t testing.TB, c mt.Case, threads int) *session.Runner {
	t.Helper()
	r := mt.Must(open(t, c.Model(), session.WithThreads(threads)).NewRunner())
	for name, value := range c.Inputs {
		succeed(t, r.Bind(name, value))
	}
	return r
}

// cancelAfter returns how long a run went on once it had been cancelled.
func cancelAfter(r *session.Runner, delay time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	when := make(chan time.Time, 1)
	timer := time.AfterFunc(delay, func() {
		cancel()
		when <- time.Now()
	})
	err := r.Run(ctx)
	if end := time.Now(); !timer.Stop() {
		return end.Sub(<-when), err
	}
	return 0, err
}

func encoded(encode func(*bytes.Buffer, image.Image) error) mt.Case {
	var file bytes.Buffer
	picture := image.NewGray(image.Rect(0, 0, 4096, 4096))
	copy(picture.Pix, mt.Must(noise[uint8](4, len(picture.Pix)).Bytes()))
	if err := encode(&file, picture); err != nil {
		panic(err)
	}
	return one("ImageDecoder", nil, mt.Of(file.Bytes()))
}

// throughSequence gives a node the sequence s, which has one large element.
func throughSequence(n *graph.Node) mt.Case {
	return mt.Case{Inputs: mt.Tensors{"x": f32(large), "first": scalar(0)}, Nodes: nodes{mt.Node("SequenceConstruct", "x", "s", nil), n}}
}

const large = 1 << 24

// heavy has cases with tensors of about 16 million elements, often in the shape that is hardest to share out.
var heavy = map[string]func() mt.Case{
	"MatMul":         func() mt.Case { return one("MatMul", nil, f32(4096, 4096), f32(4096, 4096)) },
	"MatMul/weights": func() mt.Case { return one("MatMul", nil, f32(4096, 4096), weight{f32(4096, 4096)}) },
	"MatMul/deep":    func() mt.Case { return one("MatMul", nil, f32(64, 1<<18), f32(1<<18, 64)) },
	"MatMul/float64": func() mt.Case { return one("MatMul", nil, f64(16, 4096), f64(4096, 4096)) },
	"MatMulInteger": func() mt.Case {
		return one("MatMulInteger", nil, noise[uint8](255, 4096, 4096), noise[uint8](255, 4096, 4096))
	},
	"Einsum": func() mt.Case {
		return one("Einsum", mt.Attrs{"equation": "ij,kj->ki"}, f32(4096, 4096), f32(4096, 4096))
	},
	"Attention":     func() mt.Case { x := f32(1, 1, 1<<16, 128); return one("Attention", nil, x, x, x) },
	"Conv/Winograd": func() mt.Case { return one("Conv", nil, f32(1, 1024, 58, 58), weight{f32(1024, 1024, 3, 3)}) },
	"Conv/direct":   func() mt.Case { return one("Conv", nil, f32(1, 1024, 16, 1024), f32(1024, 1024, 4, 4)) },
	"Conv/line":     func() mt.Case { return one("Conv", nil, f32(1, 1024, 1<<14), weight{f32(1024, 1024, 11)}) },
	"Conv/depthwise": func() mt.Case {
		return one("Conv", mt.Attrs{"group": 64}, f32(1, 64, 1<<18), weight{f32(64, 1, 1024)})
	},
	"ConvTranspose": func() mt.Case {
		return one("ConvTranspose", mt.Attrs{"strides": []int{2, 2}}, f32(1, 1024, 64, 64), f32(1024, 1024, 4, 4))
	},
	"ConvInteger": func() mt.Case {
		return one("ConvInteger", nil, noise[uint8](255, 1, 1024, 128, 128), weight{noise[uint8](255, 1024, 1024, 3, 3)})
	},
	"MaxPool": func() mt.Case {
		return one("MaxPool", mt.Attrs{"kernel_shape": []int{512, 512}}, f32(1, 1, 4096, 4096))
	},
	"AveragePool":       func() mt.Case { return one("AveragePool", mt.Attrs{"kernel_shape": []int{4096}}, f32(1, 16, 1<<20)) },
	"GlobalAveragePool": func() mt.Case { return one("GlobalAveragePool", nil, f32(1, 1, 4096, 4096)) },
	"InstanceNormalization": func() mt.Case {
		return one("InstanceNormalization", nil, f32(1, 1, large), f32(1), f32(1))
	},
	"LSTM": func() mt.Case {
		return one("LSTM", mt.Attrs{"hidden_size": 2048}, f32(64, 128, 2048), weight{f32(1, 8192, 2048)}, weight{f32(1, 8192, 2048)})
	},
	"GRU/float64": func() mt.Case {
		return one("GRU", mt.Attrs{"hidden_size": 1024}, f64(64, 128, 1024), f64(1, 3072, 1024), f64(1, 3072, 1024))
	},
	"Pow":                func() mt.Case { return one("Pow", nil, f64(large), f64(large)) },
	"Cast/string":        func() mt.Case { return one("Cast", mt.Attrs{"to": int(tensor.String)}, f32(large/8)) },
	"Transpose":          func() mt.Case { return one("Transpose", nil, f32(4096, 4096)) },
	"Expand":             func() mt.Case { return one("Expand", nil, f32(1), mt.Ints(large)) },
	"Softmax":            func() mt.Case { return one("Softmax", nil, f32(large)) },
	"Softmax/float64":    func() mt.Case { return one("Softmax", nil, f64(large)) },
	"LayerNormalization": func() mt.Case { return one("LayerNormalization", nil, f32(large), f32(1)) },
	"Softmax/columns":    func() mt.Case { return one("Softmax", mt.Attrs{"axis": 0}, f32(large/4, 4)) },
	"Softmax/across":     func() mt.Case { return one("Softmax", mt.Attrs{"axis": 0}, f64(large/256, 256)) },
	"LogSoftmax":         func() mt.Case { return one("LogSoftmax", nil, f32(large)) },
	"Hardmax":            func() mt.Case { return one("Hardmax", nil, f32(large)) },
	"RMSNormalization":   func() mt.Case { return one("RMSNormalization", nil, f64(large), f64(large)) },
	"SkipLayerNormalization": func() mt.Case {
		x := f32(1, 1, large)
		return one("com.microsoft.SkipLayerNormalization", nil, x, x, f32(large))
	},
	"GroupNormalization": func() mt.Case {
		return one("GroupNormalization", mt.Attrs{"num_groups": 1}, f32(1, 2, large/2), f32(2), f32(2))
	},
	"InstanceNormalization/samples": func() mt.Case { return one("InstanceNormalization", nil, f32(large/16, 1, 2), f32(1), f32(1)) },
	"LpNormalization":               func() mt.Case { return one("LpNormalization", nil, f64(large)) },
	"MeanVarianceNormalization":     func() mt.Case { return one("MeanVarianceNormalization", nil, f64(1, 1, 4096, 4096)) },
	"LRN/line":                      func() mt.Case { return one("LRN", mt.Attrs{"size": 3}, f32(1, large, 1, 1)) },
	"ReduceMax":                     func() mt.Case { return one("ReduceMax", nil, f64(large)) },
	"ReduceProd/int64":              func() mt.Case { return one("ReduceProd", nil, noise[int64](9, large)) },
	"ReduceLogSumExp/float64":       func() mt.Case { return one("ReduceLogSumExp", nil, f64(large)) },
	"Attention/decode":              func() mt.Case { x := f32(1, 1, 1<<19, 128); return one("Attention", nil, f32(1, 1, 1, 128), x, x) },
	"Trilu":                         func() mt.Case { return one("Trilu", nil, f32(1, large)) },
	"Gather/row":                    func() mt.Case { return one("Gather", nil, f32(1, large), mt.Ints(0)) },
	"Compress":                      func() mt.Case { return one("Compress", nil, f32(large), repeated(mt.Of([]bool{true}), large)) },
	"Unique/rows":                   func() mt.Case { return one("Unique", mt.Attrs{"axis": 0}, repeated(f32(large/2), 2, large/2)) },
	"Multinomial/classes":           func() mt.Case { return one("Multinomial", nil, f64(1, large)) },
	"SequenceAt":                    func() mt.Case { return throughSequence(mt.Node("SequenceAt", "s,first", "y", nil)) },
	"ConcatFromSequence":            func() mt.Case { return throughSequence(mt.Node("ConcatFromSequence", "s", "y", mt.Attrs{"axis": 0})) },
	"ReduceLogSumExp":               func() mt.Case { return one("ReduceLogSumExp", nil, f32(large)) },
	"ReduceSum/view":                func() mt.Case { return one("ReduceSum", nil, repeated(f32(4096), 4096, 4096)) },
	"ArgMax":                        func() mt.Case { return one("ArgMax", nil, f64(large)) },
	"CumSum":                        func() mt.Case { return one("CumSum", nil, f32(large), scalar(0)) },
	"TopK":                          func() mt.Case { return lone("TopK", "y,i", nil, f32(large), mt.Ints(large/16)) },
	"TopK/float64":                  func() mt.Case { return lone("TopK", "y,i", nil, f64(large), mt.Ints(large/16)) },
	"Unique":                        func() mt.Case { return one("Unique", nil, f32(large/4)) },
	"NonZero":                       func() mt.Case { return one("NonZero", nil, f32(4096, 2048)) },
	"Gather":                        func() mt.Case { return one("Gather", nil, f32(large), noise[int64](large, large)) },
	"ScatterElements": func() mt.Case {
		return one("ScatterElements", mt.Attrs{"reduction": "add"}, f32(large), noise[int64](large, large), f32(large))
	},
	"ScatterND/row": func() mt.Case {
		return one("ScatterND", mt.Attrs{"reduction": "mul"}, f32(1, large), mt.Of([]int64{0}, 1, 1), f32(1, large))
	},
	"OneHot":       func() mt.Case { return one("OneHot", nil, noise[int64](2, large/2), scalar(2), floats(0, 1)) },
	"EyeLike":      func() mt.Case { return one("EyeLike", nil, f32(4096, 4096)) },
	"Range":        func() mt.Case { return one("Range", nil, scalar(0), scalar(large), scalar(1)) },
	"RandomNormal": func() mt.Case { return one("RandomNormal", mt.Attrs{"shape": []int{large}}) },
	"Multinomial":  func() mt.Case { return one("Multinomial", mt.Attrs{"sample_size": large}, f32(1, 4096)) },
	"HannWindow":   func() mt.Case { return one("HannWindow", nil, scalar(large)) },
	"DFT":          func() mt.Case { return one("DFT", nil, f32(1, 1<<21, 2)) },
	"DFT/prime":    func() mt.Case { return one("DFT", nil, f32(1, 500009, 2)) },
	"Det":          func() mt.Case { return one("Det", nil, f32(2048, 2048)) },
	"Resize": func() mt.Case {
		return one("Resize", mt.Attrs{"mode": "cubic", "antialias": 1}, f32(1, 1, 4096, 4096), nil, floats(1, 1, 0.01, 0.01))
	},
	"Resize/line": func() mt.Case { return one("Resize", mt.Attrs{"mode": "linear"}, f32(1<<20), nil, floats(4)) },
	"GridSample":  func() mt.Case { return one("GridSample", nil, f32(1, 4, 64, 64), f32(1, 2048, 2048, 2)) },
	"AffineGrid":  func() mt.Case { return one("AffineGrid", nil, f32(1, 2, 3), mt.Ints(1, 1, 4096, 2048)) },
	"Col2Im":      func() mt.Case { return one("Col2Im", nil, f32(1, 64, 512*512), mt.Ints(519, 519), mt.Ints(8, 8)) },
	"DeformConv": func() mt.Case {
		return one("DeformConv", nil, f32(1, 1024, 66, 66), weight{f32(1024, 1024, 3, 3)}, f32(1, 18, 64, 64))
	},
	"SplitToSequence":  func() mt.Case { return one("SplitToSequence", nil, f32(1<<18, 4)) },
	"ImageDecoder/PNG": func() mt.Case { return encoded(func(b *bytes.Buffer, m image.Image) error { return png.Encode(b, m) }) },
	"ImageDecoder/JPEG": func() mt.Case {
		return encoded(func(b *bytes.Buffer, m image.Image) error { return jpeg.Encode(b, m, nil) })
	},
	"StringSplit": func() mt.Case { return lone("StringSplit", "y,n", nil, texts(1<<16, strings.Repeat("word ", 16))) },
	"StringNormalizer": func() mt.Case {
		return one("StringNormalizer", mt.Attrs{"case_change_action": "UPPER"}, texts(1<<20, "word"))
	},
	"Tokenizer": func() mt.Case {
		return one("com.microsoft.Tokenizer", tokens("separators", []string{`\s`}), texts(1, strings.Repeat("word ", 1<<19)))
	},
	"TfIdfVectorizer": func() mt.Case {
		return one("TfIdfVectorizer", mt.Attrs{"mode": "TF", "min_gram_length": 2, "max_gram_length": 2, "max_skip_count": 1000,
			"ngram_counts": []int{0, 0}, "ngram_indexes": []int{0}, "pool_int64s": []int{0, 1}}, noise[int64](2, 1<<20))
	},
	"TreeEnsemble": func() mt.Case {
		const trees = 1 << 16
		each, zeros := make([]int, trees), make([]int, trees)
		for i := range each {
			each[i] = i
		}
		ones := slices.Repeat([]int{1}, trees)
		return one("ai.onnx.ml.TreeEnsemble", mt.Attrs{"n_targets": 1, "tree_roots": each, "nodes_featureids": zeros,
			"nodes_modes": noise[uint8](1, trees), "nodes_splits": f32(trees), "nodes_trueleafs": ones, "nodes_falseleafs": ones,
			"nodes_truenodeids": each, "nodes_falsenodeids": zeros, "leaf_targetids": zeros, "leaf_weights": f32(trees)}, f32(1<<16, 1))
	},
}

// BenchmarkCancellation reports the longest that a run went on after it was cancelled. First-ms is for
// a new Runner, whose runs allocate, up to the first that ends or lasts a second. Warm-ms is for times
// spread over such a run after that. Use -benchtime 1x.
func BenchmarkCancellation(b *testing.B) {
	cases := maps.Clone(heavy)
	maps.Copy(cases, interminable)
	for threads := 1; threads <= 2; threads++ {
		for _, name := range slices.Sorted(maps.Keys(cases)) {
			b.Run(fmt.Sprintf("threads=%d/%s", threads, name), func(b *testing.B) {
				r := boundRunner(b, cases[name](), threads)
				var first, warm time.Duration
				try := func(worst *time.Duration, delay time.Duration) (took time.Duration, ended bool) {
					start := time.Now()
					late, err := cancelAfter(r, delay)
					if err != nil && !errors.Is(err, context.Canceled) {
						b.Fatal(err)
					}
					*worst = max(*worst, late)
					return time.Since(start), err == nil
				}
				for b.Loop() {
					var length time.Duration
					var ended bool
					for _, delay := range []time.Duration{2, 7, 25, 120, 1000} {
						length, ended = try(&first, delay*time.Millisecond)
						if ended {
							break
						}
					}
					parts := time.Duration(3)
					if ended {
						length, _ = try(&warm, time.Second)
						parts = min(max(2*time.Second/(length+1), parts), 12)
					}
					for part := time.Duration(1); part < parts; part++ {
						try(&warm, length*part/parts)
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(first.Seconds()*1000, "first-ms")
				b.ReportMetric(warm.Seconds()*1000, "warm-ms")
			})
		}
	}
}
