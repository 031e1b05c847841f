//go:build !linux && !darwin

package bench

import "os"

// PeakRSS returns 0, which stands for unknown.
func PeakRSS() int64 { return 0 }

// ResetPeakRSS does nothing.
func ResetPeakRSS() {}

// cpuName is known on Windows only.
func cpuName() string { return os.Getenv("PROCESSOR_IDENTIFIER") }
