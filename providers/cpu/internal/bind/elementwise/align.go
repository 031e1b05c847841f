package elementwise

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() { bind.Register(schema.Internal+"Align", bind.Exact, bind.Strided[align]) }

// align is the view with unit axes appended that broadcasting needed before opset 7.
type align struct{ strides []int }

func (k *align) Plan(c *backend.Call) error {
	k.strides = append(k.strides[:0], c.In[0].Strides...)
	for len(k.strides) < c.Out[0].Rank() {
		k.strides = append(k.strides, 1)
	}
	c.View(0, 0, k.strides, 0)
	return nil
}

func (*align) Run(*backend.Call) error { return nil }
