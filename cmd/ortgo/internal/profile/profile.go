// Package profile writes Go's profiles, and a timeline of a model's steps, to files.
package profile

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"sync"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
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
	}{{f.Memory, startHeap}, {f.Mutex, startMutex}, {f.Trace, startTrace}, {f.CPU, startCPU}} {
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
	draft, err := disk.Create(path)
	if err != nil {
		return nil, err
	}
	finish, err := begin(draft)
	if err != nil {
		draft.Discard()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return func() error {
		defer draft.Discard()
		// The CPU profile and the trace drop the errors of writing, which the draft still has.
		if err := draft.Fill(func(io.Writer) error { return finish() }); err != nil {
			return err
		}
		return draft.Commit()
	}, nil
}

func startCPU(w io.Writer) (func() error, error) {
	return func() error { pprof.StopCPUProfile(); return nil }, pprof.StartCPUProfile(w)
}

func startTrace(w io.Writer) (func() error, error) {
	return func() error { trace.Stop(); return nil }, trace.Start(w)
}

func startHeap(w io.Writer) (func() error, error) {
	return func() error {
		runtime.GC() // the profile is as of the last collection
		return pprof.WriteHeapProfile(w)
	}, nil
}

func startMutex(w io.Writer) (func() error, error) {
	before := runtime.SetMutexProfileFraction(1)
	return func() error {
		runtime.SetMutexProfileFraction(before)
		return pprof.Lookup("mutex").WriteTo(w, 0)
	}, nil
}
