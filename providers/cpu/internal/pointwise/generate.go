package pointwise

//go:generate go -C ../../../../internal/asmgen run ./pointwise -pkg pointwise -out ../../providers/cpu/internal/pointwise/compare_amd64.s -stubs ../../providers/cpu/internal/pointwise/compare_amd64.go
