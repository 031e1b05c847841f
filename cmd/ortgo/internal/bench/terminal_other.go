//go:build !unix && !windows

package bench

func terminalWidth(uintptr) (columns int, isTerminal bool) { return 0, false }
