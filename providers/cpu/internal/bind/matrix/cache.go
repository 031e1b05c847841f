package matrix

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() {
	bind.Register(schema.Internal+"ExtendCache", bind.Exact, prepareExtendCache)
	bind.Register(schema.Internal+"SlideCache", bind.Exact, bind.Strided[slideCache])
	bind.Register(schema.Internal+"StageCache", bind.Exact, bind.Strided[stageCache])
	bind.Register(schema.Internal+"FollowBeams", bind.Exact, bind.Strided[followBeams])
}

// The inputs of the operators that write a cache.
const pastInput, freshInput, heldInput, ownInput, countsInput = 0, 1, 2, 3, 4

// cacheWriter writes the rows of a cache that are held, and then the new tokens. No count is negative.
type cacheWriter struct {
	call                  *backend.Call
	slides, keep, inPlace bool
}

func (k *cacheWriter) Plan(c *backend.Call) error {
	k.call, k.keep = c, c.Flag("keep")
	if c.In[pastInput] != nil {
		requireRows(c, pastInput, false)
	}
	requireRows(c, freshInput, false)
	return nil
}

func (k *cacheWriter) Run(c *backend.Call) error {
	out, past := c.Out[0], c.In[pastInput]
	for entry := range out.Dims[0] {
		held, count, dropped := k.rows(entry)
		if held > 0 && held > past.Dims[2] || held+count-dropped > out.Dims[2] {
			return fmt.Errorf("%d past tokens and %d new ones do not fit the cache %v", held, count, past)
		}
	}
	written := out
	k.inPlace = past != nil && past.Ptr() == out.Ptr()
	if k.inPlace {
		written = c.In[freshInput]
	}
	c.Team.Split(k, out.Dims[0]*out.Dims[1], float64(written.Count())/4)
	return nil
}

func (k *cacheWriter) rows(entry int) (held, count, dropped int) {
	in := k.call.In
	held, count = in[heldInput].Int(entry), in[freshInput].Dims[2]
	if in[countsInput] != nil {
		count = in[countsInput].Int(entry)
	}
	if k.slides {
		dropped = in[ownInput].Int(entry)
	}
	return held, count, dropped
}

// DoRange writes whole heads.
func (k *cacheWriter) DoRange(first, end, _ int) {
	out, past, fresh := k.call.Out[0], k.call.In[pastInput], k.call.In[freshInput]
	heads, room, row := out.Dims[1], out.Dims[2], out.Dims[3]*out.DType.Size()
	for i := first; i < end; i++ {
		entry, head := i/heads, i%heads
		held, count, dropped := k.rows(entry)
		rest := tokenBytes(out, entry, head, 0, room)
		if k.inPlace {
			rest = rest[held*row:]
		} else {
			rest = copyTokens(rest, past, entry, head, dropped, held)
		}
		rest = copyTokens(rest, fresh, entry, head, max(dropped-held, 0), count)
		if k.inPlace {
			rest = rest[max(len(rest)-(room-past.Dims[2])*row, 0):]
		} else if k.keep {
			rest = copyTokens(rest, past, entry, head, held+count, room)
		}
		clear(rest)
	}
}

// copyTokens copies some tokens of one head, and returns what is left of the target.
func copyTokens(target []byte, from *ir.Operand, entry, head, first, end int) []byte {
	run := 1
	if first < end && from.Strides[2] == from.Dims[3] {
		run = end - first
	}
	for token := first; token < end; token += run {
		target = target[copy(target, tokenBytes(from, entry, head, token, run)):]
	}
	return target
}

// tokenBytes is the memory of adjacent tokens of one head.
func tokenBytes(o *ir.Operand, entry, head, token, tokens int) []byte {
	offset, size := entry*o.Strides[0]+head*o.Strides[1]+token*o.Strides[2], o.DType.Size()
	return unsafe.Slice((*byte)(unsafe.Add(o.Ptr(), offset*size)), tokens*o.Dims[3]*size)
}

type extendCache struct {
	cacheWriter
	// private says that only the attention reads the result, and so none of the rows that would be cleared.
	private bool
}

func prepareExtendCache(n *ir.Node) (backend.Binding, error) {
	reader := n.Out[0].SoleUse()
	private := reader != nil && reader.Op == schema.Internal+"HeadAttention"
	return backend.Binding{Strided: true, New: func() backend.Kernel { return &extendCache{private: private} }}, nil
}

// Plan leaves a cache that is borrowed from another layer where it is.
func (k *extendCache) Plan(c *backend.Call) error {
	if past := c.In[pastInput]; k.private && past != nil && c.In[freshInput].Dims[2] == 0 && past.Dims[2] == c.Out[0].Dims[2] {
		c.View(0, pastInput, past.Strides, 0)
		return nil
	}
	return k.cacheWriter.Plan(c)
}

type slideCache struct{ cacheWriter }

func (k *slideCache) Plan(c *backend.Call) error {
	k.slides = true
	return k.cacheWriter.Plan(c)
}

type stageCache struct{ cacheWriter }

func (k *stageCache) Plan(c *backend.Call) error {
	if c.In[freshInput].Dims[2] == 1 {
		c.View(0, ownInput, c.In[ownInput].Strides, 0)
		return nil
	}
	return k.cacheWriter.Plan(c)
}

type followBeams struct{ call *backend.Call }

func (k *followBeams) Plan(c *backend.Call) error {
	k.call = c
	if c.In[1].Dims[1] == 1 {
		c.View(0, 0, c.In[0].Strides, 0)
		return nil
	}
	requireRows(c, 0, false)
	c.Require(1, nil)
	return nil
}

// beams has the beam of each past token of a sequence.
func (k *followBeams) beams(entry int) []int32 {
	in := k.call.In
	return ir.Data[int32](in[1])[entry*in[1].Dims[2]:][:in[2].Int(0)]
}

func (k *followBeams) Run(c *backend.Call) error {
	out, width := c.Out[0], c.In[1].Dims[1]
	for entry := range out.Dims[0] {
		for _, beam := range k.beams(entry) {
			if beam < 0 || int(beam) >= width {
				return fmt.Errorf("cache_indirection names beam %d, but there are %d", beam, width)
			}
		}
	}
	c.Team.Split(k, out.Dims[0]*out.Dims[1], float64(out.Count())/4)
	return nil
}

// DoRange writes whole heads.
func (k *followBeams) DoRange(first, end, _ int) {
	in, out, width := k.call.In[0], k.call.Out[0], k.call.In[1].Dims[1]
	for i := first; i < end; i++ {
		entry, head := i/out.Dims[1], i%out.Dims[1]
		rest, beams := tokenBytes(out, entry, head, 0, out.Dims[2]), k.beams(entry)
		for token, beam := range beams {
			rest = copyTokens(rest, in, entry-entry%width+int(beam), head, token, token+1)
		}
		copyTokens(rest, in, entry, head, len(beams), out.Dims[2])
	}
}
