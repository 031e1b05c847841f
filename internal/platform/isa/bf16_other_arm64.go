//go:build !linux && !noasm

package isa

func hasBF16() bool { return false }
