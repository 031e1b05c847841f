//go:build !linux

package aligned

// Discard leaves the memory to the collector.
func Discard([]byte) {}
