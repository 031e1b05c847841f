//go:build unix

package serve

import (
	"errors"
	"math"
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

// descriptorLimit is the most files and sockets that the process may have open.
func descriptorLimit() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return uint64(limit.Cur) //nolint:unconvert // it is signed on FreeBSD
}
