package cudatest

import (
	"testing"

	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/providers/cuda"
)

// Time runs a chain of like layers with its inputs on the device, and reports the time that each takes.
func (s Setup) Time(b *testing.B, c mt.Case, layers int) {
	runner := mt.Must(s.Open(b, c, 0).NewRunner())
	defer runner.Close()
	for name, value := range c.Inputs {
		uploaded := mt.Must(cuda.Upload(0, value))
		b.Cleanup(func() {
			if err := uploaded.Close(); err != nil {
				b.Error(err)
			}
		})
		if err := runner.Bind(name, uploaded); err != nil {
			b.Fatal(err)
		}
	}
	run := func() {
		if err := runner.Run(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	// The first run compiles the kernels, and the second records them.
	run()
	run()
	for b.Loop() {
		run()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*layers), "ns/layer")
}
