//go:build !(amd64 || arm64) || noasm

package resample

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*Kernels[float32]) map[isa.Set]*Kernels[float32] { return sets }
