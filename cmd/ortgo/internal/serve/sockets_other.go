//go:build !unix

package serve

import (
	"math"
	"net"
)

func hasBacklog(*net.TCPListener) bool { return false }

func descriptorLimit() uint64 { return math.MaxUint64 }
