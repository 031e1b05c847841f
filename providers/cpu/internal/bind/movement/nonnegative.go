package movement

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register(schema.Internal+"NonNegative", bind.Exact, bind.ByType(0, map[tensor.DType]bind.Prepare{
		tensor.Int32: bind.Simple(copyNonNegative[int32]), tensor.Int64: bind.Simple(copyNonNegative[int64]),
	}))
}

func copyNonNegative[T int32 | int64](c *backend.Call) error {
	out := ir.Data[T](c.Out[0])
	for i, value := range ir.Data[T](c.In[0]) {
		c.Team.PollAt(i)
		if value < 0 {
			return fmt.Errorf("%s has the value %d, but must not be negative", c.Text("name"), value)
		}
		out[i] = value
	}
	return nil
}
