// Package quant has the kernels of quantised models: conversions, products with blocks of weights, and products of bytes.
package quant

//go:generate go run ../ptxgen

import (
	"embed"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
)

//go:embed ptx
var ptx embed.FS

var (
	linearModule                     = gpu.NewModule(ptx, "linear")
	quantizeKernel, dequantizeKernel = linearModule.Kernel("quantize"), linearModule.Kernel("dequantize")
	spansKernel, spannedKernel       = linearModule.Kernel("find_spans"), linearModule.Kernel("quantize_spanned")
	gatherKernel                     = linearModule.Kernel("gather_blocks")
)

// Linear converts with given scales. The caller fills in Params.
type Linear struct{ gpu.Launch[LinearParams] }

// Quantize turns the floats into integers.
func (k *Linear) Quantize(q *gpu.Queue) error {
	return k.RunEach(q, quantizeKernel, int(k.Params.Count), threads)
}

// Dequantize turns the integers into floats.
func (k *Linear) Dequantize(q *gpu.Queue) error {
	return k.RunEach(q, dequantizeKernel, int(k.Params.Count), threads)
}

// DynamicScratch is the memory that Dynamic needs.
const DynamicScratch = 2 * 4 * threads

// Dynamic quantises to the unsigned bytes that span a tensor. The caller fills in Params, but for the spans.
type Dynamic struct{ gpu.Launch[DynamicParams] }

// Run finds the span of each block's elements, and then has every block join those.
func (k *Dynamic) Run(q *gpu.Queue, scratch param.Pointer) error {
	const perThread = 8
	blocks := max(gpu.CeilDiv(int(k.Params.Count), perThread*threads), 1)
	k.Params.Spans, k.Params.SpanCount = scratch, int32(min(blocks, threads))
	if err := k.RunEach(q, spansKernel, min(blocks, threads)*threads, threads); err != nil {
		return err
	}
	return k.RunEach(q, spannedKernel, blocks*threads, threads)
}

// Gather dequantises the parts of a table that indices name. The caller fills in Params.
type Gather struct{ gpu.Launch[GatherParams] }

// Run puts it on the queue.
func (k *Gather) Run(q *gpu.Queue) error {
	return k.RunEach(q, gatherKernel, int(k.Params.Count), threads)
}
