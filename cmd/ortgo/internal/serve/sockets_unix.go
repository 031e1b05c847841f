//go:build unix

package serve

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

func hasBacklog(l *net.TCPListener) (pending bool) {
	raw, err := l.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		pending = ready > 0 || errors.Is(err, unix.EINTR)
	}) == nil && pending
}
