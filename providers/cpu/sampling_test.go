package cpu_test

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// A sampled is one node with all its inputs fed, and either its output or a part of its error.
type sampled struct {
	op    string // perhaps followed by an opset, as in "Resize 10"
	attrs mt.Attrs
	in    []*tensor.Tensor
	want  any
}

func checkSampled(t *testing.T, cases []sampled) {
	for _, s := range cases {
		t.Run(s.op, func(t *testing.T) {
			c, names := mt.Case{Inputs: mt.Tensors{}}, make([]string, len(s.in))
			op, _, _ := strings.Cut(s.op, " ")
			_, _ = fmt.Sscanf(s.op, op+" %d", &c.Opset) // without one, the newest
			for i, in := range s.in {
				if in != nil {
					names[i] = fmt.Sprint("x", i)
					c.Inputs[names[i]] = in
				}
			}
			c.Nodes = []*graph.Node{mt.Node(op, strings.Join(names, ","), "y", s.attrs)}
			if text, refused := s.want.(string); refused {
				c.Refused(t, text)
				return
			}
			c.Expect(t, s.want.(*tensor.Tensor))
			if r := c.Runner(t); op != "ImageDecoder" && allocs.Count(func() { _ = r.Run(t.Context()) }) > 0 {
				t.Error("a run allocates")
			}
		})
	}
}

func fed(tensors ...*tensor.Tensor) []*tensor.Tensor { return tensors }

// shaped reads the shape from text, to keep a case on one line.
func shaped(shape string, values ...float32) *tensor.Tensor {
	sizes := []int{}
	for _, digit := range shape {
		sizes = append(sizes, int(digit-'0'))
	}
	return mt.Must(tensor.Of(values, sizes...))
}

