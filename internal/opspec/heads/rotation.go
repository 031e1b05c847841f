package heads

import "github.com/ortgo/ortgo/internal/compiler/ir"

// Rotation describes the operands of ortgo.Rotary.
type Rotation struct {
	// Sizes, and the strides In and Out, are as Split gives them.
	Sizes, In, Out [4]int
	// Pairs is the width of the tables, and LastPosition the highest that leads to their rows.
	Pairs, LastPosition int
	// EntryStep and TokenStep lead to a token's position, or without positions to its row of the tables.
	EntryStep, TokenStep int
	// Counts says that a position is that of its entry's first token.
	Counts bool
}

// RotationOf reads the strides that a call's operands have now. The tables and the positions must be dense.
func RotationOf(c *ir.Call) (r Rotation) {
	table, count := c.In[1].Dims, c.Int("num_heads")
	r.Pairs, r.LastPosition = table[len(table)-1], table[0]-1
	if count == 0 && c.In[0].Rank() == 3 {
		count = c.In[0].Dims[2] / (2 * r.Pairs)
	}
	r.Sizes, r.In = Split(c.In[0], count)
	_, r.Out = Split(c.Out[0], count)
	given := [2]int(table)
	switch positions := c.In[3]; {
	case positions == nil:
	case positions.Rank() < 2:
		r.Counts, r.LastPosition, given = true, r.LastPosition-(r.Sizes[2]-1), [2]int{positions.Count(), 1}
	default:
		given = [2]int(positions.Dims)
	}
	r.EntryStep, r.TokenStep = min(given[0]-1, 1)*given[1], min(given[1]-1, 1)
	return r
}
