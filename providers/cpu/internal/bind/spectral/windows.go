package spectral

import (
	"fmt"
	"math"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register("HannWindow", bind.Exact, cosineWindow(0.5, 0.5, 0))
	bind.Register("HammingWindow", bind.Exact, func(n *ir.Node) (backend.Binding, error) {
		if !n.Has("alpha") { // before opset 29
			return cosineWindow(25.0/46, 21.0/46, 0)(n)
		}
		return cosineWindow(float64(n.Float("alpha")), float64(n.Float("beta")), 0)(n)
	})
	bind.Register("BlackmanWindow", bind.Exact, cosineWindow(0.42, 0.5, 0.08))
	bind.Register("MelWeightMatrix", bind.Exact, bind.Simple(melWeights))
}

func cosineWindow(a0, a1, a2 float64) bind.Prepare {
	return bind.Simple(func(c *backend.Call) error {
		if out := c.Out[0]; out.DType == tensor.Float32 {
			writeCosines(c, ir.Data[float32](out), a0, a1, a2)
		} else {
			writeCosines(c, ir.Data[float64](out), a0, a1, a2)
		}
		return nil
	})
}

func writeCosines[F float32 | float64](c *backend.Call, y []F, a0, a1, a2 float64) {
	period := len(y) - 1 + c.Int("periodic")
	for i := range y {
		c.Team.PollAt(i)
		angle := math.Pi // a symmetric window of one element is its own centre
		if period > 0 {
			angle = 2 * math.Pi * float64(i) / float64(period)
		}
		y[i] = F(a0 - a1*math.Cos(angle) + a2*math.Cos(2*angle))
	}
}

func melWeights(c *backend.Call) error {
	y, bins, bands := ir.Data[float64](c.Out[0]), c.Out[0].Dims[0], c.Out[0].Dims[1]
	length, rate, low, high := c.In[1].Float(0), c.In[2].Float(0), c.In[3].Float(0), c.In[4].Float(0)
	if !(rate > 0 && low >= 0 && low <= high) {
		return fmt.Errorf("a band from %v to %v Hz at a rate of %v is not valid", low, high, rate)
	}
	// The mel scale is linear in this logarithm. The standard divides it by one more than the edges need.
	start, end := math.Log1p(low/700), math.Log1p(high/700)
	edge := func(i int) float64 {
		hertz := low
		if i > 0 {
			hertz = 700 * math.Expm1(start+(end-start)*float64(i)/float64(bands+2))
		}
		return math.Floor((length + 1) * hertz / rate)
	}
	if !(edge(bands+1) <= float64(bins) && edge(bands) < float64(bins)) {
		return fmt.Errorf("an upper edge of %v Hz lies beyond the spectrum at a rate of %v", high, rate)
	}
	bind.Clear(c, y)
	for band := range bands {
		c.Team.Poll()
		left, peak, right := int(edge(band)), int(edge(band+1)), int(edge(band+2))
		for bin := left; bin < peak; bin++ {
			c.Team.PollAt(bin)
			y[bin*bands+band] = float64(bin-left) / float64(peak-left)
		}
		y[peak*bands+band] = 1
		for bin := peak + 1; bin < right; bin++ {
			c.Team.PollAt(bin)
			y[bin*bands+band] = float64(right-bin) / float64(right-peak)
		}
	}
	return nil
}
