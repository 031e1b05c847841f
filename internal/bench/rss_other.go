//go:build !linux && !darwin

package bench

// peakRSS returns 0, which stands for unknown.
func peakRSS() int64 { return 0 }
