//go:build !amd64 || noasm

package suppress

import "github.com/ortgo/ortgo/internal/isa"

func withAssembly(sets map[isa.Set]kernel) map[isa.Set]kernel { return sets }
