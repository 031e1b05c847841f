package main

import (
	"errors"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/tensor"
)

func (f *benchFlags) listLibraries(gpu *bench.GPU) error {
	libraries, err := cuda.Libraries(f.session.cudaOptions()...)
	for _, l := range libraries {
		entry := bench.Library{Name: l.Name, Version: l.Version, Used: l.Err == nil}
		if l.Err != nil {
			entry.Reason = l.Err.Error()
		}
		gpu.Libraries = append(gpu.Libraries, entry)
	}
	return err
}

// useGPU adds the GPU to the plan and the report, unless the session has fallen back to the CPU.
func (f *benchFlags) useGPU(plan *bench.Plan, report *bench.Report) error {
	device := f.session.device
	probe, err := cuda.NewTensor(device, tensor.Uint8)
	if errors.Is(err, cuda.ErrUnavailable) {
		report.Provider = "cpu"
		return nil
	}
	devices, listErr := cuda.Devices()
	if err := errors.Join(err, listErr, probe.Close()); err != nil {
		return err
	}
	report.GPU = &bench.GPU{Name: devices[device].Name, Precision: f.session.precision, DriverOnly: f.session.driverOnly, Tensors: "host"}
	switch {
	case f.onDevice:
		report.GPU.Tensors = "device"
		plan.Place = func(t *tensor.Tensor) (*tensor.Tensor, error) { return cuda.Upload(device, t) }
	case f.pinned:
		report.GPU.Tensors = "pinned"
		plan.Place = func(t *tensor.Tensor) (*tensor.Tensor, error) {
			pinned, err := cuda.NewPinned(device, t.DType(), t.Shape().Dims()...)
			if err != nil {
				return nil, err
			}
			return pinned, pinned.CopyFrom(t)
		}
	}
	return nil
}
