package gpu

import (
	"strings"

	"github.com/ortgo/ortgo/tensor"
)

// Kernels only move their 16-bit floats, but for these instructions. Each has a twin with the same operands.
var toBFloat16 = strings.NewReplacer(
	"cvt.f32.f16 ", "cvt.f32.bf16 ",
	"cvt.rn.f16.f32 ", "cvt.rn.bf16.f32 ",
	"cvt.rn.f16x2.f32 ", "cvt.rn.bf16x2.f32 ",
	".f32.f16.f16.f32 ", ".f32.bf16.bf16.f32 ",
)

// WithBFloat16 turns PTX for sm_80 whose kernels take float16 into the same for bfloat16.
func WithBFloat16(ptx []byte) []byte { return []byte(toBFloat16.Replace(string(ptx))) }

// IsHalf reports whether kernels take a type as their Half. In one session only one of the two reaches them.
func IsHalf(dtype tensor.DType) bool { return dtype == tensor.Float16 || dtype == tensor.BFloat16 }
