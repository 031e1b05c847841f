package pointwise

//go:generate go -C ../../../../../internal/gen/asm run ./pointwise -pkg pointwise -out ../../../providers/cpu/internal/kernels/pointwise/avx2_amd64.s -stubs ../../../providers/cpu/internal/kernels/pointwise/avx2_amd64.go
