//go:build !amd64 || noasm

package planar

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]mergers) map[isa.Set]mergers { return sets }
