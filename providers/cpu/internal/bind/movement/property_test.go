package movement_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/dims"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// grid is a reference tensor of small numbers, which stand for elements of any type.
type grid struct {
	shape []int
	data  []int
}

func build(shape []int, element func(at []int) int) grid {
	g, at := grid{shape: slices.Clone(shape)}, make([]int, len(shape))
	for i := range dims.Count(shape) {
		for axis := len(shape) - 1; axis >= 0; axis-- {
			at[axis], i = i%shape[axis], i/shape[axis]
		}
		g.data = append(g.data, element(slices.Clone(at)))
	}
	return g
}

func (g grid) at(index ...int) *int {
	offset := 0
	for axis, i := range index {
		offset = offset*g.shape[axis] + (i+g.shape[axis])%g.shape[axis]
	}
	return &g.data[offset]
}

func inverted(order []int) []int {
	inverse := make([]int, len(order))
	for i, axis := range order {
		inverse[axis] = i
	}
	return inverse
}

func permuted(g grid, order []int) grid {
	inverse := inverted(order)
	return build(dims.Permute(nil, g.shape, order), func(at []int) int { return *g.at(dims.Permute(nil, at, inverse)...) })
}

func convert[T tensor.Element](g grid, to func(int) T) *tensor.Tensor {
	data := make([]T, len(g.data))
	for i, x := range g.data {
		data[i] = to(x)
	}
	return mt.Must(tensor.Of(data, g.shape...))
}

func (g grid) as(dtype tensor.DType) *tensor.Tensor {
	switch dtype {
	case tensor.Uint8:
		return convert(g, func(x int) uint8 { return uint8(x) })
	case tensor.Int16:
		return convert(g, func(x int) int16 { return int16(x) })
	case tensor.Int32:
		return convert(g, func(x int) int32 { return int32(x) })
	case tensor.Int64:
		return convert(g, func(x int) int64 { return int64(x) })
	case tensor.Complex128:
		return convert(g, func(x int) complex128 { return complex(float64(x), float64(-x)) })
	default:
		return convert(g, func(x int) string { return map[bool]string{true: fmt.Sprint(x)}[x != 0] })
	}
}

// trial is one random use of an operator.
type trial struct {
	*rand.Rand
	dtype  tensor.DType
	inputs mt.Tensors
	names  string
}

func (r *trial) shape(rank int) []int {
	shape := make([]int, rank)
	for axis := range shape {
		shape[axis] = 1 + r.IntN(4)
	}
	if rank > 0 && r.IntN(3) == 0 {
		shape[r.IntN(rank)] = 1 + r.IntN(150)
	}
	return shape
}

// feed adds an input in a random layout.
func (r *trial) feed(g grid, dtype tensor.DType) grid {
	order := r.Perm(len(g.shape))
	if r.IntN(2) == 0 {
		slices.Sort(order)
	}
	name := fmt.Sprint("in", len(r.inputs))
	r.inputs[name], r.names = mt.Must(permuted(g, order).as(dtype).Permute(inverted(order)...)), r.names+","+name
	return g
}

func (r *trial) data(shape []int) grid {
	return r.feed(build(shape, func([]int) int { return 1 + r.IntN(30000) }), r.dtype)
}

func (r *trial) list(values ...int) { r.feed(grid{[]int{len(values)}, values}, tensor.Int64) }

func (r *trial) indices(shape []int, size func(at []int) int) grid {
	g := build(shape, func(at []int) int { return r.IntN(2*size(at)) - size(at) })
	return r.feed(g, []tensor.DType{tensor.Int32, tensor.Int64}[r.IntN(2)])
}

// axis returns an axis, and the same as a model may write it.
func (r *trial) axis(rank int) (axis, written int) {
	axis = r.IntN(rank)
	return axis, axis - rank*r.IntN(2)
}

func with(shape []int, axis, size int) []int {
	shape = slices.Clone(shape)
	shape[axis] = size
	return shape
}

