// Package quantized binds the operators of quantised models.
package quantized

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/minifloat"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/convert"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/quant"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register("QuantizeLinear", bind.Exact, prepareLinear)
	bind.Register("DequantizeLinear", bind.Exact, prepareLinear)
}

const (
	// piece is the number of elements that are converted at once, where no kernel does it in one pass.
	piece = 1024
	// longestRun keeps calls to assembly short.
	longestRun = 16 << 10
)

// flipOf makes bytes of a type unsigned.
func flipOf(dtype tensor.DType) uint8 {
	if dtype == tensor.Int8 {
		return quant.SignBit
	}
	return 0
}

// keepLayout lets an elementwise kernel treat its first input and output as flat.
func keepLayout(c *backend.Call, order []int) []int {
	order = dims.Order(order, c.In[0].Dims, c.In[0].Strides)
	c.Require(0, order)
	c.Arrange(0, order)
	return order
}

// linear is QuantizeLinear or DequantizeLinear. It sees a tensor as [outer, length, inner] around the axis.
type linear struct {
	quantizes      bool
	dtype          tensor.DType
	widen, narrow  convert.Func
	integer, bytes bool
	low, high      float32
	precision      tensor.DType

	call          *backend.Call
	order         []int
	length, inner int
	block         int // 0 unless the scales are blocked
	scales, zeros []float32
	threads       []pieces
}

// pieces are a thread's memory.
type pieces struct{ values, scales [piece]float32 }

func prepareLinear(n *ir.Node) (_ backend.Binding, err error) {
	k := linear{quantizes: n.Op == "QuantizeLinear", dtype: n.In[0].DType(), precision: tensor.DType(n.Int("precision"))}
	if k.quantizes {
		k.dtype = n.Out[0].DType()
	}
	if k.precision == tensor.Undefined {
		k.precision = tensor.Float32
	}
	low, high, integer := ir.IntegerRange(k.dtype)
	k.low, k.high, k.integer = float32(low), float32(high), integer
	k.bytes = (k.dtype == tensor.Int8 || k.dtype == tensor.Uint8) && k.precision == tensor.Float32
	k.widen, err = convert.Between(k.dtype, tensor.Float32, convert.Rules{})
	if err != nil {
		return backend.Binding{}, err
	}
	k.narrow, err = convert.Between(tensor.Float32, k.dtype, convert.Rules{Overflow: !n.Flag("saturate")})
	return backend.Binding{Strided: true, New: func() backend.Kernel { own := k; return &own }}, err
}

func (k *linear) Plan(c *backend.Call) error {
	x, scales := c.In[0], c.In[1].Count()
	k.call, k.length, k.inner, k.block = c, 1, x.Count(), 0
	c.Require(1, nil)
	if c.In[2] != nil {
		c.Require(2, nil)
		c.ReserveScratch(4 * scales)
	}
	if scales == 1 {
		k.order = keepLayout(c, k.order)
	} else {
		axis := dims.ClampAxis(c.Int("axis"), x.Rank())
		k.length, k.inner, k.block = x.Dims[axis], dims.Count(x.Dims[axis+1:]), c.Int("block_size")
		c.Require(0, nil)
	}
	if k.threads == nil && (!k.bytes || scales > 1) {
		k.threads = make([]pieces, c.Team.Size())
	}
	return nil
}

func (k *linear) Run(c *backend.Call) error {
	k.scales = ir.Data[float32](c.In[1])
	if c.In[2] != nil {
		k.zeros = unsafe.Slice((*float32)(c.Scratch()), len(k.scales))
		for done := 0; done < len(k.zeros); done += longestRun {
			c.Team.Poll()
			k.widen(unsafe.Pointer(&k.zeros[done]), unsafe.Add(c.In[2].Ptr(), done*k.dtype.Size()), min(longestRun, len(k.zeros)-done))
		}
	}
	count, each := c.In[0].Count(), 2.0
	if k.bytes && len(k.scales) == 1 {
		each = 0.1
	} else if k.vectorised() {
		each = 0.4
	}
	c.Team.Split(k, count, each*float64(count))
	return nil
}

// locate returns the index of an element's scale, and how many elements from there on have that
// same one or, if step is 1, the ones after it.
func (k *linear) locate(element int) (index, step, count int) {
	line, within := element/k.inner, element%k.inner
	outer, along := line/k.length, line%k.length
	if k.block == 0 {
		if k.inner == 1 {
			return along, 1, k.length - along
		}
		return along, 0, k.inner - within
	}
	index = outer*((k.length-1)/k.block+1) + along/k.block
	if k.inner == 1 {
		return index, 0, min(k.block-along%k.block, k.length-along)
	}
	return index*k.inner + within, 1, k.inner - within
}

