package axes

import (
	"strings"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/rows"
)

type reduction struct {
	rows.Reduction
	// bounded says that the result is in the range of float16 if the elements are.
	bounded bool
}

var reductions = map[string]reduction{
	"ReduceSum":         {rows.Reduction{Combine: rows.Add}, false},
	"ReduceMean":        {rows.Reduction{Combine: rows.Add, Post: rows.PostMean}, true},
	"GlobalAveragePool": {rows.Reduction{Combine: rows.Add, Post: rows.PostMean}, true},
	"ReduceLogSum":      {rows.Reduction{Combine: rows.Add, Post: rows.PostLog}, true},
	"ReduceSumSquare":   {rows.Reduction{Combine: rows.Add, Pre: rows.PreSquare}, false},
	"ReduceL1":          {rows.Reduction{Combine: rows.Add, Pre: rows.PreAbs}, false},
	"ReduceL2":          {rows.Reduction{Combine: rows.Add, Pre: rows.PreSquare, Post: rows.PostSqrt}, false},
	"ReduceMax":         {rows.Reduction{Combine: rows.Max}, true},
	"GlobalMaxPool":     {rows.Reduction{Combine: rows.Max}, true},
	"ReduceMin":         {rows.Reduction{Combine: rows.Max, Pre: rows.PreNegate, Post: rows.PostNegate}, true},
	"ReduceProd":        {rows.Reduction{Combine: rows.Multiply}, false},
	"ReduceLogSumExp":   {rows.Reduction{Combine: rows.LogSumExp}, true},
	"ArgMax":            {rows.Reduction{Combine: rows.ArgMax}, true},
	"ArgMin":            {rows.Reduction{Combine: rows.ArgMax, Pre: rows.PreNegate}, true},
}

func init() {
	for op, r := range reductions {
		operator := bind.Operator{Supports: takesFloat32, Prepare: bind.Strided[reducer]}
		if r.bounded {
			operator.Halves.Together = []int{0}
		}
		bind.Register(operator, op)
	}
}

type reducer struct {
	layout
	launch   rows.Reduce
	partials int
}

func (k *reducer) chooseAxes(c *backend.Call) {
	switch {
	case strings.HasPrefix(c.Op, "Global"):
		k.from(c, 2)
	case c.Has("axis"):
		k.along(c, c.Int("axis"))
	default:
		c.Temp[0] = c.In[1].Ints(c.Temp[0])
		k.along(c, c.Temp[0]...)
		if len(k.axes) == 0 && !c.Flag("noop_with_empty_axes") {
			k.from(c, 0)
		}
	}
}

func (k *reducer) Plan(c *backend.Call) error {
	k.chooseAxes(c)
	k.begin(c, c.In[0].Dims)
	k.input(c, &k.launch.Params.X, c.In[0])
	k.output(c, &k.launch.Params.Y, 0, false)
	k.launch.Params.Last = c.Flag("select_last_index")
	k.partials = k.reserve(c, k.launch.Plan(bind.Queue(c), k.sizes, reductions[c.Op].Reduction))
	return nil
}

func (k *reducer) Run(c *backend.Call) error {
	if err := k.setAddresses(c); err != nil {
		return err
	}
	return k.launch.Run(bind.Queue(c), bind.Scratch(c).Add(k.partials))
}
