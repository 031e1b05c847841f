//go:build !linux && !noasm

package isa

func permitTiles() bool { return false }