func (r *trial) elementIndices() (x, indices grid, axis int, attrs mt.Attrs) {
	x = r.data(r.shape(1 + r.IntN(4)))
	axis, written := r.axis(len(x.shape))
	shape := with(x.shape, axis, r.IntN(7))
	shape[0] -= r.IntN(shape[0]/2 + 1)
	return x, r.indices(shape, func([]int) int { return x.shape[axis] }), axis, mt.Attrs{"axis": written}
}

// tuples returns the shape of all that the tuples point to, and a way from there to the data.
func (r *trial) tuples(x grid, batch int) (shape []int, source func(at []int) *int) {
	length := 1 + r.IntN(len(x.shape)-batch)
	lead := slices.Concat(x.shape[:batch], r.shape(r.IntN(3)))
	indices := r.indices(append(slices.Clone(lead), length), func(at []int) int { return x.shape[batch+at[len(lead)]] })
	return slices.Concat(lead, x.shape[batch+length:]), func(at []int) *int {
		place := slices.Clone(at[:batch])
		for i := range length {
			place = append(place, *indices.at(append(slices.Clone(at[:len(lead)]), i)...))
		}
		return x.at(append(place, at[len(lead):]...)...)
	}
}

func (r *trial) blocks(toDepth bool) (mt.Attrs, grid) {
	s, b, mode := r.shape(4), 1+r.IntN(3), []string{"DCR", "CRD"}[r.IntN(2)]
	deep := build([]int{s[0], s[1] * b * b, s[2], s[3]}, func([]int) int { return r.IntN(30000) })
	wide := build([]int{s[0], s[1], s[2] * b, s[3] * b}, func(at []int) int {
		within := at[2]%b*b + at[3]%b
		return *deep.at(at[0], map[string]int{"DCR": within*s[1] + at[1], "CRD": at[1]*b*b + within}[mode], at[2]/b, at[3]/b)
	})
	if toDepth {
		deep, wide = wide, deep
	}
	r.feed(deep, r.dtype)
	return mt.Attrs{"blocksize": b, "mode": mode}, wide
}

