package matrix

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() { bind.Register(schema.Internal+"CachePlaces", bind.Exact, bind.Simple(writeCachePlaces)) }

// cacheStep has the sizes of one call of GroupQueryAttention. The window is 0 unless the cache slides.
type cacheStep struct{ total, queries, fresh, rows, window int64 }

func writeCachePlaces(c *backend.Call) error {
	s := cacheStep{total: c.In[2].Int64(0), queries: c.In[3].Int64(0), fresh: c.In[4].Int64(0), window: int64(c.Int("window"))}
	if c.In[5] != nil {
		s.rows = c.In[5].Int64(0)
	}
	if values := c.In[7].Int64(0); values != s.fresh {
		return fmt.Errorf("there are %d new keys, but %d new values", s.fresh, values)
	}
	if err := s.check(c.In[5] != nil); err != nil {
		return err
	}
	given, bias := ir.Data[int32](c.In[1]), c.In[6]
	for entry, last := range ir.Data[int32](c.In[0]) {
		length := int64(last) + 1
		// A prompt that is shorter than the queries is padded on the right.
		valid, count := min(s.queries, length), s.fresh
		switch {
		case length < 0:
			return fmt.Errorf("seqlens_k is %d, which is not a length less one", last)
		case bias != nil && bias.Int64(0) != 1 && bias.Int64(0) < length:
			return fmt.Errorf("attention_bias has %d columns, but a sequence has %d tokens", bias.Int64(0), length)
		case given == nil:
		case given[entry] < 0 || int64(given[entry]) > valid:
			return fmt.Errorf("query_seqlens is %d, but must be from 0 to %d", given[entry], valid)
		default:
			valid = int64(given[entry])
			count = min(count, valid)
		}
		places, err := s.places(length, valid, count)
		if err != nil {
			return err
		}
		for i, place := range places {
			ir.Data[int64](c.Out[i])[entry] = place
		}
	}
	return nil
}

func (s cacheStep) check(hasPast bool) error {
	borrows := s.fresh == 0 && hasPast && s.window == 0
	switch {
	case s.fresh != s.queries && !borrows:
		return fmt.Errorf("there are %d queries and %d new keys, but only a whole cache that is borrowed may have no key for each", s.queries, s.fresh)
	case s.rows < s.window:
		return fmt.Errorf("the cache has %d rows, but must hold the window of %d", s.rows, s.window)
	case s.total < s.queries && s.window == 0:
		return fmt.Errorf("total_sequence_length is %d, but there are %d queries", s.total, s.queries)
	}
	return nil
}

// places returns one entry's outputs, given its length after the step, its valid queries and its new keys.
func (s cacheStep) places(length, valid, count int64) ([6]int64, error) {
	start := length - valid
	if s.window > 0 {
		held := s.resident(start)
		keys, dropped := held+valid, held+valid-s.resident(length)
		if s.queries == 1 { // which reads the cache after it has slid
			keys -= dropped
		}
		return [6]int64{keys, keys - valid, start, held, valid, dropped}, nil
	}
	held := start
	if s.fresh == 0 {
		held = length
	}
	if most := min(s.rows, max(s.rows, s.total)-count); held > most {
		return [6]int64{}, fmt.Errorf("seqlens_k implies %d past tokens, but there can be at most %d", held, max(most, 0))
	}
	return [6]int64{length, start, start, held, count, 0}, nil
}

// resident is how many of a sequence's last tokens a window-sized cache holds. Once full, it drops all that are outside the window.
func (s cacheStep) resident(length int64) int64 {
	if length <= s.rows {
		return length
	}
	return s.window + (length-s.rows-1)%(s.rows-s.window+1)
}
