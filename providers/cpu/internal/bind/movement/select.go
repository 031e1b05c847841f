package movement

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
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
	condition := ir.Data[uint8](c.In[1])
	k.wide = withCapacity(c, k.wide, len(condition))[:len(condition)]
	kept := 0
	for from := 0; from < len(condition); from += chunk {
		c.Team.Poll()
		kept += findTrue(condition[from:min(from+chunk, len(condition))], k.wide[kept:], from)
	}
	k.wide = k.wide[:kept]
	if first, _ := slices.BinarySearch(k.wide, int64(k.size)); first < kept {
		return fmt.Errorf("the condition selects index %d of %d", k.wide[first], k.size)
	}
	return k.finish(c)
}
