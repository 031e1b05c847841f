// Package cpu runs models on the host's processor. It is the default provider, and runs every
// supported operator.
package cpu

import (
	"github.com/ortgo/ortgo/internal/device"
	"github.com/ortgo/ortgo/providers"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

// New returns the CPU provider.
func New() providers.Provider { return device.Seal(bind.Backend{}) }
