package movement

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/backend/assemble"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind/matrix"
)

// batchOfOffsets is how many items are located before they are moved.
const batchOfOffsets = 512

func reserveOffsets(team *pool.Team) { team.Reserve(batchOfOffsets * int(unsafe.Sizeof(0))) }

// gatherer fills a dense output with items of equal length from wherever a locator finds them.
type gatherer struct {
	from     locator
	dst, src memory
	length   int
	team     *pool.Team
}

func (p *gatherer) gatherItems(c *backend.Call, from locator, length int) {
	count := c.Out[0].Count()
	if count == 0 {
		return
	}
	*p = gatherer{from, memoryOf(c.Out[0]), memoryOf(c.In[0]), length, c.Team}
	items := count / length
	c.Team.Split(p, items, 1.5*float64(items)+nanosecondsPerByte*float64(count*p.dst.size))
}

func (p *gatherer) DoRange(first, end, thread int) {
	for ; first < end; first += batchOfOffsets {
		offsets := run[int](p.team.Local(thread), min(end-first, batchOfOffsets))
		p.from.locate(first, offsets)
		switch dst, bytes := p.dst.at(first*p.length), p.length*p.dst.size; {
		case bytes == 1:
			gatherEach[[1]byte](dst, p.src, offsets)
		case bytes == 2:
			gatherEach[[2]byte](dst, p.src, offsets)
		case bytes == 4:
			gatherEach[[4]byte](dst, p.src, offsets)
		case bytes == 8 && !p.dst.text:
			gatherEach[[8]byte](dst, p.src, offsets)
		case bytes == 12:
			gatherEach[[12]byte](dst, p.src, offsets)
		case bytes == 16 && !p.dst.text:
			gatherEach[[16]byte](dst, p.src, offsets)
		case p.length > chunk:
			for i, offset := range offsets {
				p.dst.copyLong(p.team, (first+i)*p.length, p.src, offset, p.length)
			}
		default:
			for i, offset := range offsets {
				p.dst.copyIn((first+i)*p.length, p.src, offset, p.length)
			}
		}
	}
}

func gatherEach[T any](dst unsafe.Pointer, src memory, offsets []int) {
	out := run[T](dst, len(offsets))
	for i, offset := range offsets {
		out[i] = *(*T)(src.at(offset))
	}
}

func prepareGather(n *ir.Node) (backend.Binding, error) {
	if axis := n.Int("axis"); axis == 0 || axis == -2 {
		if table, tied := matrix.PackedTable(n.In[0], n.Precision); tied {
			return backend.Binding{Absorbed: []int{0}, New: func() backend.Kernel { return &gatherPacked{table: table} }}, nil
		}
	}
	if binding, isView := assemble.GatherOne(n); isView {
		return binding, nil
	}
	return bind.Dense[gather](n)
}

type gather struct {
	gatherer
	alongAxis
}

func (k *gather) Plan(c *backend.Call) error {
	_, k.size, k.inner = around(c.In[0].Dims, axisOf(c, c.In[0].Rank()))
	k.count = c.In[1].Count()
	reserveOffsets(c.Team)
	return nil
}

func (k *gather) Run(c *backend.Call) error {
	err := k.load(c, []int{k.size})
	if err == nil {
		k.gatherItems(c, k, k.inner)
	}
	return err
}

type gatherND struct {
	gatherer
	byTuples
}

func (k *gatherND) Plan(c *backend.Call) error {
	k.plan(c.Int("batch_dims"), c.In[0].Dims, c.In[1].Dims)
	reserveOffsets(c.Team)
	return nil
}

func (k *gatherND) Run(c *backend.Call) error {
	err := k.load(c, k.sizes)
	if err == nil {
		k.gatherItems(c, k, k.inner)
	}
	return err
}

type reverseSequence struct {
	gatherer
	lengths         []int64
	timeAxis, inner int
	sizes           [2]int
}

func (k *reverseSequence) Plan(c *backend.Call) error {
	k.timeAxis, k.sizes, k.inner = c.Int("time_axis"), [2]int(c.In[0].Dims), dims.Count(c.In[0].Dims[2:])
	reserveOffsets(c.Team)
	return nil
}

func (k *reverseSequence) Run(c *backend.Call) error {
	k.lengths = ir.Data[int64](c.In[1])
	for i, length := range k.lengths {
		c.Team.PollAt(i)
		if steps := k.sizes[k.timeAxis]; length < 0 || length > int64(steps) {
			return fmt.Errorf("sequence %d has length %d, but there are %d steps", i, length, steps)
		}
	}
	k.gatherItems(c, k, k.inner)
	return nil
}

func (k *reverseSequence) locate(first int, offsets []int) {
	for i := range offsets {
		at := [2]int{(first + i) / k.sizes[1], (first + i) % k.sizes[1]}
		if length := int(k.lengths[at[1-k.timeAxis]]); at[k.timeAxis] < length {
			at[k.timeAxis] = length - 1 - at[k.timeAxis]
		}
		offsets[i] = (at[0]*k.sizes[1] + at[1]) * k.inner
	}
}
