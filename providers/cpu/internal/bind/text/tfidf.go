package text

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

// vocabulary is a trie of n-grams. Items have ids from 1, and an item's id is also the node of its 1-gram.
type vocabulary struct {
	words    map[string]int32
	numbers  map[int64]int32
	children map[[2]int32]int32 // by node and item
	grams    []int              // by node; -1 where no n-gram ends

	shortest, longest, maxSkip int
	places                     []int // in the output, by n-gram
	weights                    []float32
	binary                     bool
}

func (v *vocabulary) newNode() int32 {
	v.grams = append(v.grams, -1)
	return int32(len(v.grams) - 1)
}

func nodeFor[K comparable](v *vocabulary, nodes map[K]int32, key K) int32 {
	if nodes[key] == 0 {
		nodes[key] = v.newNode()
	}
	return nodes[key]
}

func prepareTfIdf(n *ir.Node) (backend.Binding, error) {
	v := &vocabulary{
		words: map[string]int32{}, numbers: map[int64]int32{}, children: map[[2]int32]int32{}, grams: []int{-1},
		shortest: n.Int("min_gram_length"), longest: n.Int("max_gram_length"), maxSkip: n.Int("max_skip_count"), binary: n.Text("mode") == "IDF",
	}
	if n.Text("mode") != "TF" {
		v.weights = n.Floats("weights")
	}
	var items []int32
	for _, word := range n.Texts("pool_strings") {
		items = append(items, nodeFor(v, v.words, word))
	}
	for _, number := range ir.Attr[[]int64](n, "pool_int64s") {
		items = append(items, nodeFor(v, v.numbers, number))
	}
	v.places = n.Ints("ngram_indexes")
	bounds, count := append(slices.Clone(n.Ints("ngram_counts")), len(items)), 0
	for length := 1; length < len(bounds); length++ {
		for gram := range slices.Chunk(items[bounds[length-1]:bounds[length]], length) {
			node := gram[0]
			for _, item := range gram[1:] {
				node = nodeFor(v, v.children, [2]int32{node, item})
			}
			if v.grams[node] >= 0 {
				return backend.Binding{}, fmt.Errorf("n-grams %d and %d of the pool are the same", v.grams[node], count)
			}
			v.grams[node], count = count, count+1
		}
	}
	return backend.Binding{New: func() backend.Kernel { return &tfIdf{vocabulary: v} }}, nil
}

type tfIdf struct {
	*vocabulary
	items []int32
}

func (*tfIdf) Plan(*backend.Call) error { return nil }

func (k *tfIdf) Run(c *backend.Call) error {
	in, out, width := c.In[0], ir.Data[float32](c.Out[0]), c.Int("width")
	if err := c.ReserveTables(limit.Product(in.Count(), 8)); err != nil {
		return err
	}
	k.items = k.items[:0]
	if in.DType == tensor.String {
		for i, word := range ir.Data[string](in) {
			c.Team.PollAt(i)
			k.items = append(k.items, k.words[word])
		}
	} else {
		for i := range in.Count() {
			c.Team.PollAt(i)
			k.items = append(k.items, k.numbers[in.Int64(i)])
		}
	}
	bind.Clear(c, out)
	rows := len(out) / width
	length := len(k.items) / rows
	meter := c.Team.Meter()
	for row := range rows {
		k.count(&meter, out[row*width:][:width], k.items[row*length:][:length])
	}
	return nil
}

func (v *vocabulary) count(meter *pool.Meter, out []float32, items []int32) {
	for skip := 0; skip <= min(v.maxSkip, len(items)); skip++ {
		for at, node := range items {
			meter.Advance(1)
			for length := 1; node != 0; length++ {
				meter.Advance(20)
				// A 1-gram skips nothing, so it counts only once.
				if gram := v.grams[node]; gram >= 0 && length >= v.shortest && (length > 1 || skip == 0) {
					v.record(out, gram)
				}
				at += skip + 1
				if at >= len(items) || length == v.longest {
					break
				}
				node = v.children[[2]int32{node, items[at]}]
			}
		}
	}
}

func (v *vocabulary) record(out []float32, gram int) {
	place, weight := v.places[gram], float32(1)
	if len(v.weights) > 0 {
		weight = v.weights[gram]
	}
	if !v.binary {
		weight += out[place]
	}
	out[place] = weight
}