var references = map[string]func(r *trial) (mt.Attrs, grid){
	"Slice": func(r *trial) (mt.Attrs, grid) {
		x := r.data(r.shape(1 + r.IntN(4)))
		axis, written := r.axis(len(x.shape))
		size := x.shape[axis]
		bound := func() int {
			return []int{r.IntN(2*size) - size, r.IntN(2*size) - size, math.MinInt, math.MaxInt}[r.IntN(4)]
		}
		start, end, step := bound(), bound(), []int{1, 1, 2, 3, -1, -2, math.MaxInt, math.MinInt}[r.IntN(8)]
		for _, value := range []int{start, end, written, step} {
			r.list(value)
		}
		resolve := func(i, low, high int) int {
			if i < 0 {
				i += size
			}
			return min(max(i, low), high)
		}
		var taken []int
		for i := resolve(start, 0, size); step > 0 && i < resolve(end, 0, size); i += min(step, size) {
			taken = append(taken, i)
		}
		for i := resolve(start, 0, size-1); step < 0 && i > resolve(end, -1, size-1); i += max(step, -size) {
			taken = append(taken, i)
		}
		return nil, build(with(x.shape, axis, len(taken)), func(at []int) int { return *x.at(with(at, axis, taken[at[axis]])...) })
	},
	"Concat": func(r *trial) (mt.Attrs, grid) {
		shape := r.shape(1 + r.IntN(4))
		axis, written := r.axis(len(shape))
		var owners []grid
		var places []int
		for range 1 + r.IntN(4) {
			part := r.data(with(shape, axis, r.IntN(5)))
			for i := range part.shape[axis] {
				owners, places = append(owners, part), append(places, i)
			}
		}
		return mt.Attrs{"axis": written}, build(with(shape, axis, len(places)), func(at []int) int {
			return *owners[at[axis]].at(with(at, axis, places[at[axis]])...)
		})
	},
	"Tile": func(r *trial) (mt.Attrs, grid) {
		x := r.data(r.shape(r.IntN(4)))
		shape, repeats := slices.Clone(x.shape), make([]int, len(x.shape))
		for axis := range shape {
			repeats[axis] = []int{1, 1, 1, 2, 2, 3, 3, 0}[r.IntN(8)]
			shape[axis] *= repeats[axis]
		}
		r.list(repeats...)
		return nil, build(shape, func(at []int) int { return *x.at(at...) })
	},
	"Pad": func(r *trial) (mt.Attrs, grid) {
		x := r.data(r.shape(1 + r.IntN(3)))
		rank, mode := len(x.shape), []string{"constant", "reflect", "edge", "wrap"}[r.IntN(4)]
		shape, kept, pads := slices.Clone(x.shape), slices.Clone(x.shape), make([]int, 2*rank)
		for i := range pads {
			pads[i] = max([]int{0, 1, 2, r.IntN(12), -1}[r.IntN(5)], 1-kept[i%rank])
			shape[i%rank], kept[i%rank] = shape[i%rank]+pads[i], kept[i%rank]+min(pads[i], 0)
		}
		r.list(pads...)
		value := 0
		if r.IntN(2) == 0 {
			value = r.data(nil).data[0]
		}
		return mt.Attrs{"mode": mode}, build(shape, func(at []int) int {
			for axis, n := range kept {
				i := at[axis] - max(pads[axis], 0)
				for i < 0 || i >= n {
					switch {
					case mode == "constant":
						return value
					case mode == "edge" || n == 1:
						i = min(max(i, 0), n-1)
					case mode == "wrap":
						i = (i + n*12) % n
					default:
						i = min(max(i, -i), 2*(n-1)-i)
					}
				}
				at[axis] = i - min(pads[axis], 0)
			}
			return *x.at(at...)
		})
	},
	"CenterCropPad": func(r *trial) (mt.Attrs, grid) {
		x := r.data(r.shape(1 + r.IntN(3)))
		axis, written := r.axis(len(x.shape))
		old, size := x.shape[axis], r.IntN(9)
		r.list(size)
		return mt.Attrs{"axes": []int{written}}, build(with(x.shape, axis, size), func(at []int) int {
			at[axis] += max(old-size, 0)/2 - max(size-old, 0)/2
			if at[axis] < 0 || at[axis] >= old {
				return 0
			}
			return *x.at(at...)
		})
	},
	"DepthToSpace": func(r *trial) (mt.Attrs, grid) { return r.blocks(false) },
	"SpaceToDepth": func(r *trial) (mt.Attrs, grid) { return r.blocks(true) },
	"Gather": func(r *trial) (mt.Attrs, grid) {
		x := r.data(r.shape(1 + r.IntN(3)))
		axis, written := r.axis(len(x.shape))
		indices := r.indices(r.shape(r.IntN(3)), func([]int) int { return x.shape[axis] })
		end := axis + len(indices.shape)
		return mt.Attrs{"axis": written}, build(slices.Concat(x.shape[:axis], indices.shape, x.shape[axis+1:]), func(at []int) int {
			return *x.at(slices.Concat(at[:axis], []int{*indices.at(at[axis:end]...)}, at[end:])...)
		})
	},
	"GatherElements": func(r *trial) (mt.Attrs, grid) {
		x, indices, axis, attrs := r.elementIndices()
		return attrs, build(indices.shape, func(at []int) int { return *x.at(with(at, axis, *indices.at(at...))...) })
	},
	"ScatterElements": func(r *trial) (mt.Attrs, grid) {
		x, indices, axis, attrs := r.elementIndices()
		updates := r.data(indices.shape)
		build(indices.shape, func(at []int) int { *x.at(with(at, axis, *indices.at(at...))...) = *updates.at(at...); return 0 })
		return attrs, x
	},
	"GatherND": func(r *trial) (mt.Attrs, grid) {
		x := r.data(r.shape(1 + r.IntN(4)))
		batch := r.IntN(len(x.shape))
		shape, source := r.tuples(x, batch)
		return mt.Attrs{"batch_dims": batch}, build(shape, func(at []int) int { return *source(at) })
	},
	"ScatterND": func(r *trial) (mt.Attrs, grid) {
		x := r.data(r.shape(1 + r.IntN(3)))
		shape, target := r.tuples(x, 0)
		updates, adds := r.data(shape), r.dtype != tensor.String && r.IntN(2) == 0
		build(shape, func(at []int) int {
			if !adds {
				*target(at) = 0
			}
			*target(at) += *updates.at(at...)
			return 0
		})
		return mt.Attrs{"reduction": map[bool]string{true: "add", false: "none"}[adds]}, x
	},
	"TensorScatter": func(r *trial) (mt.Attrs, grid) {
		x := r.data(r.shape(2 + r.IntN(3)))
		axis, circular := 1+r.IntN(len(x.shape)-1), r.IntN(2)
		update := r.data(with(x.shape, axis, r.IntN(x.shape[axis]+1)))
		starts := r.feed(build(x.shape[:1], func([]int) int { return r.IntN(x.shape[axis] - update.shape[axis] + 1 + 9*circular) }), tensor.Int64)
		build(update.shape, func(at []int) int {
			*x.at(with(at, axis, at[axis]+starts.data[at[0]])...) = *update.at(at...)
			return 0
		})
		return mt.Attrs{"axis": axis, "mode": []string{"linear", "circular"}[circular]}, x
	},
	"ReverseSequence": func(r *trial) (mt.Attrs, grid) {
		x, time := r.data(r.shape(2+r.IntN(2))), r.IntN(2)
		lengths := r.feed(build(x.shape[1-time:][:1], func([]int) int { return r.IntN(x.shape[time] + 1) }), tensor.Int64)
		return mt.Attrs{"time_axis": time, "batch_axis": 1 - time}, build(x.shape, func(at []int) int {
			if n := lengths.data[at[1-time]]; at[time] < n {
				at[time] = n - 1 - at[time]
			}
			return *x.at(at...)
		})
	},
	"Trilu": func(r *trial) (mt.Attrs, grid) {
		x, upper := r.data(r.shape(2+r.IntN(2))), r.IntN(2)
		k := []int{r.IntN(9) - 4, r.IntN(9) - 4, math.MinInt, math.MaxInt}[r.IntN(4)]
		r.feed(grid{data: []int{k}}, tensor.Int64)
		return mt.Attrs{"upper": upper}, build(x.shape, func(at []int) int {
			if diagonal := at[len(at)-1] - at[len(at)-2]; diagonal != k && diagonal > k != (upper == 1) {
				return 0
			}
			return *x.at(at...)
		})
	},
	"OneHot": func(r *trial) (mt.Attrs, grid) {
		depth := 1 + r.IntN(5)
		indices := r.indices(r.shape(r.IntN(3)), func([]int) int { return depth + 1 })
		r.list(depth)
		values := r.data([]int{2})
		axis, written := r.axis(len(indices.shape) + 1)
		return mt.Attrs{"axis": written}, build(slices.Insert(slices.Clone(indices.shape), axis, depth), func(at []int) int {
			if i := *indices.at(slices.Concat(at[:axis], at[axis+1:])...); i == at[axis] || i == at[axis]-depth {
				return values.data[1]
			}
			return values.data[0]
		})
	},
}

func TestOperatorsMatchTheirDefinitions(t *testing.T) {
	dtypes := []tensor.DType{tensor.Uint8, tensor.Int16, tensor.Int32, tensor.Int64, tensor.Complex128, tensor.String}
	for op, reference := range references {
		t.Run(op, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			for round := range 180 {
				r := &trial{Rand: rng, dtype: dtypes[round%len(dtypes)], inputs: mt.Tensors{}}
				attrs, want := reference(r)
				c := mt.Case{Nodes: []*graph.Node{mt.Node(op, r.names[1:], "y", attrs)}, Inputs: r.inputs}
				if order := rng.Perm(len(want.shape)); len(order) > 1 && rng.IntN(2) == 0 { // asks for another layout
					c.Nodes = append(c.Nodes, mt.Node("Transpose", "y", "z", mt.Attrs{"perm": order}))
					want = permuted(want, order)
				}
				got, err := c.Try(t)
				if err != nil {
					t.Fatalf("round %d, %v: %v", round, attrs, err)
				}
				for _, value := range got {
					mt.Close(t, fmt.Sprint("round ", round, attrs, r.inputs), value, want.as(r.dtype))
				}
			}
		})
	}
}
