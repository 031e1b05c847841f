//go:build !noasm

package convert

import (
	"github.com/ortgo/ortgo/internal/platform/isa"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	neon := map[pair]vectorFuncs{}
	for p, kernel := range map[pair]func(dst, src *byte, n int){
		{tensor.Uint8, tensor.Float32}:    castUint8ToFloat32x16NEON,
		{tensor.Int8, tensor.Float32}:     castInt8ToFloat32x16NEON,
		{tensor.Int32, tensor.Float32}:    castInt32ToFloat32x16NEON,
		{tensor.Float16, tensor.Float32}:  castFloat16ToFloat32x16NEON,
		{tensor.BFloat16, tensor.Float32}: castBFloat16ToFloat32x16NEON,
		{tensor.Float32, tensor.Uint8}:    castFloat32ToUint8x16NEON,
		{tensor.Float32, tensor.Int8}:     castFloat32ToUint8x16NEON,
		{tensor.Float32, tensor.Int32}:    castFloat32ToInt32x16NEON,
		{tensor.Float32, tensor.Int64}:    castFloat32ToInt64x16NEON,
		{tensor.Float32, tensor.Float16}:  castFloat32ToFloat16x16NEON,
		{tensor.Float32, tensor.BFloat16}: castFloat32ToBFloat16x16NEON,
	} {
		// An arm64 core notices long writes by itself, and stops caching them.
		neon[p] = kernels{cached: kernel, streaming: kernel}.withTails(16, p.from, p.to)
	}
	vectorTable[isa.NEON] = neon
}
