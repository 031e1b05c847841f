// Package cpu runs models on the host's processor. It is the default provider, and runs every
// supported operator.
//
// A program needs it only to name the CPU in session.WithProviders. The instruction set is chosen when
// the program starts, and session.WithThreads sets the number of threads.
package cpu

import (
	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/providers"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

// New returns the CPU provider.
func New() providers.Provider { return backend.Seal(bind.Backend{}) }
