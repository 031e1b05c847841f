package bench

import (
	"fmt"
	"os"
	"strings"
)

// PeakRSS returns the most bytes that this program has had resident, or 0 if that is unknown.
// Linux's getrusage would also count what the parent held when it forked.
func PeakRSS() int64 {
	status, _ := os.ReadFile("/proc/self/status")
	var kilobytes int64
	if _, err := fmt.Sscan(field(string(status), "VmHWM"), &kilobytes); err != nil {
		return 0
	}
	return kilobytes << 10
}

// ResetPeakRSS lowers the peak to what is resident now, if the system lets it.
func ResetPeakRSS() { _ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) }

func cpuName() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	return cpuNameIn(string(info))
}

func cpuNameIn(info string) string {
	// An arm64 processor has only numbers.
	if part := field(info, "CPU part"); part != "" {
		return fmt.Sprintf("implementer %s part %s", field(info, "CPU implementer"), part)
	}
	return field(info, "model name")
}

// field returns the value in the first line of the form "name: value".
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
