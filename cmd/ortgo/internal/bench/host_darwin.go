package bench

import "syscall"

// PeakRSS returns the most bytes that this program has had resident, or 0 if that is unknown.
func PeakRSS() int64 {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return usage.Maxrss
}

// ResetPeakRSS does nothing, since the system has no way to.
func ResetPeakRSS() {}

func cpuName() string {
	name, _ := syscall.Sysctl("machdep.cpu.brand_string") // empty stands for unknown
	return name
}
