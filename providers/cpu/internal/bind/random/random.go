// Package random binds the operators that draw random numbers. Each runner has a stream for each node,
// which starts from the node's seed if it has one, and goes on from run to run.
package random

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	for op, draw := range map[string]sampler{"RandomNormal": normal, "RandomUniform": uniform} {
		bind.Register(op, bind.HalvesAsFloat32, drawing(draw))
		bind.Register(op+"Like", bind.HalvesAsFloat32, drawing(draw))
	}
	bind.Register("Multinomial", bind.FloatsAsFloat64, drawing(multinomial))
	bind.Register("Dropout", bind.HalvesAsFloat32, bind.ByType(0, map[tensor.DType]bind.Prepare{
		tensor.Float32: drawing(dropout[float32]),
		tensor.Float64: drawing(dropout[float64]),
	}))
}

type sampler func(c *backend.Call, s *stream) error

type stream struct {
	*rand.Rand
	draw       sampler
	cumulative []float64
}

func drawing(draw sampler) bind.Prepare {
	return func(n *ir.Node) (backend.Binding, error) {
		return backend.Binding{New: func() backend.Kernel { return &stream{Rand: rand.New(source(n)), draw: draw} }}, nil
	}
}

func source(n *ir.Node) rand.Source {
	switch seed := n.Attrs["seed"].(type) {
	case float32:
		return rand.NewPCG(uint64(math.Float32bits(seed)), 0)
	case int64:
		return rand.NewPCG(uint64(seed), 0)
	}
	return rand.NewPCG(rand.Uint64(), rand.Uint64())
}

func (*stream) Plan(*backend.Call) error { return nil }

func (s *stream) Run(c *backend.Call) error { return s.draw(c, s) }

// fill writes offset + scale*draw() to every element, and lets none pass the ceiling.
func fill[T float32 | float64](c *backend.Call, out []T, s *stream, draw func(*rand.Rand) float64, offset, scale float32, ceiling T) {
	for i := range out {
		c.Team.PollAt(i)
		out[i] = min(T(float64(offset)+float64(scale)*draw(s.Rand)), ceiling)
	}
}

func normal(c *backend.Call, s *stream) error {
	mean, scale := c.Float("mean"), c.Float("scale")
	if out := c.Out[0]; out.DType == tensor.Float32 {
		fill(c, ir.Data[float32](out), s, (*rand.Rand).NormFloat64, mean, scale, float32(math.Inf(1)))
	} else {
		fill(c, ir.Data[float64](out), s, (*rand.Rand).NormFloat64, mean, scale, math.Inf(1))
	}
	return nil
}

// uniform stays below its upper bound, which rounding could otherwise reach.
func uniform(c *backend.Call, s *stream) error {
	low, high := min(c.Float("low"), c.Float("high")), max(c.Float("low"), c.Float("high"))
	if out := c.Out[0]; out.DType == tensor.Float32 {
		fill(c, ir.Data[float32](out), s, (*rand.Rand).Float64, low, high-low, math.Nextafter32(high, low))
	} else {
		fill(c, ir.Data[float64](out), s, (*rand.Rand).Float64, low, high-low, math.Nextafter(float64(high), float64(low)))
	}
	return nil
}

func multinomial(c *backend.Call, s *stream) error {
	logits, out := ir.Data[float64](c.In[0]), c.Out[0]
	classes, samples := c.In[0].Dims[1], out.Dims[1]
	for row := range out.Dims[0] {
		line := logits[row*classes:][:classes]
		largest, total := math.Inf(-1), 0.0
		for i, logit := range line {
			c.Team.PollAt(i)
			largest = max(largest, logit)
		}
		if cap(s.cumulative) < classes {
			s.cumulative = make([]float64, classes)
		}
		s.cumulative = s.cumulative[:0]
		for i, logit := range line {
			c.Team.PollAt(row*classes + i)
			total += math.Exp(logit - largest)
			s.cumulative = append(s.cumulative, total)
		}
		if math.IsNaN(total) {
			return fmt.Errorf("row %d is no distribution: its largest log-probability is %v", row, largest)
		}
		for i := row * samples; i < (row+1)*samples; i++ {
			c.Team.PollAt(i)
			// The point is above 0 and at most the total, so it never falls to an impossible class.
			class, _ := slices.BinarySearch(s.cumulative, (1-s.Float64())*total)
			if out.DType == tensor.Int32 {
				ir.Data[int32](out)[i] = int32(class)
			} else {
				ir.Data[int64](out)[i] = int64(class)
			}
		}
	}
	return nil
}

func dropout[T float32 | float64](c *backend.Call, s *stream) error {
	ratio := 0.5
	if c.In[2].Int(0) == 0 {
		ratio = 0
	} else if c.In[1] != nil {
		ratio = c.In[1].Float(0)
	}
	if !(ratio >= 0 && ratio < 1) {
		return fmt.Errorf("ratio %v is not in [0, 1)", ratio)
	}
	out, mask, scale := ir.Data[T](c.Out[0]), ir.Data[bool](c.Out[1]), T(1/(1-ratio))
	for i, x := range ir.Data[T](c.In[0]) {
		c.Team.PollAt(i)
		kept := ratio == 0 || s.Float64() >= ratio
		out[i] = 0
		if kept {
			out[i] = x * scale
		}
		if mask != nil {
			mask[i] = kept
		}
	}
	return nil
}
