package attention

import (
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/kvcache"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

const extendCache, slideCache, stageCache = schema.Internal + "ExtendCache", schema.Internal + "SlideCache", schema.Internal + "StageCache"

// The inputs of the operators that write a cache.
const pastInput, freshInput, heldInput, ownInput, countsInput = 0, 1, 2, 3, 4

func init() {
	bind.Register(bind.Operator{Supports: bind.Always, Prepare: prepareWriter}, extendCache, slideCache, stageCache)
}

// madeBy looks at the operator that computes a value.
func madeBy(v *ir.Value, op string) bool { return v != nil && v.Producer != nil && v.Producer.Op == op }

// roomOf is the rows that a cache's strides leave for each head, or 0 if they do not tell.
// That is more than the cache has if the runtime lets it grow in place.
func roomOf(cache *ir.Operand) int {
	if cache.Count() == 0 || cache.Strides[2] <= 0 {
		return 0
	}
	if room := cache.Strides[1] / cache.Strides[2]; room >= cache.Dims[2] && room < math.MaxInt32/2 {
		return room
	}
	return 0
}

type cacheWriter struct {
	kernel kvcache.Writer
	fault  param.Fault
	// private says that only the attention reads the result, and checked that CachePlaces has kept the counts within the cache.
	private, checked bool
}

func prepareWriter(_ *gpu.Session, n *ir.Node) (backend.Binding, error) {
	reader, extends := n.Out[0].SoleUse(), n.Op == extendCache
	shared := cacheWriter{
		private: extends && reader != nil && reader.Op == schema.Internal+"HeadAttention",
		checked: extends && madeBy(n.In[heldInput], cachePlaces),
	}
	return backend.Binding{Strided: true, New: func() backend.Kernel { k := shared; return &k }}, nil
}

// Plan leaves where they are a cache that is borrowed from another layer, and one that has slid for a single token.
func (k *cacheWriter) Plan(c *backend.Call) error {
	past, tokens := c.In[pastInput], c.In[freshInput].Dims[2]
	switch {
	case k.private && past != nil && tokens == 0 && past.Dims[2] == c.Out[0].Dims[2]:
		c.View(0, pastInput, past.Strides, 0)
		return nil
	case c.Op == stageCache && tokens == 1:
		c.View(0, ownInput, c.In[ownInput].Strides, 0)
		return nil
	}
	for input, o := range c.In {
		rowsOnly := input == pastInput || input == freshInput
		if o != nil && (rowsOnly && o.Dims[3] > 1 && o.Strides[3] != 1 || !rowsOnly && (input != ownInput || c.Op == slideCache)) {
			c.Require(input, nil)
		}
	}
	if k.fault.Site == 0 {
		k.fault = bind.Queue(c).Fault(c, func(held int64) error {
			return fmt.Errorf("%d past tokens and the new ones do not fit the cache %v", held, c.In[pastInput])
		})
	}
	return nil
}

// Unsized implements backend.LengthsAsData.
func (k *cacheWriter) Unsized(c *backend.Call, o *ir.Operand) bool {
	return k.checked && o.Count() > 0 && (o == c.In[pastInput] || o == c.In[ownInput] || o == c.Out[0])
}

func headsOf(o *ir.Operand) kvcache.Heads {
	if o == nil {
		return kvcache.Heads{}
	}
	return kvcache.Heads{Data: bind.Address(o), Strides: widen([4]int(o.Strides))}
}

// Run clears all the room of a cache that it copies, so that later tokens can be written in place with nothing to clear.
func (k *cacheWriter) Run(c *backend.Call) error {
	out, past, fresh := c.Out[0], c.In[pastInput], c.In[freshInput]
	p := kvcache.WriteParams{
		Out: headsOf(out), Past: headsOf(past), Fresh: headsOf(fresh), Held: bind.Address(c.In[heldInput]), Counts: bind.Address(c.In[countsInput]),
		Sizes: widen([4]int(fresh.Dims)), Rows: int64(out.Dims[2]), Unit: int32(out.DType.Size()), Keep: c.Flag("keep") && past != nil, Fault: k.fault,
	}
	switch {
	case k.checked:
		p.Rows, p.PastRows = int64(out.Strides[1]/out.Strides[2]), math.MaxInt64
	case past != nil:
		p.PastRows = int64(past.Dims[2])
	}
	if c.Op == slideCache {
		p.Dropped = bind.Address(c.In[ownInput])
	}
	return k.kernel.Run(bind.Queue(c), p)
}
