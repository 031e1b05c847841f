package ops

import (
	"errors"
	"fmt"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// A KV cache is (batch, heads, rows, size). The operators that write one take the cache, the new tokens,
// how many rows of the cache are held, an input of their own, and perhaps how many of the new tokens count.
// The counts are for each batch entry. Rows that follow the new tokens are cleared.
const (
	// extendCache has room for at least as many tokens as its own input says. With "keep" it clears nothing.
	// The runtime may put the output where the cache is, if that is already clear after the held rows.
	extendCache = schema.Internal + "ExtendCache"
	// slideCache keeps its size, and drops as many of the oldest tokens as its own input says.
	slideCache = schema.Internal + "SlideCache"
	// stageCache drops nothing, since several queries reach further back than a window-sized cache.
	// For a single token it is its own input, which is the result of slideCache.
	stageCache = schema.Internal + "StageCache"
	// followBeams takes each of a cache's first rows from the beam that its second input names. The third counts those rows.
	followBeams = schema.Internal + "FollowBeams"
	// cachePlaces checks the lengths that GroupQueryAttention is given, and finds its places. The inputs are seqlens_k,
	// query_seqlens, total_sequence_length, and the numbers of queries, new keys, rows of the cache, columns of the bias and new values.
	// "window" is set for a window-sized cache.
	cachePlaces = schema.Internal + "CachePlaces"
)

// places are the outputs of cachePlaces, in order. Each has an element for every batch entry.
type places struct {
	lengths, offsets *ir.Value // as headAttention takes them
	starts           *ir.Value // the position of the first query in the whole sequence
	held, counts     *ir.Value // as the writers take them
	dropped          *ir.Value
}

func init() {
	schema.Register(
		schema.Def{Op: extendCache, Since: 1, Sig: "T:float? T int64 int32! int64? -> T", Attrs: schema.Attrs{"keep": 0}, Shape: extendCacheShape},
		schema.Def{Op: slideCache, Since: 1, Sig: "T:float T int64 int64 int64 -> T", Shape: windowCacheShape},
		schema.Def{Op: stageCache, Since: 1, Sig: "T:float T int64 T int64 -> T", Shape: windowCacheShape},
		schema.Def{Op: followBeams, Since: 1, Sig: "T:float int32 int64! -> T", Shape: followBeamsShape},
		schema.Def{Op: cachePlaces, Since: 1, Sig: "int32 int32? int32 int64 int64 int64? int64? int64 -> int64 int64 int64 int64 int64 int64",
			Attrs: schema.Attrs{"window": 0}, Shape: cachePlacesShape},
	)
}

func checkNewTokens(c *ir.Call) error {
	switch past, fresh := c.In[0], c.In[1]; {
	case fresh.Rank() != 4 || past != nil && !sameButForAxis(fresh.Dims, past.Dims, 2):
		return errors.New("the new keys or values do not fit the cache")
	case c.In[2].Count() != fresh.Dims[0]:
		return fmt.Errorf("seqlens_k has %d elements, but the batch has %d", c.In[2].Count(), fresh.Dims[0])
	}
	return nil
}

func extendCacheShape(c *ir.Call) error {
	if err := checkNewTokens(c); err != nil {
		return err
	}
	past, fresh := c.In[0], c.In[1]
	if c.In[3].Count() != 1 || c.In[3].Int(0) < fresh.Dims[2] {
		return fmt.Errorf("the total length of the sequence must be one number, and at least %d", fresh.Dims[2])
	}
	c.Out[0].SetDims(fresh.Dims...)
	c.Out[0].Dims[2] = c.In[3].Int(0)
	if past == nil {
		return nil
	}
	if c.Flag("keep") && c.In[3].Int(0) > past.Dims[2] {
		return fmt.Errorf("past_sequence_length and the new tokens make %d, but the cache has room for %d", c.In[3].Int(0), past.Dims[2])
	}
	c.Out[0].Dims[2] = max(c.Out[0].Dims[2], past.Dims[2])
	return nil
}

func windowCacheShape(c *ir.Call) error {
	if err := checkNewTokens(c); err != nil {
		return err
	}
	c.Out[0].SetDims(c.In[0].Dims...)
	if tokens := c.In[1].Dims[2]; c.Op == stageCache && tokens != 1 {
		c.Out[0].Dims[2] += tokens
	}
	return nil
}

func followBeamsShape(c *ir.Call) error {
	cache, beams, rows := c.In[0].Dims, c.In[1].Dims, c.In[2].Int(0)
	if len(beams) != 3 || beams[0]*beams[1] != cache[0] || beams[2] < rows {
		return fmt.Errorf("cache_indirection has shape %v, but must be (batch, beams, tokens) for %d sequences of %d past tokens", beams, cache[0], rows)
	}
	return likeInput(c)
}

func cachePlacesShape(c *ir.Call) error {
	entries := c.In[0].Count()
	if c.In[1] != nil && c.In[1].Count() != entries {
		return fmt.Errorf("query_seqlens has %d elements, but seqlens_k has %d", c.In[1].Count(), entries)
	}
	for _, in := range c.In[2:] {
		if in != nil && in.Count() != 1 {
			return errors.New("total_sequence_length must be one number, and the queries, keys, cache and bias must have their axes")
		}
	}
	for _, out := range c.Out {
		out.SetDims(entries)
	}
	return nil
}
