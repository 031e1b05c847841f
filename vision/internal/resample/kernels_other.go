//go:build !amd64 || noasm

package resample

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]kernelSet[uint8]) map[isa.Set]kernelSet[uint8] { return sets }
