//go:build !amd64 || noasm

package vmath

import "github.com/ortgo/ortgo/internal/isa"

var table = map[isa.Set]*kernels{isa.Portable: &portable}
