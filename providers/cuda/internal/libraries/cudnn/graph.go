package cudnn

import (
	"math"

	"github.com/ortgo/ortgo/internal/opspec/window"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
)

// shape is all that a plan depends on.
type shape struct {
	mode                    libraries.Mode
	images, groups, in, out int
	height, width           window.Axis
	// fusion is empty for a convolution alone. Any other has a bias.
	fusion   libraries.Fusion
	residual bool
}

// The identities of a graph's tensors.
const (
	idX = 1 + iota
	idW
	idY
	idBias
	idResidual
	idConvolved
	idWithResidual
	idWithBias
)

// alignment is what the library is told of every address.
const alignment = 32

// builder makes descriptors, and lists them for destruction.
type builder struct {
	*handle
	made []uintptr
}

func (b *builder) add(kind uintptr) uintptr {
	b.made = append(b.made, b.create(kind))
	return b.made[len(b.made)-1]
}

func (b *builder) epiloguePass(descriptor uintptr) uintptr {
	b.Do(finalize, descriptor)
	return descriptor
}

// graph is convolution, residual, bias and activation, in the order that the precompiled engines match.
// They want a residual in any case, so Y stands in for a missing one, with a scale of 0.
func (b *builder) graph(s shape) uintptr {
	element := int32(typeFloat32)
	if s.mode == libraries.Float16 {
		element = typeFloat16
	}
	channels := s.groups * s.out
	result := func(id int) uintptr {
		if id >= idConvolved {
			return b.tensor(id, typeFloat32, s.images, channels, s.height.Out, s.width.Out)
		}
		return b.tensor(id, element, s.images, channels, s.height.Out, s.width.Out)
	}
	x := b.tensor(idX, element, s.images, s.groups*s.in, s.height.In, s.width.In)
	w := b.tensor(idW, element, channels, s.in, s.height.Kernel, s.width.Kernel)
	y := result(idY)
	if s.fusion == 0 {
		return b.join(b.convolve(s, x, w, y))
	}
	convolved, withResidual, withBias, scale := result(idConvolved), result(idWithResidual), y, float32(0)
	if s.residual {
		scale = 1
	}
	if s.fusion == libraries.Relu {
		withBias = result(idWithBias)
	}
	operations := []uintptr{
		b.convolve(s, x, w, convolved),
		b.pointwise(modeAdd, convolved, result(idResidual), scale, withResidual),
		b.pointwise(modeAdd, withResidual, b.tensor(idBias, element, 1, channels, 1, 1), 1, withBias),
	}
	if s.fusion == libraries.Relu {
		operations = append(operations, b.pointwise(modeRelu, withBias, 0, 1, y))
	}
	return b.join(operations...)
}

// tensor has its channels innermost, though the library lists them second.
func (b *builder) tensor(id int, element int32, images, channels, height, width int) uintptr {
	h, t := b.handle, b.add(tensorKind)
	tensorType.set(h, t, element)
	tensorDims.set(h, t, images, channels, height, width)
	tensorStrides.set(h, t, height*width*channels, 1, width*channels, channels)
	tensorID.set(h, t, id)
	tensorAlignment.set(h, t, alignment)
	if id >= idConvolved {
		tensorIsVirtual.set(h, t, true)
	}
	return b.epiloguePass(t)
}

func (b *builder) convolve(s shape, x, w, y uintptr) uintptr {
	h, convolution, operation := b.handle, b.add(convolutionKind), b.add(convolutionOperationKind)
	convolutionPrecision.set(h, convolution, typeFloat32)
	convolutionMode.set(h, convolution, crossCorrelation)
	convolutionAxes.set(h, convolution, 2)
	convolutionPadBefore.set(h, convolution, s.height.PadBefore, s.width.PadBefore)
	convolutionPadAfter.set(h, convolution, s.height.PadBefore, s.width.PadBefore)
	convolutionDilations.set(h, convolution, s.height.Dilation, s.width.Dilation)
	convolutionStrides.set(h, convolution, s.height.Stride, s.width.Stride)
	forwardX.set(h, operation, x)
	forwardW.set(h, operation, w)
	forwardY.set(h, operation, y)
	forwardConvolution.set(h, operation, b.epiloguePass(convolution))
	forwardAlpha.set(h, operation, 1)
	forwardBeta.set(h, operation, 0)
	return b.epiloguePass(operation)
}

func (b *builder) pointwise(mode int32, x, addend uintptr, scale float32, y uintptr) uintptr {
	h, function, operation := b.handle, b.add(pointwiseKind), b.add(pointwiseOperationKind)
	pointwiseMode.set(h, function, mode)
	pointwisePrecision.set(h, function, typeFloat32)
	if mode == modeRelu {
		pointwiseNaN.set(h, function, propagateNaN)
		reluLow.set(h, function, 0)
		reluHigh.set(h, function, math.MaxFloat32)
		reluSlope.set(h, function, 0)
	}
	operationPointwise.set(h, operation, b.epiloguePass(function))
	operationX.set(h, operation, x)
	operationY.set(h, operation, y)
	operationScaleOfX.set(h, operation, 1)
	operationScaleOfB.set(h, operation, scale)
	if mode == modeAdd {
		operationB.set(h, operation, addend)
	}
	return b.epiloguePass(operation)
}

func (b *builder) join(operations ...uintptr) uintptr {
	graph := b.add(graphKind)
	graphOperations.set(b.handle, graph, operations...)
	graphHandle.set(b.handle, graph, b.handle.handle)
	return b.epiloguePass(graph)
}
