package movement

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/radix"
	"github.com/ortgo/ortgo/tensor"
)

type unique struct {
	selection
	order  []int
	groups []group
	items  []radix.Item
	length [1]int
}

// group is a range of equal slices in sorted order.
type group struct{ first, end int }

func (k *unique) Run(c *backend.Call) error {
	if err := k.begin(c); err != nil {
		return err
	}
	if err := c.ReserveTables(limit.Product(k.size, 8*8)); err != nil {
		return err
	}
	meter := c.Team.Meter()
	k.order, k.groups = withCapacity(c, k.order, k.size)[:k.size], withCapacity(c, k.groups, k.size)
	if key := keyOf[c.In[0].DType]; key != nil && k.outer*k.inner == 1 {
		k.sortByKeys(c, key)
	} else {
		k.sort(c, &meter)
	}
	if !c.Flag("sorted") {
		slices.SortFunc(k.groups, func(a, b group) int {
			meter.Advance(20)
			return k.order[a.first] - k.order[b.first]
		})
	}
	var lists [3][]int64
	for i, length := range [...]int{len(k.groups), k.size, len(k.groups)} {
		k.length[0] = length
		if c.Out[1+i] != nil {
			if err := c.Resize(1+i, k.length[:]...); err != nil {
				return err
			}
			lists[i] = ir.Data[int64](c.Out[1+i])
		}
	}
	firsts, inverse, counts := lists[0], lists[1], lists[2]
	k.wide = withCapacity(c, k.wide, k.size)
	for i, g := range k.groups {
		meter.Advance(20)
		k.wide = append(k.wide, int64(k.order[g.first]))
		for at := g.first; at < g.end && inverse != nil; at++ {
			meter.Advance(20)
			inverse[k.order[at]] = int64(i)
		}
		if firsts != nil {
			firsts[i] = k.wide[i]
		}
		if counts != nil {
			counts[i] = int64(g.end - g.first)
		}
	}
	return k.finish(c)
}

// keyOf has the types whose single elements are sorted by radix.
var keyOf = map[tensor.DType]func(element unsafe.Pointer) uint64{
	tensor.Int32:   func(p unsafe.Pointer) uint64 { return radix.Signed(int64(*(*int32)(p))) },
	tensor.Int64:   func(p unsafe.Pointer) uint64 { return radix.Signed(*(*int64)(p)) },
	tensor.Float32: func(p unsafe.Pointer) uint64 { return radix.Float(float64(*(*float32)(p))) },
	tensor.Float64: func(p unsafe.Pointer) uint64 { return radix.Float(*(*float64)(p)) },
}

// sortByKeys is sort for slices of one number.
func (k *unique) sortByKeys(c *backend.Call, key func(unsafe.Pointer) uint64) {
	data := memoryOf(c.In[0])
	k.items = withCapacity(c, k.items, 2*k.size)[:2*k.size]
	for i := range k.size {
		c.Team.PollAt(i)
		k.items[i] = radix.Item{Key: key(data.at(i)), Place: i}
	}
	sorted := radix.Sort(c.Team, k.items[:k.size], k.items[k.size:])
	for i, item := range sorted {
		c.Team.PollAt(i)
		k.order[i] = item.Place
		k.include(i, i == 0 || sorted[i-1].Key != item.Key)
	}
}

// include adds the next slice in sorted order to the last group, or to a new one.
func (k *unique) include(i int, differs bool) {
	if differs {
		k.groups = append(k.groups, group{first: i})
	}
	k.groups[len(k.groups)-1].end = i + 1
}

// sort orders the slices, equal ones by their index, and groups them.
func (k *unique) sort(c *backend.Call, meter *pool.Meter) {
	in := c.In[0]
	data, compareRuns := memoryOf(in), comparers[in.DType]
	compare := func(a, b int) (order int) {
		meter.Advance(20)
		for row := 0; row < k.outer && order == 0 && k.inner > 0; row++ {
			for from := 0; from < k.inner && order == 0; from += chunk {
				bytes := min(chunk, k.inner-from) * data.size
				meter.Advance(bytes)
				order = compareRuns(data.at((row*k.size+a)*k.inner+from), data.at((row*k.size+b)*k.inner+from), bytes)
			}
		}
		return order
	}
	for i := range k.order {
		meter.Advance(1)
		k.order[i] = i
	}
	slices.SortFunc(k.order, func(a, b int) int { return cmp.Or(compare(a, b), a-b) })
	for i := range k.order {
		meter.Advance(1)
		k.include(i, i == 0 || compare(k.order[i-1], k.order[i]) != 0)
	}
}

var comparers = [...]func(a, b unsafe.Pointer, bytes int) int{
	tensor.Float32: compareRuns[float32], tensor.Float64: compareRuns[float64],
	tensor.Complex64: compareRuns[float32], tensor.Complex128: compareRuns[float64],
	tensor.Int8: compareRuns[int8], tensor.Int16: compareRuns[int16], tensor.Int32: compareRuns[int32], tensor.Int64: compareRuns[int64],
	tensor.Uint8: compareRuns[uint8], tensor.Uint16: compareRuns[uint16], tensor.Uint32: compareRuns[uint32], tensor.Uint64: compareRuns[uint64],
	tensor.Bool: compareRuns[uint8], tensor.String: compareRuns[string],
}

// compareRuns orders as numpy does: all NaNs are equal, and come last.
func compareRuns[T cmp.Ordered](a, b unsafe.Pointer, bytes int) int {
	count := bytes / int(unsafe.Sizeof(*new(T)))
	others := run[T](b, count)
	for i, x := range run[T](a, count) {
		switch y := others[i]; {
		case x < y:
			return -1
		case x > y:
			return 1
		case x != y && cmp.Compare(x, y) != 0: // one is NaN, which package cmp puts first
			return cmp.Compare(y, x)
		}
	}
	return 0
}
