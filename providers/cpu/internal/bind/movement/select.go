package movement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

// selection outputs some of the slices along an axis, or of all the elements if the node names no axis.
type selection struct {
	gatherer
	alongAxis
	outer, axis int
	shape       []int
}

func (*selection) Plan(c *backend.Call) error {
	reserveOffsets(c.Team)
	return nil
}

func (s *selection) begin(c *backend.Call) (err error) {
	s.wide, s.shape = s.wide[:0], append(s.shape[:0], c.In[0].Dims...)
	if !c.Has("axis") {
		s.shape = append(s.shape[:0], c.In[0].Count())
	}
	s.axis, err = dims.Axis(c.Int("axis"), len(s.shape))
	if err == nil {
		s.outer, s.size, s.inner = around(s.shape, s.axis)
	}
	return err
}

// finish outputs the slices whose indices are in wide.
func (s *selection) finish(c *backend.Call) error {
	s.count, s.shape[s.axis] = len(s.wide), len(s.wide)
	err := c.Resize(0, s.shape...)
	if err == nil {
		s.gatherItems(c, s, s.inner)
	}
	return err
}

// withCapacity returns an empty list that can take n elements. Unlike slices.Grow, which cannot be
// interrupted as it clears them, it leaves fresh pages untouched.
func withCapacity[T any](c *backend.Call, list []T, n int) []T {
	if cap(list) >= n {
		return list[:0]
	}
	c.Team.Poll()
	return make([]T, 0, max(n, 2*min(cap(list), chunk)))
}

type compress struct{ selection }

func (k *compress) Run(c *backend.Call) error {
	if err := k.begin(c); err != nil {
		return err
	}
	if c.In[1].Rank() != 1 {
		return errors.New("the condition must be a vector")
	}
	if err := c.ReserveTables(limit.Product(c.In[1].Count(), 8)); err != nil {
		return err
	}
	k.wide = withCapacity(c, k.wide, c.In[1].Count())
	for i, keep := range ir.Data[uint8](c.In[1]) {
		c.Team.PollAt(i)
		if keep == 0 {
			continue
		}
		if i >= k.size {
			return fmt.Errorf("the condition selects index %d of %d", i, k.size)
		}
		k.wide = append(k.wide, int64(i))
	}
	return k.finish(c)
}

type unique struct {
	selection
	order  []int
	groups []group
	length [1]int
}

// group is a range of equal slices in sorted order.
type group struct{ first, end int }

func (k *unique) Run(c *backend.Call) error {
	if err := k.begin(c); err != nil {
		return err
	}
	if err := c.ReserveTables(limit.Product(k.size, 4*8)); err != nil {
		return err
	}
	meter := c.Team.Meter()
	k.sort(c, &meter)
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
	k.order, k.groups = withCapacity(c, k.order, k.size)[:k.size], withCapacity(c, k.groups, k.size)
	for i := range k.order {
		meter.Advance(1)
		k.order[i] = i
	}
	slices.SortFunc(k.order, func(a, b int) int { return cmp.Or(compare(a, b), a-b) })
	for i := range k.order {
		meter.Advance(1)
		if i == 0 || compare(k.order[i-1], k.order[i]) != 0 {
			k.groups = append(k.groups, group{first: i})
		}
		k.groups[len(k.groups)-1].end = i + 1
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
