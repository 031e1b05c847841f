package cuda

import (
	"errors"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries/cublas"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries/cudnn"
)

// Library is one of NVIDIA's that the provider can use in place of its own kernels.
type Library struct {
	// Name is "cuBLASLt" or "cuDNN".
	Name string
	// Version is empty if the library has not been loaded.
	Version string
	// Err says why the library is not used. It is nil if it is.
	Err error
}

// Libraries says which libraries a provider with these options uses. It starts the GPU. As at a first run,
// each library that is installed has to solve a small problem whose answer is known.
func Libraries(options ...Option) (list []Library, err error) {
	s, err := configure(options).start()
	if err != nil {
		return nil, err
	}
	q, err := s.NewQueue(nil)
	if err != nil {
		return nil, err
	}
	err = s.WithCurrent(func(*driver.Caller) error {
		for _, l := range []*libraries.Library{cublas.Library, cudnn.Library} {
			found := Library{Name: l.Name}
			if !s.DriverOnly {
				found.Version, _ = l.Load()
			}
			_, found.Err = l.Check(q, libraries.ModeOf(s, gpu.IsHalf(s.Half)))
			list = append(list, found)
		}
		return nil
	})
	return list, errors.Join(err, q.Close())
}
