package axes

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register("NegativeLogLikelihoodLoss", bind.HalvesAsFloat32, bind.ByType(0, map[tensor.DType]bind.Prepare{
		tensor.Float32: bind.Simple(negativeLogLikelihood[float32]), tensor.Float64: bind.Simple(negativeLogLikelihood[float64]),
	}))
}

func negativeLogLikelihood[F vmath.Float](c *backend.Call) error {
	scores, weights, out := ir.Data[F](c.In[0]), ir.Data[F](c.In[2]), ir.Data[F](c.Out[0])
	classes, inner := c.In[0].Dims[1], dims.Count(c.In[0].Dims[2:])
	ignored, ignores := c.Attrs["ignore_index"].(int64)
	reduction := c.Text("reduction")
	var total, totalWeight float64
	for i := range c.In[1].Count() {
		c.Team.PollAt(i)
		var loss F
		if target := c.In[1].Int64(i); !ignores || target != ignored {
			if target < 0 || target >= int64(classes) {
				return fmt.Errorf("target %d is %d, but there are %d classes", i, target, classes)
			}
			weight := F(1)
			if c.In[2] != nil {
				weight = weights[target]
			}
			loss = -weight * scores[(i/inner*classes+int(target))*inner+i%inner]
			total, totalWeight = total+float64(loss), totalWeight+float64(weight)
		}
		if reduction == "none" {
			out[i] = loss
		}
	}
	switch {
	case reduction == "none":
	case reduction == "sum" || c.In[1].Count() == 0: // the mean of nothing is 0
		out[0] = F(total)
	default:
		out[0] = F(total / totalWeight)
	}
	return nil
}
