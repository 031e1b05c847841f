// Package classical binds what the operators of ai.onnx.ml are built from.
package classical

import (
	"math"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/trees"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/forest"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	byFloat := func(narrow, wide bind.Prepare) bind.Prepare {
		return bind.ByType(0, map[tensor.DType]bind.Prepare{tensor.Float32: narrow, tensor.Float64: wide})
	}
	for op, prepare := range map[string]bind.Prepare{
		schema.Internal + "Rows":             bind.Strided[rows],
		schema.Internal + "Forest":           byFloat(prepareForest[float32], prepareForest[float64]),
		schema.Internal + "SquaredDistances": byFloat(bind.Strided[distances[float32]], bind.Strided[distances[float64]]),
		schema.Internal + "OneAgainstOne":    prepareOneVsOne,
		schema.Internal + "Lookup":           prepareLookup,
		schema.Internal + "MapValues":        prepareMapValues,
		"ai.onnx.ml.DictVectorizer":          prepareDictVectorizer,
		"ai.onnx.ml.ZipMap":                  bind.Simple(zipMap),
	} {
		bind.Register(op, bind.Exact, prepare)
	}
	bind.Register(schema.Internal+"Probit", bind.FloatsAsFloat64, bind.Simple(probit))
}

type rows struct{ strides []int }

func (k *rows) Plan(c *backend.Call) error {
	k.strides, _ = dims.Restride(k.strides, c.In[0].Dims, c.In[0].Strides, c.Out[0].Dims) // a unit axis is always free
	c.View(0, 0, k.strides, 0)
	return nil
}

func (*rows) Run(*backend.Call) error { return nil }

func probit(c *backend.Call) error {
	out := ir.Data[float64](c.Out[0])
	for i, p := range ir.Data[float64](c.In[0]) {
		c.Team.PollAt(i)
		out[i] = math.Sqrt2 * math.Erfinv(2*p-1)
	}
	return nil
}

type ensemble[T forest.Float] struct {
	forest *forest.Forest[T]
	plan   forest.Plan[T]
}

func prepareForest[T forest.Float](n *ir.Node) (backend.Binding, error) {
	compiled, err := forest.Compile[T](ir.Attr[*trees.Ensemble](n, "trees"))
	return backend.Binding{New: func() backend.Kernel { return &ensemble[T]{forest: compiled} }}, err
}

func (k *ensemble[T]) Plan(c *backend.Call) error {
	return k.plan.Reset(k.forest, c.Team, c.In[0].Dims[0], c.In[0].Dims[1])
}

func (k *ensemble[T]) Run(c *backend.Call) error {
	k.plan.Run(ir.Data[T](c.Out[0]), ir.Data[T](c.In[0]))
	return nil
}
