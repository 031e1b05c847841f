package convert

//go:generate go -C ../../../../internal/asmgen run ./convert -pkg convert -out ../../providers/cpu/internal/convert/cast_amd64.s -stubs ../../providers/cpu/internal/convert/cast_amd64.go
//go:generate go -C ../../../../internal/asmgen run ./convert/neon ../../providers/cpu/internal/convert/cast
