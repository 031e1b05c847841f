// Package providers names the devices that a session can run on. Each has a package of its own below this one.
//
// Import it only to name the type [Provider], as a function that chooses a device for
// session.WithProviders does.
package providers

import "github.com/ortgo/ortgo/internal/backend"

// Provider is a device that runs operators. Only this module implements it.
type Provider interface {
	// Name is a short word such as "cpu".
	Name() string
	backend.Sealed
}
