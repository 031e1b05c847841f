package matrix

import (
	"math"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/matmul"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func init() {
	for _, domain := range []string{"", "com.microsoft."} {
		bind.Register(domain+"LinearAttention", bind.HalvesAsFloat32, bind.Dense[linearAttention])
		bind.Register(domain+"CausalConvWithState", bind.HalvesAsFloat32, bind.Dense[causalConv])
	}
}

type linearAttention struct{ matmul.LinearAttention }

func (k *linearAttention) Plan(c *backend.Call) error {
	state := c.Out[1].Dims
	k.Entries, k.Heads, k.Depth, k.Width, k.Tokens = state[0], state[1], state[2], state[3], c.In[0].Dims[1]
	k.QueryHeads, k.KeyHeads, k.Scale = c.Int("q_num_heads"), k.Heads, c.Float("scale")
	if k.Depth > 0 {
		k.KeyHeads = c.In[1].Dims[2] / k.Depth
	}
	if k.Scale == 0 {
		k.Scale = float32(1 / math.Sqrt(float64(k.Depth)))
	}
	k.Prepare(c.Team)
	return nil
}

func (k *linearAttention) Run(c *backend.Call) error {
	for i, field := range [6]*[]float32{&k.Q, &k.K, &k.V, &k.Past, &k.Decay, &k.Beta} {
		*field = ir.Data[float32](c.In[i])
	}
	k.Out, k.State = ir.Data[float32](c.Out[0]), ir.Data[float32](c.Out[1])
	if len(c.Out) > 2 {
		k.States = ir.Data[float32](c.Out[2])
	}
	k.LinearAttention.Run()
	return nil
}

type causalConv struct {
	call       *backend.Call
	activation vmath.Activation
	dilation   int
}

func (k *causalConv) Plan(c *backend.Call) error {
	k.call, k.dilation = c, max(c.Int("dilation"), 1)
	if c.Text("activation") != "none" {
		k.activation = vmath.Activation{Kind: vmath.ActSwish, Alpha: 1}
	}
	return nil
}

func (k *causalConv) Run(c *backend.Call) error {
	x, taps := c.In[0].Dims, c.In[1].Dims[2]
	c.Team.Split(k, x[0]*x[1], float64(x[0]*x[1]*taps)*(4+float64(x[2])/8))
	return nil
}

// DoRange convolves whole channels.
func (k *causalConv) DoRange(first, end, _ int) {
	c := k.call
	channels, length, taps, held := c.In[0].Dims[1], c.In[0].Dims[2], c.In[1].Dims[2], c.Out[1].Dims[2]
	in, weights, biases, past := ir.Data[float32](c.In[0]), ir.Data[float32](c.In[1]), ir.Data[float32](c.In[2]), ir.Data[float32](c.In[3])
	out, present := ir.Data[float32](c.Out[0]), ir.Data[float32](c.Out[1])
	for i := first; i < end; i++ {
		x, y, state := in[i*length:][:length], out[i*length:][:length], present[i*held:][:held]
		clear(state)
		if past != nil {
			copy(state, past[i*held:])
		}
		var bias float32
		if biases != nil {
			bias = biases[i%channels]
		}
		for t := range y {
			y[t] = bias
		}
		for index, w := range weights[i%channels*taps:][:taps] {
			tap := index * k.dilation
			early := min(held-tap, length) // outputs for which this tap falls in the state
			for t := range early {
				y[t] += w * state[tap+t]
			}
			if early < length {
				vmath.Axpy(y[early:], x[:length-early], w)
			}
		}
		kept := copy(state, state[min(length, held):])
		copy(state[kept:], x[length-(held-kept):])
	}
	done := out[first*length : end*length]
	vmath.Activate(k.activation, done, done)
}
