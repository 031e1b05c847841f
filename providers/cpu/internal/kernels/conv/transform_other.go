//go:build !(amd64 || arm64) || noasm

package conv

import "github.com/ortgo/ortgo/internal/platform/isa"

func withAssembly(sets map[isa.Set]*transformSet) map[isa.Set]*transformSet { return sets }
