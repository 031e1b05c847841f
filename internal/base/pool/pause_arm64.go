//go:build !noasm

package pool

// pause waits a moment without touching memory. It takes an ISB, since YIELD does nothing on most cores.
func pause()
