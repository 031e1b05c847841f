package movement

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() { bind.Register(schema.Internal+"NonNegative", bind.Exact, bind.Simple(copyNonNegative)) }

func copyNonNegative(c *backend.Call) error {
	out := ir.Data[int32](c.Out[0])
	for i, value := range ir.Data[int32](c.In[0]) {
		if c.Team.PollAt(i); value < 0 {
			return fmt.Errorf("%s has the value %d, but must not be negative", c.Text("name"), value)
		}
		out[i] = value
	}
	return nil
}
