package rows

import (
	"strings"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cuda/internal/bind"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
)

var (
	norms     = newTransform("norm")
	softmaxes = newTransform("softmax")
)

func newTransform(name string) transform {
	module := gpu.NewModule(ptx, name)
	return transform{module.Kernel(name + "_held"), module.Kernel(name + "_any")}
}

func init() {
	either := bind.Halves{Free: true}
	bind.Register(bind.Operator{Supports: takesFloat32, Halves: either, Prepare: bind.Strided[layerNorm]}, schema.Internal+"LayerNorm")
	bind.Register(bind.Operator{Supports: takesFloat32, Halves: either, Prepare: bind.Strided[softmax]},
		"Softmax", "LogSoftmax", schema.Internal+"FlatSoftmax", schema.Internal+"FlatLogSoftmax")
}

type layerNorm struct {
	walk
	launch gpu.Launch[normParams]
}

func (k *layerNorm) Plan(c *backend.Call) error {
	p := &k.launch.Params
	p.Epsilon, p.RMS = c.Float("epsilon"), c.Flag("rms")
	if k.along(c, c.Ints("axes")...); !c.Has("axes") {
		k.from(c, c.Int("axis"))
	}
	k.begin(c, c.Out[0].Dims)
	for i, s := range [...]*strand{&p.X, &p.Scale, &p.Bias, &p.Residual, &p.ResidualBias} {
		k.input(c, s, c.In[i])
	}
	for i, s := range [...]*strand{&p.Y, &p.Mean, &p.InvStdDev, &p.Sum} {
		k.output(c, s, i, s == &p.Y || s == &p.Sum)
	}
	overwrite(c)
	return nil
}

func (k *layerNorm) Run(c *backend.Call) error {
	return runTransform(c, &k.walk, norms, &k.launch, &k.launch.Params.Lines)
}

type softmax struct {
	walk
	launch gpu.Launch[softmaxParams]
}

func (k *softmax) Plan(c *backend.Call) error {
	p := &k.launch.Params
	p.Log = strings.HasSuffix(c.Op, "LogSoftmax")
	if k.along(c, c.Int("axis")); strings.HasPrefix(c.Op, schema.Internal) {
		k.from(c, c.Int("axis"))
	}
	k.begin(c, c.In[0].Dims)
	k.input(c, &p.X, c.In[0])
	k.output(c, &p.Y, 0, true)
	overwrite(c)
	return nil
}

func (k *softmax) Run(c *backend.Call) error {
	return runTransform(c, &k.walk, softmaxes, &k.launch, &k.launch.Params.Lines)
}
