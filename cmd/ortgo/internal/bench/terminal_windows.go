package bench

import "golang.org/x/sys/windows"

func terminalWidth(fd uintptr) (columns int, isTerminal bool) {
	var info windows.ConsoleScreenBufferInfo
	err := windows.GetConsoleScreenBufferInfo(windows.Handle(fd), &info)
	return int(info.Size.X), err == nil
}