func TestResize(t *testing.T) {
	ramp, twice, inf := shaped("4", 0, 4, 8, 12), shaped("1", 2), float32(math.Inf(1))
	linear, corners := mt.Attrs{"mode": "linear"}, mt.Attrs{"mode": "linear", "coordinate_transformation_mode": "align_corners"}
	crop := mt.Attrs{"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
	checkSampled(t, []sampled{
		{"Resize", linear, fed(ramp, nil, twice), shaped("8", 0, 1, 3, 5, 7, 9, 11, 12)},
		{"Resize", linear, fed(mt.Of([]uint8{0, 255}), nil, twice), mt.Of([]uint8{0, 64, 191, 255})},
		{"Resize", corners, fed(shaped("2", 1, inf), nil, nil, mt.Ints(3)), shaped("3", 1, inf, inf)},
		{"Resize", crop, fed(ramp, shaped("2", 0.5, 1.5), nil, mt.Ints(3)), shaped("3", 6, 12, 7)},
		{"Resize", mt.Attrs{"mode": "linear", "antialias": 1}, fed(ramp, nil, nil, mt.Ints(2)), shaped("2", 2.5, 9.5)},
		{"Resize", mt.Attrs{"keep_aspect_ratio_policy": "not_larger"}, fed(shaped("12", 1, 2), nil, nil, mt.Ints(2, 9)), shaped("24", 1, 1, 2, 2, 1, 1, 2, 2)},
		{"Resize", nil, fed(mt.Of([]string{"a", "b"}), nil, twice), mt.Of([]string{"a", "a", "b", "b"})},
		{"Resize", linear, fed(ramp, nil, shaped("1", 1)), ramp},
		{"Resize", mt.Attrs{"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": "ceil"},
			fed(shaped("3", 0, 1, 2), nil, shaped("1", 1.5)), shaped("4", 0, 1, 2, 2)},
		{"Resize 10", nil, fed(ramp, shaped("1", 0.6)), shaped("2", 0, 8)},
		{"Upsample 1", mt.Attrs{"mode": "bilinear", "height_scale": 1.0, "width_scale": 2.0}, fed(shaped("1112", 0, 2)), shaped("1114", 0, 1, 2, 2)},
		{"Resize", nil, fed(ramp, nil, twice, mt.Ints(2)), "exactly one"},
		{"Resize", nil, fed(ramp, nil, shaped("1", -1)), "positive"},
		{"Resize", nil, fed(ramp, nil, nil, mt.Ints(math.MaxInt64)), "at most"},
		{"Resize", nil, fed(shaped("0"), nil, nil, mt.Ints(2)), "empty axis"},
		{"Resize", crop, fed(ramp, shaped("2", 0, inf), twice), "finite"},
		{"Resize", linear, fed(mt.Of([]string{"a", "b"}), nil, twice), "cannot be interpolated"},
	})
}

func TestSampling(t *testing.T) {
	line, square, nan := shaped("112", 2, 4), shaped("1122", 1, 2, 3, 4), float32(math.NaN())
	grid, whole := shaped("141", 0, 1, 4e9, nan), shaped("14", 0, 0, 2, 2)
	boxes, scores := shaped("134", 0, 0, 2, 2, 2, 2, 0, 0.1, 5, 5, 6, 6), shaped("113", -1, 3, -2)
	checkSampled(t, []sampled{
		{"GridSample", nil, fed(line, grid), shaped("114", 3, 2, 0, nan)},
		{"GridSample", mt.Attrs{"padding_mode": "border"}, fed(line, grid), shaped("114", 3, 4, 4, nan)},
		{"GridSample", mt.Attrs{"padding_mode": "reflection"}, fed(line, grid), shaped("114", 3, 4, 3, nan)},
		{"GridSample", mt.Attrs{"mode": "nearest"}, fed(mt.Of([]string{"a", "b"}, 1, 1, 2), shaped("121", 0.5, 9)), mt.Of([]string{"b", ""}, 1, 1, 2)},
		{"GridSample", nil, fed(square, grid), "the grid must"},
		{"AffineGrid", nil, fed(shaped("123", 2, 0, 0, 0, 1, 3), mt.Ints(1, 1, 1, 2)), shaped("1122", -1, 3, 1, 3)},
		{"AffineGrid", nil, fed(line, mt.Ints(1, 1, 1, 2)), "theta"},
		{"RoiAlign", nil, fed(square, whole, mt.Ints(0)), shaped("1111", 2.5)},
		{"RoiAlign", mt.Attrs{"mode": "max"}, fed(square, shaped("14", 0, 0, 1<<20, 1<<20), mt.Ints(0)), shaped("1111", 4)},
		{"RoiAlign", nil, fed(square, whole, mt.Ints(1)), "the batch has 1"},
		{"RoiAlign", nil, fed(square, shaped("14", 0, 0, nan, 1), mt.Ints(0)), "out of range"},
		{"MaxRoiPool", mt.Attrs{"pooled_shape": []int{1, 2}}, fed(square, shaped("15", 0, 0, 0, 3, 0)), shaped("1112", 2, 0)},
		{"NonMaxSuppression", nil, fed(boxes, scores, mt.Ints(math.MaxInt64), shaped("", 0.5)), mt.Of([]int64{0, 0, 1, 0, 0, 2}, 2, 3)},
		{"NonMaxSuppression", nil, fed(boxes, line), "are not"},
		{"Col2Im", nil, fed(mt.Of([]int8{1, 2, 3, 4}, 1, 2, 2), mt.Ints(3), mt.Ints(2)), mt.Of([]int8{1, 5, 4}, 1, 1, 3)},
		{"Col2Im", nil, fed(line, mt.Ints(9), mt.Ints(1)), "does not hold"},
		{"DeformConv", nil, fed(line, shaped("112", 1, 10), shaped("121", 0.5, 0.5), shaped("1", 100)), shaped("111", 123)},
		{"DeformConv", nil, fed(mt.Of([]float64{2, 4}, 1, 1, 2), mt.Of([]float64{1, 10}, 1, 1, 2), mt.Of([]float64{0.5, 0.5}, 1, 2, 1)), mt.Of([]float64{23}, 1, 1, 1)},
		{"DeformConv", nil, fed(line, line, line), "the offset has shape"},
	})
}

func TestImageDecoder(t *testing.T) {
	var file bytes.Buffer
	if err := png.Encode(&file, &image.NRGBA{Pix: []byte{10, 20, 30, 40}, Stride: 4, Rect: image.Rect(0, 0, 1, 1)}); err != nil {
		t.Fatal(err)
	}
	stream := func(text string) []*tensor.Tensor { return fed(mt.Of([]byte(text))) }
	grey := mt.Attrs{"pixel_format": "Grayscale"}
	checkSampled(t, []sampled{
		{"ImageDecoder", mt.Attrs{"pixel_format": "BGR"}, stream(file.String()), mt.Of([]byte{30, 20, 10}, 1, 1, 3)},
		{"ImageDecoder", grey, stream("P2 # note\n2 1 3\n1 3"), mt.Of([]byte{85, 255}, 1, 2, 1)},
		{"ImageDecoder", grey, stream("P4 2 2\n\x80\x40"), mt.Of([]byte{0, 255, 255, 0}, 2, 2, 1)},
		{"ImageDecoder", nil, stream(file.String()[:40]), "decoding PNG"},
		{"ImageDecoder", nil, stream("P6 99999 99999 255\n"), "it declares"},
		{"ImageDecoder", nil, stream("\xff\x4f\xff\x51"), "JPEG 2000"},
	})
}

func TestSpectra(t *testing.T) {
	signal, spectrum, number := shaped("141", 1, 2, 3, 4), shaped("132", 10, 0, -2, 2, -2, 0), func(n int64) *tensor.Tensor { return mt.Of([]int64{n}) }
	checkSampled(t, []sampled{
		{"DFT", mt.Attrs{"onesided": 1}, fed(signal), spectrum},
		{"DFT 17", nil, fed(signal, number(2)), shaped("122", 3, 0, -1, 0)},
		{"DFT", mt.Attrs{"onesided": 1, "inverse": 1}, fed(spectrum), signal},
		{"DFT", nil, fed(signal, nil, number(-1)), "the axis must"},
		{"DFT", nil, fed(signal, number(0)), "dft_length"},
		{"STFT", nil, fed(signal, number(2), shaped("2", 1, 2)), shaped("1222", 5, 0, -3, 0, 11, 0, -5, 0)},
		{"STFT", nil, fed(signal, number(0)), "frame_step"},
		{"STFT", nil, fed(signal, number(1), nil, number(5)), "longer than the signal"},
		{"HannWindow", nil, fed(number(4)), shaped("4", 0, 0.5, 1, 0.5)},
		{"BlackmanWindow", mt.Attrs{"periodic": 0}, fed(number(5)), shaped("5", 0, 0.34, 1, 0.34, 0)},
		{"HammingWindow", nil, fed(number(-1)), "size"},
		{"MelWeightMatrix", nil, fed(number(2), number(8), number(100), shaped("", 0), shaped("", 900)), "beyond the spectrum"},
		{"Det", nil, fed(shaped("222", 0, 2, 3, 4, 0, 1, 0, 5)), shaped("2", -6, 0)},
		{"Det", nil, fed(signal), "square"},
	})
}

func TestEinsum(t *testing.T) {
	m, v, is := shaped("22", 1, 2, 3, 4), shaped("2", 1, 10), func(equation string) mt.Attrs { return mt.Attrs{"equation": equation} }
	checkSampled(t, []sampled{
		{"Einsum", is("ii"), fed(m), shaped("", 5)},
		{"Einsum", is("kj,ji"), fed(m, m), shaped("22", 7, 15, 10, 22)},
		{"Einsum", is("i,j,ij->"), fed(v, v, m), shaped("", 451)},
		{"Einsum", is("...j,j->..."), fed(m, v), shaped("2", 21, 43)},
		{"Einsum", is("...j->j"), fed(m), shaped("2", 4, 6)},
		{"Einsum", is("ij,jk"), fed(m), "2 terms for 1"},
		{"Einsum", is("ij->k"), fed(m), "in an input"},
		{"Einsum", is("...ijk"), fed(m), "does not fit"},
		{"Einsum", is("ii"), fed(shaped("12", 1, 2)), "has sizes"},
		{"Einsum", is("ijk,jk"), fed(shaped("112", 1, 2), shaped("13", 1, 2, 3)), "do not broadcast"},
	})
}

func TestWindowsOfOtherTypes(t *testing.T) {
	for _, want := range []*tensor.Tensor{mt.Of([]float64{0, 1}, 2), mt.Of([]int32{0, 1}, 2)} {
		n := mt.Node("HannWindow", "size", "y", mt.Attrs{"output_datatype": int(want.DType())})
		mt.Case{Inputs: mt.Tensors{"size": mt.Of([]int64{2})}, Nodes: []*graph.Node{n}}.Expect(t, want)
	}
}
