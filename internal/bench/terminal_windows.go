package bench

import "golang.org/x/sys/windows"

func isTerminal(fd uintptr) bool {
	return windows.GetConsoleMode(windows.Handle(fd), new(uint32)) == nil
}
