//go:build !unix && !windows

package bench

func isTerminal(uintptr) bool { return false }
