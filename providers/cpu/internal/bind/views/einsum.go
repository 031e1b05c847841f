package views

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/einsum"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() {
	bind.Register(schema.Internal+"EinsumAlign", bind.Exact, bind.Strided[align])
	bind.Register(schema.Internal+"EinsumFold", bind.Exact, bind.Strided[reshape])
	bind.Register(schema.Internal+"EinsumUnfold", bind.Exact, bind.Strided[reshape])
}

type align struct {
	view
	dims []int
}

func (k *align) Plan(c *backend.Call) (err error) {
	k.dims, k.strides, err = einsum.Align(k.dims, k.strides, c.Text("from"), c.Text("to"), c.In[0].Dims, c.In[0].Strides)
	if err == nil {
		c.View(0, 0, k.strides, 0)
	}
	return err
}
