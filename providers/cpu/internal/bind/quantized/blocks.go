package quantized

import (
	"fmt"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/nbits"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	bind.Register("com.microsoft.MatMulNBits", bind.HalvesAsFloat32, prepareMatMulNBits)
	bind.Register("com.microsoft.GatherBlockQuantized", bind.HalvesAsFloat32, bind.Dense[gatherBlocks])
}

// The inputs of MatMulNBits.
const (
	nbitsWeights = 1
	nbitsScales  = 2
	nbitsZeros   = 3
	nbitsBias    = 5
)

// int8Accuracy is the accuracy_level with which a model allows its activations to be rounded to bytes.
const int8Accuracy = 4

func nbitsShape(n *ir.Node) nbits.Shape {
	return nbits.Shape{Depth: n.Int("K"), Columns: n.Int("N"), Bits: n.Int("bits"), Block: n.Int("block_size")}
}

func nbitsSource(in []*ir.Operand) nbits.Source {
	source := nbits.Source{Data: ir.Data[byte](in[nbitsWeights]), Scales: ir.Data[float32](in[nbitsScales])}
	if zeros := in[nbitsZeros]; zeros != nil && zeros.DType == tensor.Uint8 {
		source.PackedZeros = ir.Data[byte](zeros)
	} else {
		source.Zeros = ir.Data[float32](zeros)
	}
	return source
}

func prepareMatMulNBits(n *ir.Node) (backend.Binding, error) {
	// The shape rule checks the constants, on a call with a single row.
	call := ir.Call{Node: n, In: make([]*ir.Operand, len(n.In)), Out: []*ir.Operand{{}}}
	call.In[0] = &ir.Operand{Dims: []int{n.Int("K")}}
	var absorbed []int
	for input := nbitsWeights; input <= nbitsZeros; input++ {
		if v := n.In[input]; v.IsConst() {
			call.In[input], absorbed = ir.OperandOf(v.Const), append(absorbed, input)
		} else if v != nil {
			return backend.Binding{New: func() backend.Kernel {
				return &matMulNBits{plan: nbits.Plan{Weights: new(nbits.Weights)}, varying: true}
			}}, nil
		}
	}
	if err := schema.Of(n).Shape(&call); err != nil {
		return backend.Binding{}, err
	}
	type reading struct {
		nbits.Shape
		scales, zeros *ir.Value
	}
	weights, err := ir.Pack(n.In[nbitsWeights], reading{nbitsShape(n), n.In[nbitsScales], n.In[nbitsZeros]}, nbitsBytes(n), func() *nbits.Weights {
		return nbits.PackConstant(nbitsShape(n), nbitsSource(call.In))
	})
	return backend.Binding{Absorbed: absorbed, New: func() backend.Kernel { return &matMulNBits{plan: nbits.Plan{Weights: weights}} }}, err
}

type matMulNBits struct {
	plan      nbits.Plan
	varying   bool // the weights are packed on every run
	workspace int
}

func (k *matMulNBits) Plan(c *backend.Call) error {
	if k.varying {
		if err := c.ReserveTables(nbitsBytes(c.Node)); err != nil {
			return err
		}
		k.plan.Weights.Reserve(c.Team, nbitsShape(c.Node), c.In[nbitsZeros] != nil)
	}
	k.plan.Int8 = c.Int("accuracy_level") == int8Accuracy
	k.workspace = k.plan.Prepare(c.Team, c.In[0].Count()/k.plan.Weights.Depth)
	c.ReserveScratch(4 * k.workspace)
	return nil
}

func (k *matMulNBits) Run(c *backend.Call) error {
	if k.varying {
		k.plan.Weights.Pack(c.Team, nbitsSource(c.In))
	}
	k.plan.In, k.plan.Out, k.plan.Bias = ir.Data[float32](c.In[0]), ir.Data[float32](c.Out[0]), ir.Data[float32](c.In[nbitsBias])
	if k.workspace > 0 {
		k.plan.Workspace = unsafe.Slice((*float32)(c.Scratch()), k.workspace)
	}
	k.plan.Run()
	return nil
}

// gatherBlocks sees its table as [outer, length, inner] around the gathered axis, and likewise around the quantised one.
type gatherBlocks struct {
	bits                   int // that a value takes in memory
	length, inner          int
	block, along, stride   int
	blocks, zeroRowEntries int
}

func (k *gatherBlocks) Plan(c *backend.Call) error {
	table := c.In[0]
	k.bits = 8
	if table.DType == tensor.Uint8 {
		k.bits = c.Int("bits")
	}
	c.Temp[0] = append(c.Temp[0][:0], table.Dims...)
	shape := c.Temp[0]
	shape[len(shape)-1] *= 8 / k.bits
	gathered, blocked := dims.ClampAxis(c.Int("gather_axis"), len(shape)), dims.ClampAxis(c.Int("quantize_axis"), len(shape))
	k.length, k.inner = shape[gathered], dims.Count(shape[gathered+1:])
	k.block, k.along, k.stride = c.Int("block_size"), shape[blocked], dims.Count(shape[blocked+1:])
	k.blocks = c.In[2].Dims[blocked]
	k.zeroRowEntries = (k.blocks*k.bits + 7) / 8 * 8 / k.bits
	return nil
}

func (k *gatherBlocks) Run(c *backend.Call) error {
	indices, out := c.In[1], ir.Data[float32](c.Out[0])
	count, meter := indices.Count(), c.Team.Meter()
	for slice := range len(out) / k.inner {
		index := indices.Int(slice % count)
		if index < -k.length || index >= k.length {
			return fmt.Errorf("index %d is out of range for an axis of size %d", indices.Int64(slice%count), k.length)
		}
		k.dequantize(c, &meter, out[slice*k.inner:][:k.inner], (slice/count*k.length+(index+k.length)%k.length)*k.inner)
	}
	return nil
}

// dequantize reads consecutive values of the table.
func (k *gatherBlocks) dequantize(c *backend.Call, meter *pool.Meter, out []float32, first int) {
	table, scales, zeros, dtype := ir.Data[byte](c.In[0]), ir.Data[float32](c.In[2]), ir.Data[byte](c.In[3]), c.In[0].DType
	value := func(packed []byte, index int) float32 {
		if dtype == tensor.Int4 {
			return float32(int8(packed[index]))
		}
		return float32(nbits.Field(packed, index, k.bits))
	}
	for len(out) > 0 {
		line, within := first/k.stride, first%k.stride
		outer, along, run := line/k.along, line%k.along, 1
		if k.stride == 1 {
			run = min(k.block-along%k.block, k.along-along, len(out), longestRun)
		}
		scale, zero := scales[(outer*k.blocks+along/k.block)*k.stride+within], float32(0)
		if zeros != nil {
			zero = value(zeros, (outer*k.zeroRowEntries+along/k.block)*k.stride+within)
		} else if dtype == tensor.Uint8 {
			zero = float32(int(1) << (k.bits - 1))
		}
		for i := range run {
			out[i] = (value(table, first+i) - zero) * scale
		}
		meter.Advance(20 + 2*run)
		out, first = out[run:], first+run
	}
}

// nbitsBytes is roughly the size of the packed weights, with a scale and a zero point for each block.
func nbitsBytes(n *ir.Node) int64 {
	block := n.Int("block_size")
	return limit.Product(n.Int("N")+64, (n.Int("K")+block-1)/block, block*n.Int("bits")/8+8)
}
