//go:build unix

package bench

import "golang.org/x/sys/unix"

func terminalWidth(fd uintptr) (columns int, isTerminal bool) {
	size, err := unix.IoctlGetWinsize(int(fd), unix.TIOCGWINSZ)
	if err != nil {
		return 0, false
	}
	return int(size.Col), true
}
