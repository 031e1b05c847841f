package matrix

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
)

type extendCache struct {
	call    *backend.Call
	inPlace bool
}

func (k *extendCache) Plan(c *backend.Call) error {
	k.call = c
	if c.In[0] != nil {
		requireRows(c, 0, false)
	}
	requireRows(c, 1, false)
	c.Require(2, nil)
	return nil
}

func (k *extendCache) Run(c *backend.Call) error {
	out, held := c.Out[0], c.Out[0].Dims[2]-c.In[1].Dims[2]
	if c.In[0] == nil {
		held = 0
	} else {
		held = min(held, c.In[0].Dims[2])
	}
	for _, offset := range ir.Data[int64](c.In[2]) {
		if offset < 0 || offset > int64(held) {
			return fmt.Errorf("seqlens_k implies %d past tokens, but there can be at most %d", offset, held)
		}
	}
	written := out
	k.inPlace = c.In[0] != nil && c.In[0].Ptr() == out.Ptr()
	if k.inPlace {
		written = c.In[1]
	}
	c.Team.Split(k, out.Dims[0]*out.Dims[1], float64(written.Count())/4)
	return nil
}

// DoRange writes whole heads.
func (k *extendCache) DoRange(first, end, _ int) {
	c := k.call
	heads, row := c.Out[0].Dims[1], c.Out[0].Dims[3]*c.Out[0].DType.Size()
	for i := first; i < end; i++ {
		entry, head := i/heads, i%heads
		rest := tokenBytes(c.Out[0], entry, head, 0, c.Out[0].Dims[2])
		for side, tokens := range [2]int{c.In[2].Int(entry), c.In[1].Dims[2]} {
			if side == 0 && k.inPlace {
				rest = rest[tokens*row:]
				continue
			}
			run := 1
			if tokens > 0 && c.In[side].Strides[2] == c.In[side].Dims[3] {
				run = tokens
			}
			for token := 0; token < tokens; token += run {
				copy(rest, tokenBytes(c.In[side], entry, head, token, run))
				rest = rest[run*row:]
			}
		}
		if k.inPlace {
			rest = rest[max(len(rest)-(c.Out[0].Dims[2]-c.In[0].Dims[2])*row, 0):]
		}
		clear(rest)
	}
}

// tokenBytes is the memory of adjacent tokens of one head.
func tokenBytes(o *ir.Operand, entry, head, token, tokens int) []byte {
	offset, size := entry*o.Strides[0]+head*o.Strides[1]+token*o.Strides[2], o.DType.Size()
	return unsafe.Slice((*byte)(unsafe.Add(o.Ptr(), offset*size)), tokens*o.Dims[3]*size)
}
