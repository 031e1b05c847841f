//go:build !(amd64 || arm64) || noasm

package vmath

import "github.com/ortgo/ortgo/internal/platform/isa"

var table = map[isa.Set]*kernels[float32]{isa.Portable: &portable}
