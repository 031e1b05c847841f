package cuda

import "github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"

// Device describes a GPU.
type Device struct {
	// Name is as in "NVIDIA H100 80GB HBM3".
	Name string
	// Major and Minor are the compute capability. The provider needs 5.0.
	Major, Minor int
	MemoryBytes  uint64
}

// Devices lists the GPUs without starting them. A GPU's index is its number in the rest of this package.
func Devices() ([]Device, error) {
	count, err := gpu.Count()
	if err != nil {
		return nil, err
	}
	devices := make([]Device, count)
	for ordinal := range devices {
		p, err := gpu.Describe(ordinal)
		if err != nil {
			return nil, err
		}
		devices[ordinal] = Device{Name: p.Model, Major: p.Arch / 10, Minor: p.Arch % 10, MemoryBytes: p.MemoryBytes}
	}
	return devices, nil
}
