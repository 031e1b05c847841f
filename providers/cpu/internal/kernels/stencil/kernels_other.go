//go:build !(amd64 || arm64) || noasm

package stencil

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*kernelSet) map[isa.Set]*kernelSet { return sets }
