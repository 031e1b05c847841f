//go:build !amd64 || noasm

package fold

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]accelerated) map[isa.Set]accelerated { return sets }
