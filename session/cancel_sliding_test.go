package session_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

func u8(shape ...int) *tensor.Tensor { return noise[uint8](255, shape...) }

func narrowProduct(rows, depth, columns, accuracy int) mt.Case {
	attrs := mt.Attrs{"K": depth, "N": columns, "bits": 4, "block_size": 32, "accuracy_level": accuracy}
	return one("com.microsoft.MatMulNBits", attrs, f32(rows, depth), u8(columns, depth/32, 16), f32(columns*depth/32))
}

// Each case is large enough for its memory to be allocated aside, and its tables or weights to be left half made.
func TestCancelledPlansAreFinishedByLaterRuns(t *testing.T) {
	for name, c := range map[string]mt.Case{
		"Conv":          one("Conv", nil, f32(1, 512, 8, 8), f32(512, 512, 2, 2)),
		"ConvInteger":   one("ConvInteger", nil, u8(1, 128, 18, 18), weight{noise[uint8](9, 256, 128, 3, 3)}),
		"MatMulInteger": one("MatMulInteger", nil, u8(4, 1<<14), u8(1<<14, 16)),
		"MatMulNBits":   narrowProduct(2, 2048, 2048, 0),
		"Resize":        one("Resize", mt.Attrs{"mode": "linear"}, f32(1<<17), nil, floats(4)),
		"AveragePool":   one("AveragePool", mt.Attrs{"kernel_shape": []int{3}}, f32(1, 16, 1<<16)),
	} {
		want := mt.Must(open(t, c.Model(), session.WithThreads(2)).Run(context.Background(), c.Values()))["y"]
		r := boundRunner(t, c, 2)
		for delay, err := 20*time.Microsecond, context.Canceled; err != nil; delay += delay / 4 {
			_, err = cancelAfter(r, delay)
			if err != nil && !errors.Is(err, context.Canceled) {
				t.Fatalf("%s: %v", name, err)
			}
		}
		if !bytes.Equal(bitsOf(mt.Must(r.Output("y"))), bitsOf(want)) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestResizeMakesVeryLongPixels(t *testing.T) {
	const depth = 1<<17 + 3
	x := noise[uint8](64, 2, depth)
	rows, floating := mt.Must(x.Bytes()), make([]float32, 2*depth)
	means := make([]float32, depth)
	for i, value := range rows {
		floating[i] = float32(value)
		means[i%depth] += float32(value) / 2
	}
	one("Resize", nil, x, nil, floats(0.5, 1)).Expect(t, mt.Of(rows[:depth], 1, depth))
	one("Resize", mt.Attrs{"mode": "linear"}, mt.Of(floating, 2, depth), nil, floats(0.5, 1)).Expect(t, mt.Of(means, 1, depth))
}

func TestResizeFillsRunsOutsideACrop(t *testing.T) {
	attrs := mt.Attrs{"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": float32(9), "axes": []int{1}}
	one("Resize", attrs, mt.Of([]float32{1, 2, 3, 4, 5, 6, 7, 8}, 2, 2, 2), floats(-2, 4), nil, mt.Ints(7)).Expect(t,
		mt.Of([]float32{9, 9, 9, 9, 1, 2, 3, 4, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 5, 6, 7, 8, 9, 9, 9, 9, 9, 9}, 2, 7, 2))
}

// The windows and quantised products that plan long tables, pack during a run, or have one very long row.
func init() {
	maps.Copy(heavy, map[string]func() mt.Case{
		"Conv/pointwise": func() mt.Case { return one("Conv", nil, f32(1, 4096, 16, 16), f32(4096, 4096, 1, 1)) },
		"Conv/wide": func() mt.Case {
			return one("Conv", mt.Attrs{"pads": []int{1, 1, 1, 1}}, f32(1, 1, 2, large/4), weight{f32(2, 1, 3, 3)})
		},
		"ConvTranspose/gaps": func() mt.Case {
			return one("ConvTranspose", mt.Attrs{"strides": []int{64, 64}}, f32(1, 1, 64, 64), f32(1, 1, 1, 1))
		},
		"ConvInteger/narrow": func() mt.Case {
			return one("ConvInteger", mt.Attrs{"pads": []int{1, 0, 1, 0}}, u8(1, 1, large/2, 1), u8(1, 1, 3, 1))
		},
		"MatMulInteger/deep": func() mt.Case { return one("MatMulInteger", nil, u8(16, 1<<20), u8(1<<20, 16)) },
		"MatMulInteger/rows": func() mt.Case { return one("MatMulInteger", nil, u8(1<<20, 16), weight{u8(16, 16)}, u8(1<<20)) },
		"QLinearMatMul": func() mt.Case {
			return one("QLinearMatMul", nil, u8(4096, 4096), floats(1), u8(1), u8(4096, 4096), floats(1), u8(1), floats(1), u8(1))
		},
		"MatMulNBits":      func() mt.Case { return narrowProduct(64, 8192, 8192, 0) },
		"MatMulNBits/tall": func() mt.Case { return narrowProduct(1<<19, 32, 16, 4) },
		"GatherBlockQuantized": func() mt.Case {
			return one("com.microsoft.GatherBlockQuantized", mt.Attrs{"block_size": 32}, u8(64, 2048), noise[int64](64, 4096), f32(64, 128))
		},
		"MaxPool/bytes": func() mt.Case { return one("MaxPool", mt.Attrs{"kernel_shape": []int{64}}, u8(1, 1, large)) },
		"AveragePool/thin": func() mt.Case {
			return one("AveragePool", mt.Attrs{"kernel_shape": []int{3, 3}}, f32(1, 1, 4096, 4096))
		},
		"GlobalMaxPool":  func() mt.Case { return one("GlobalMaxPool", nil, f32(1<<16, 1, 16, 16)) },
		"Resize/nearest": func() mt.Case { return one("Resize", nil, f32(1<<20), nil, floats(4)) },
		"Resize/deep":    func() mt.Case { return one("Resize", mt.Attrs{"mode": "cubic"}, f32(4, large/2), nil, floats(0.5, 1)) },
	})
}
