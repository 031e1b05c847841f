// Package profile writes Go's profiles, and a timeline of a model's steps, to files.
package profile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"sync"
)

// Files has the path for each profile that is wanted.
type Files struct{ CPU, Memory, Mutex, Trace string }

// A kind of profile starts recording, and returns what completes it.
type kind func(w io.Writer) (finish func() error, err error)

// Start begins the profiles. They are complete once stop returns, which may be called again to no effect.
func (f Files) Start() (stop func() error, err error) {
	var stops []func() error
	stop = sync.OnceValue(func() (err error) {
		for _, stop := range slices.Backward(stops) {
			err = errors.Join(err, stop())
		}
		return err
	})
	// The last to start is the first to stop, so that the CPU profile has none of the others' work.
	for _, profile := range []struct {
		path string
		kind kind
	}{{f.Memory, memory}, {f.Mutex, mutex}, {f.Trace, execution}, {f.CPU, cpu}} {
		if profile.path == "" {
			continue
		}
		stopOne, err := start(profile.path, profile.kind)
		if err != nil {
			return nil, errors.Join(err, stop())
		}
		stops = append(stops, stopOne)
	}
	return stop, nil
}

func start(path string, begin kind) (stop func() error, err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	// The CPU profile and the trace drop the errors of writing, which Flush still has.
	w := bufio.NewWriter(file)
	finish, err := begin(w)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return func() error {
		err := finish()
		return errors.Join(cmp.Or(w.Flush(), err), file.Close())
	}, nil
}

func cpu(w io.Writer) (func() error, error) {
	return func() error { pprof.StopCPUProfile(); return nil }, pprof.StartCPUProfile(w)
}

func execution(w io.Writer) (func() error, error) {
	return func() error { trace.Stop(); return nil }, trace.Start(w)
}

func memory(w io.Writer) (func() error, error) {
	return func() error {
		runtime.GC() // the profile is as of the last collection
		return pprof.WriteHeapProfile(w)
	}, nil
}

func mutex(w io.Writer) (func() error, error) {
	before := runtime.SetMutexProfileFraction(1)
	return func() error {
		runtime.SetMutexProfileFraction(before)
		return pprof.Lookup("mutex").WriteTo(w, 0)
	}, nil
}
