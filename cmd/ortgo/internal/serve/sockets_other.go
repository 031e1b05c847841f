//go:build !unix

package serve

import "net"

func hasBacklog(*net.TCPListener) bool { return false }
