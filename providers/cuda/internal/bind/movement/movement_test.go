package movement_test

import (
	"math/rand/v2"
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda/internal/testing/cudatest"
)

var single = cudatest.Single

func TestOperatorsGiveTheCPUsAnswers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	x, table := mt.Must(mt.Random(rng, 2, 5, 6, 8).Permute(0, 3, 1, 2)), mt.Random(rng, 9, 300)
	picks := mt.Of([]int64{4, -1, 0, 2, -5, 3}, 2, 3)
	one := single("Gather", mt.Attrs{"axis": 1}, x, mt.Of([]int64{-2}))
	one.Weights = mt.Tensors{"b": one.Inputs["b"]}
	delete(one.Inputs, "b")
	cases := map[string]mt.Case{
		"Expand":              single("Expand", nil, mt.Random(rng, 7, 1, 5, 1), mt.Ints(3, 7, 4, 5, 8)),
		"Concat":              single("Concat", mt.Attrs{"axis": 1}, x, mt.Random(rng, 2, 0, 5, 6), mt.Random(rng, 2, 3, 5, 6)),
		"Tile":                single("Tile", nil, x, mt.Ints(2, 1, 3, 2)),
		"Pad with zeros":      single("Pad", nil, x, mt.Ints(0, 1, 2, -1, 0, 0, 1, 3)),
		"Pad with a value":    single("Pad", nil, x, mt.Ints(0, 1, 2, -1, 0, 0, 1, 3), mt.Of([]float32{7})),
		"Pad by reflection":   single("Pad", mt.Attrs{"mode": "reflect"}, x, mt.Ints(0, 0, 11, 2, 0, 0, 1, 3)),
		"DepthToSpace":        single("DepthToSpace", mt.Attrs{"blocksize": 2}, x),
		"Gather of rows":      single("Gather", nil, table, picks),
		"Gather of elements":  single("Gather", mt.Attrs{"axis": -1}, x, mt.Of([]int32{5, -6, 1})),
		"Gather of bytes":     single("Gather", nil, mt.Of([]uint8{1, 2, 3, 4, 5, 6}, 2, 3), mt.Ints(1, 1, 0)),
		"Gather of one":       one,
		"GatherElements":      single("GatherElements", mt.Attrs{"axis": 0}, mt.Random(rng, 5, 3), picks),
		"GatherElements, cut": single("GatherElements", mt.Attrs{"axis": 1}, table, picks),
		"GatherND":            single("GatherND", nil, mt.Random(rng, 5, 6, 4, 2), picks),
		"GatherND in batches": single("GatherND", mt.Attrs{"batch_dims": 1}, x, picks),
		"Range of integers":   single("Range", nil, mt.Of([]int64{1 << 60}), mt.Of([]int64{1<<60 - 900}), mt.Of([]int64{-3})),
		"Range of floats":     single("Range", nil, mt.Of([]float32{0.5}), mt.Of([]float32{90}), mt.Of([]float32{0.3})),
		"Trilu":               single("Trilu", nil, x),
		"Trilu, lower":        single("Trilu", mt.Attrs{"upper": 0}, picks, mt.Of([]int64{1})),
	}
	for _, indices := range []string{"32-bit", "64-bit"} {
		for name, c := range cases {
			t.Run(name+" "+indices, func(t *testing.T) { cudatest.Compare(t, c) })
		}
		cudatest.Use64BitIndices(t)
	}
}

func TestAnIndexOutOfRangeIsAnError(t *testing.T) {
	table := mt.Of(make([]float32, 12), 3, 4)
	cudatest.Refused(t, single("Gather", nil, table, mt.Ints(0, 3)), "index 3 is out of range for an axis of size 3")
	cudatest.Refused(t, single("GatherElements", nil, table, mt.Of([]int32{-4}, 1, 1)), "index -4 is out of range")
	cudatest.Refused(t, single("GatherND", nil, table, mt.Ints(0, 1<<40)), "index 1099511627776 is out of range")
	cudatest.Refused(t, single("Gather", nil, mt.Of([]float32{}, 0, 4), mt.Ints(0)), "index 0 is out of range")
}

// Many updates land on one place, where the CPU applies them in order.
func TestScattersGiveTheCPUsAnswers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	indices, bytes := cudatest.Integers[int64], cudatest.Integers[uint8]
	x, cache := mt.Must(mt.Random(rng, 5, 4, 3).Permute(1, 0, 2)), mt.Random(rng, 2, 3, 6, 4)
	cases := map[string]mt.Case{
		"bytes":       single("ScatterND", nil, bytes(rng, 0, 255, 9), indices(rng, -9, 8, 5, 1), bytes(rng, 0, 255, 5)),
		"no updates":  single("ScatterND", nil, x, indices(rng, 0, 0, 0, 2), mt.Random(rng, 0, 3)),
		"whole":       single("ScatterND", nil, x, indices(rng, 0, 0, 2, 0), mt.Random(rng, 2, 4, 5, 3)),
		"cache":       single("TensorScatter", nil, cache, mt.Random(rng, 2, 3, 2, 4), mt.Ints(4, 1)),
		"cache start": single("TensorScatter", nil, cache, mt.Random(rng, 2, 3, 2, 4)),
		"ring":        single("TensorScatter", mt.Attrs{"mode": "circular"}, cache, mt.Random(rng, 2, 3, 3, 4), mt.Ints(5, 1<<40)),
	}
	for _, reduction := range []string{"none", "add", "mul", "max", "min"} {
		attrs := mt.Attrs{"reduction": reduction}
		cases["slices "+reduction] = single("ScatterND", attrs, x, indices(rng, -4, 3, 10, 9, 2), mt.Random(rng, 10, 9, 3))
		cases["integers "+reduction] = single("ScatterND", attrs, indices(rng, -9, 9, 4), indices(rng, 0, 3, 9, 1), indices(rng, -9, 9, 9))
		cases["elements "+reduction] = single("ScatterElements", mt.Attrs{"reduction": reduction, "axis": 1},
			x, cudatest.Integers[int32](rng, -5, 4, 3, 7, 2), mt.Random(rng, 3, 7, 2))
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { cudatest.Compare(t, c) })
	}
	cudatest.Refused(t, single("ScatterND", nil, x, mt.Of([]int64{0, 5}, 1, 2), mt.Random(rng, 1, 3)), "index 5 is out of range")
	cudatest.Refused(t, single("ScatterElements", nil, x, mt.Of([]int64{-5}, 1, 1, 1), mt.Random(rng, 1, 1, 1)), "index -5 is out of range for an axis of size 4")
	cudatest.Refused(t, single("TensorScatter", nil, cache, mt.Random(rng, 2, 3, 2, 4), mt.Ints(0, 5)), "2 steps at index 5 of a cache of 6")
}
