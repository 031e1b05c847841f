package ops

import (
	"errors"
	"fmt"
	"maps"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// longestTransform bounds the tables of a Fourier transform, which do not lie in the arena.
const longestTransform = 1 << 26

func init() {
	flags := schema.Attrs{"inverse": schema.OneOf(0, 1), "onesided": schema.OneOf(0, 1)}
	outputType := schema.Attrs{"output_datatype": int(tensor.Float32)}
	schema.Register(
		schema.Def{Op: "DFT", Since: 17, Sig: "T:float index? -> T", Attrs: flags.With(schema.Attrs{"axis": 1}),
			Lower: func(b *schema.Builder, n *ir.Node) []*ir.Value {
				attrs := ir.Attrs{"inverse": n.Int("inverse"), "onesided": n.Int("onesided")}
				return results(b.Add("DFT", attrs, n.In[0], n.In[1], b.Int(n.Int("axis"))))
			}},
		schema.Def{Op: "DFT", Since: 20, Sig: "T:float index?! int64?! -> T", Attrs: flags, Shape: dftShape},
		schema.Def{Op: "STFT", Since: 17, Batch: schema.FirstAxis, Sig: "T:float index! T? index?! -> T",
			Attrs: schema.Attrs{"onesided": schema.OneOf(1, 0)}, Shape: stftShape},
		schema.Def{Op: "MelWeightMatrix", Since: 17, Sig: "index! index! index float float -> float64",
			Attrs: outputType, Lower: castFromFloat64, Shape: melShape},
	)
	taper := func(op string, since int, coefficients schema.Attrs) schema.Def {
		return schema.Def{Op: op, Since: since, Sig: "index! -> _", Check: checkTaper, Lower: lowerTaper, Shape: taperShape,
			Attrs: outputType.With(schema.Attrs{"periodic": schema.OneOf(1, 0)}).With(coefficients)}
	}
	for _, op := range []string{"HannWindow", "HammingWindow", "BlackmanWindow"} {
		schema.Register(taper(op, 17, nil))
	}
	schema.Register(taper("HammingWindow", 29, schema.Attrs{"alpha": 0.54, "beta": 0.46}))
}

// checkTaper types the two forms of a window that lowerTaper leaves.
func checkTaper(n *ir.Node) error {
	n.Out[0].Type.DType = tensor.Float64
	if n.Int("output_datatype") == int(tensor.Float32) {
		n.Out[0].Type.DType = tensor.Float32
	}
	return nil
}

// lowerTaper spares the usual type a temporary of twice its size.
func lowerTaper(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.Int("output_datatype") == int(tensor.Float32) {
		return nil
	}
	return castFromFloat64(b, n)
}

// castFromFloat64 leaves only the float64 form of an operator that has an output_datatype.
func castFromFloat64(b *schema.Builder, n *ir.Node) []*ir.Value {
	to := n.Int("output_datatype")
	if to == int(tensor.Float64) {
		return nil
	}
	attrs := maps.Clone(n.Attrs)
	attrs["output_datatype"] = int(tensor.Float64)
	return results(b.Add("Cast", ir.Attrs{"to": to}, b.AddInOpset(n.Version, n.Op, attrs, n.In...)))
}

// lengthOperand reads a single number that is at least least, or returns otherwise if it is omitted.
func lengthOperand(o *ir.Operand, name string, least, otherwise int) (int, error) {
	if o != nil {
		if o.Count() != 1 {
			return 0, fmt.Errorf("%s has shape %v, but must be a single number", name, o.Dims)
		}
		otherwise = o.Int(0)
	}
	if otherwise < least {
		return 0, fmt.Errorf("%s is %d, but must be at least %d", name, otherwise, least)
	}
	return otherwise, nil
}

// spectrumBins checks a forward transform, and returns the number of frequencies in its result.
func spectrumBins(c *ir.Call, length, parts int) (int, error) {
	switch {
	case parts != 1 && parts != 2:
		return 0, fmt.Errorf("the last dimension is %d, but must be 1 for a real signal or 2 for a complex one", parts)
	case length > longestTransform:
		return 0, fmt.Errorf("a transform of length %d is longer than %d", length, longestTransform)
	case !c.Flag("onesided"):
		return length, nil
	case c.Flag("inverse") && parts == 1:
		return 0, errors.New("a one-sided inverse needs a complex input")
	case c.Flag("inverse"):
		return length, nil
	case parts == 2 && c.Op == "DFT":
		return 0, errors.New("a one-sided transform needs a real input")
	}
	return length/2 + 1, nil
}

func dftShape(c *ir.Call) error {
	in, y := c.In[0].Dims, c.Out[0]
	axis, err := lengthOperand(c.In[2], "axis", -len(in), -2)
	if err != nil {
		return err
	}
	axis, err = dims.Axis(axis, len(in))
	if err != nil || axis == len(in)-1 {
		return fmt.Errorf("the axis must be one of the first %d, since the last holds the real and imaginary parts", len(in)-1)
	}
	length, parts := in[axis], 2
	if c.Flag("onesided") && c.Flag("inverse") {
		length, parts = 2*(length-1), 1
	}
	length, err = lengthOperand(c.In[1], "dft_length", 1, length)
	if err != nil {
		return err
	}
	y.SetDims(in...)
	y.Dims[len(in)-1] = parts
	y.Dims[axis], err = spectrumBins(c, length, in[len(in)-1])
	return err
}

func stftShape(c *ir.Call) error {
	in, window, parts := c.In[0].Dims, c.In[2], 1
	if len(in) == 3 {
		parts = in[2]
	} else if len(in) != 2 { // PyTorch's exporter leaves out the last axis
		return fmt.Errorf("the signal has shape %v, but must be [batch, length, 1 or 2]", in)
	}
	step, err := lengthOperand(c.In[1], "frame_step", 1, 0)
	if err != nil {
		return err
	}
	length := in[1]
	if window != nil {
		length = window.Count()
	}
	length, err = lengthOperand(c.In[3], "frame_length", 1, length)
	if err != nil {
		return err
	}
	if window != nil && (window.Rank() != 1 || window.Count() != length) {
		return fmt.Errorf("the window has shape %v, but frames have length %d", window.Dims, length)
	}
	if length > in[1] {
		return fmt.Errorf("a frame of %d is longer than the signal of %d", length, in[1])
	}
	bins, err := spectrumBins(c, length, parts)
	c.Out[0].SetDims(in[0], (in[1]-length)/step+1, bins, 2)
	return err
}

func taperShape(c *ir.Call) error {
	size, err := lengthOperand(c.In[0], "size", 0, 0)
	c.Out[0].SetDims(size)
	return err
}

func melShape(c *ir.Call) error {
	for _, in := range c.In {
		if in.Count() != 1 {
			return errors.New("every input must be a single number")
		}
	}
	bands, err := lengthOperand(c.In[0], "num_mel_bins", 0, 0)
	if err != nil {
		return err
	}
	length, err := lengthOperand(c.In[1], "dft_length", 0, 0)
	c.Out[0].SetDims(length/2+1, bands)
	return err
}