func (k *linear) DoRange(first, end, thread int) {
	wide, narrow := k.call.Out[0], k.call.In[0]
	if k.quantizes {
		wide, narrow = narrow, wide
	}
	floats := ir.Data[float32](wide)
	for first < end {
		index, step, count := k.locate(first)
		count = min(count, end-first, longestRun)
		stored := unsafe.Add(narrow.Ptr(), first*k.dtype.Size())
		if k.bytes && (step == 0 || len(k.scales) == 1) {
			k.convertBytes(floats[first:][:count], unsafe.Slice((*byte)(stored), count), index)
		} else if k.quantizes {
			count = min(count, piece)
			k.quantize(floats[first:][:count], stored, index, step, &k.threads[thread])
		} else {
			count = min(count, piece)
			k.dequantize(floats[first:][:count], stored, index, step)
		}
		first += count
	}
}

func (k *linear) zero(index int) float32 {
	if k.zeros == nil {
		return 0
	}
	return k.zeros[index]
}

func (k *linear) convertBytes(floats []float32, bytes []byte, index int) {
	code := quant.Code{Scale: k.scales[index], Zero: uint8(k.zero(index) - k.low), Flip: flipOf(k.dtype)}
	if k.quantizes {
		code.Quantize(bytes, floats)
	} else {
		code.Dequantize(floats, bytes)
	}
}

// shortestVector is the fewest elements that are worth several calls to vector kernels.
const shortestVector = 16

func (k *linear) vectorised() bool { return k.integer && k.precision == tensor.Float32 }

func (k *linear) dequantize(floats []float32, stored unsafe.Pointer, index, step int) {
	k.widen(unsafe.Pointer(&floats[0]), stored, len(floats))
	switch {
	case len(floats) < shortestVector:
		for i, value := range floats {
			floats[i] = (value - k.zero(index+i*step)) * k.scales[index+i*step]
		}
	case step == 0:
		vmath.Rescale(floats, floats, k.zero(index), k.scales[index], negativeZero)
	default:
		if k.zeros != nil {
			vmath.SubRuns(floats, floats, k.zeros[index:][:len(floats)])
		}
		vmath.MulRuns(floats, floats, k.scales[index:][:len(floats)])
	}
}

// Adding negativeZero changes no number, not even the sign of a zero.
var negativeZero = math.Float32frombits(1 << 31)

// roundVectors leaves the integers for some floats in memory.values. It fails if they hold NaN, which the vector kernels would keep.
func (k *linear) roundVectors(floats []float32, index, step int, memory *pieces) bool {
	values, scales := memory.values[:len(floats)], k.scales[index:]
	if step == 0 {
		scales = memory.scales[:len(floats)]
		scales[0] = k.scales[index]
		for done := 1; done < len(scales); done *= 2 {
			copy(scales[done:], scales[:done])
		}
	}
	vmath.DivRuns(values, floats, scales[:len(floats)])
	vmath.Round(&values[0], &values[0], len(values))
	if step == 0 {
		vmath.ScaleShift(values, values, 1, k.zero(index))
	} else if k.zeros != nil {
		vmath.AddRuns(values, values, k.zeros[index:][:len(values)])
	}
	vmath.Activate(vmath.Activation{Kind: vmath.ActClip, Alpha: k.low, Beta: k.high}, values, values)
	return !math.IsNaN(float64(vmath.Sum(values)))
}

func (k *linear) quantize(floats []float32, stored unsafe.Pointer, index, step int, memory *pieces) {
	aside := &memory.values
	if k.vectorised() && len(floats) >= shortestVector && k.roundVectors(floats, index, step, memory) {
		k.narrow(stored, unsafe.Pointer(aside), len(floats))
		return
	}
	for i, value := range floats {
		zero, quotient := k.zero(index+i*step), k.divide(value, k.scales[index+i*step])
		if k.integer {
			quotient = quant.Round(quotient, k.low-zero, k.high-zero)
		}
		aside[i] = quotient
		if k.zeros != nil {
			aside[i] += zero
		}
	}
	k.narrow(stored, unsafe.Pointer(aside), len(floats))
}

func (k *linear) divide(value, scale float32) float32 {
	format := minifloat.Float16
	switch k.precision {
	case tensor.Float32:
		return value / scale
	case tensor.Float64:
		if quotient := float64(value) / float64(scale); k.integer {
			return float32(math.RoundToEven(quotient))
		}
		return value / scale
	case tensor.BFloat16:
		format = minifloat.BFloat16
	}
	round := func(x float32) float32 { return format.Float32(format.FromFloat32(x, false)) }
	return round(round(value) / round(scale))
}
