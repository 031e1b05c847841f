package attention

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/kvcache"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

const cachePlaces = schema.Internal + "CachePlaces"

func init() {
	bind.Register(bind.Operator{Supports: bind.Always, Prepare: bind.Dense[places]}, cachePlaces)
}

type places struct{ kernel kvcache.Places }

func (k *places) Plan(c *backend.Call) error {
	p := &k.kernel.Params
	p.Entries, p.Window = int64(c.Out[0].Count()), int64(c.Int("window"))
	if p.Fault.Site == 0 {
		p.Fault = bind.Queue(c).Fault(c, explainPlaces)
	}
	return nil
}

var refusals = map[kvcache.Refusal]string{
	kvcache.UnequalValues:  "there are %d new keys, but another number of new values",
	kvcache.UnequalKeys:    "there are %d new keys, but only a whole cache that is borrowed may have no key for each query",
	kvcache.SmallCache:     "the cache has %d rows, but must hold the window",
	kvcache.SmallTotal:     "total_sequence_length is %d, but there are more queries",
	kvcache.NegativeLength: "seqlens_k is %d, which is not a length less one",
	kvcache.NarrowBias:     "attention_bias has too few columns for a sequence of %d tokens",
	kvcache.BadQueryLength: "query_seqlens is %d, but must be from 0 to the number of its sequence's queries",
	kvcache.LongPast:       "seqlens_k implies %d past tokens, but the cache and total_sequence_length allow fewer",
}

func explainPlaces(value int64) error {
	why := value & int64(kvcache.Refusals-1)
	return fmt.Errorf(refusals[kvcache.Refusal(why)], (value-why)/int64(kvcache.Refusals))
}

func (k *places) Run(c *backend.Call) error {
	p := &k.kernel.Params
	for i, at := range [...]*param.Pointer{&p.Last, &p.Given, &p.Total, &p.Queries, &p.Keys, &p.Rows, &p.Columns, &p.Values} {
		*at = bind.Address(c.In[i])
	}
	for i, out := range c.Out {
		p.Out[i] = bind.Address(out)
	}
	return k.kernel.Run(bind.Queue(c))
}
