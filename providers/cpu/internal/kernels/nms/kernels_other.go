//go:build !amd64 || noasm

package nms

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]kernel) map[isa.Set]kernel { return sets }
