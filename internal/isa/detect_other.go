//go:build noasm || !amd64

package isa

func detect() []Set { return []Set{Portable} }
