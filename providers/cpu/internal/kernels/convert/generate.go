package convert

//go:generate go -C ../../../../../internal/gen/asm run ./convert -pkg convert -out ../../../providers/cpu/internal/kernels/convert/cast_amd64.s -stubs ../../../providers/cpu/internal/kernels/convert/cast_amd64.go
//go:generate go -C ../../../../../internal/gen/asm run ./convert/neon ../../../providers/cpu/internal/kernels/convert/cast
