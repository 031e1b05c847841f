package session_test

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// Long runs of elements are moved in pieces, between which a run can be cancelled.
func TestLongRowsAreMovedWhole(t *testing.T) {
	const n = 1<<17 + 77
	rows := make([]float32, 2*n)
	for i := range rows {
		rows[i] = float32(1 + i)
	}
	x, first, second := mt.Of(rows, 2, n), rows[:n], rows[n:]
	const diagonal = 1<<16 + 5
	upper, lower, nearlyFirst := slices.Clone(first), slices.Clone(first), slices.Clone(first)
	clear(upper[:diagonal])
	clear(lower[diagonal+1:])
	nearlyFirst[n-1] = 0
	turned := make([]float32, 2*n)
	for i := range turned {
		turned[i] = rows[i%2*n+i/2]
	}
	through := func(all ...*graph.Node) mt.Case {
		return mt.Case{Inputs: mt.Tensors{"x": x, "at": scalar(1)}, Nodes: all}
	}
	for name, c := range map[string]struct {
		mt.Case
		want *tensor.Tensor
	}{
		"upper":     {one("Trilu", nil, mt.Of(first, 1, n), scalar(diagonal)), mt.Of(upper, 1, n)},
		"lower":     {one("Trilu", mt.Attrs{"upper": 0}, mt.Of(first, 1, n), scalar(diagonal)), mt.Of(lower, 1, n)},
		"Gather":    {one("Gather", nil, x, mt.Ints(1, 0)), mt.Of(slices.Concat(second, first), 2, n)},
		"ScatterND": {one("ScatterND", nil, x, mt.Of([]int64{1, 0}, 2, 1), x), mt.Of(slices.Concat(second, first), 2, n)},
		"ScatterND/max": {
			one("ScatterND", mt.Attrs{"reduction": "max"}, x, mt.Of([]int64{1, 0}, 2, 1), x), mt.Of(slices.Concat(second, second), 2, n),
		},
		"Unique": {
			one("Unique", mt.Attrs{"axis": 0}, mt.Of(slices.Concat(first, nearlyFirst, first), 3, n)),
			mt.Of(slices.Concat(nearlyFirst, first), 2, n),
		},
		"SequenceAt": {through(mt.Node("SplitToSequence", "x", "s", nil), mt.Node("SequenceAt", "s,at", "y", nil)), mt.Of(second, 1, n)},
		"ConcatFromSequence": {
			through(mt.Node("Transpose", "x", "t", nil), mt.Node("SequenceConstruct", "t,t", "s", nil), mt.Node("ConcatFromSequence", "s", "y", mt.Attrs{"axis": 0})),
			mt.Of(slices.Concat(turned, turned), 2*n, 2),
		},
	} {
		got := mt.Must(open(t, c.Model()).Run(t.Context(), c.Values()))["y"]
		if !bytes.Equal(bitsOf(got), bitsOf(c.want)) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestLongElementsOfASequenceAreReturnedWhole(t *testing.T) {
	x := f32(1<<17 + 77)
	c := one("SequenceConstruct", nil, x)
	got := mt.Must(open(t, c.Model()).Run(t.Context(), c.Values()))["y"].(tensor.Sequence)
	if !bytes.Equal(bitsOf(got[0]), bitsOf(x)) {
		t.Error("the element differs")
	}
}

// Attention reads many keys in strips, whether it packs them for many queries or not.
func TestAttentionToManyKeys(t *testing.T) {
	for _, size := range [][3]int{{20, 4200, 24}, {1, 4200, 24}, {1, 1<<15 + 9, 136}, {20, 5, 2100}} {
		queries, keys, depth := size[0], size[1], size[2]
		q, kv := noise[float32](4, 1, 1, queries, depth), f32(1, 1, keys, depth)
		qs, kvs := mt.Must(tensor.Data[float32](q)), mt.Must(tensor.Data[float32](kv))
		want := make([]float32, 0, queries*depth)
		for query := range slices.Chunk(qs, depth) {
			sums, total := make([]float64, depth), 0.0
			for key := range slices.Chunk(kvs, depth) {
				score := 0.0
				for i, v := range key {
					score += float64(v) * float64(query[i])
				}
				weight := math.Exp(score / math.Sqrt(float64(depth)))
				for i, v := range key {
					sums[i] += weight * float64(v)
				}
				total += weight
			}
			for _, sum := range sums {
				want = append(want, float32(sum/total))
			}
		}
		c := one("Attention", nil, q, kv, kv)
		got := mt.Must(open(t, c.Model()).Run(t.Context(), c.Values()))["y"].(*tensor.Tensor)
		for i, v := range mt.Must(tensor.Data[float32](got)) {
			if !(math.Abs(float64(v-want[i])) < 2e-5) {
				t.Fatalf("%v: element %d is %v, want %v", size, i, v, want[i])
			}
		}
	}
}
