package session

import (
	"fmt"
	"runtime/debug"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/runtime"
)

var (
	// ErrInvalidModel is behind the error for a file or a graph that is mistaken or damaged.
	ErrInvalidModel = graph.ErrInvalid
	// ErrInvalidInput is behind the error for a mistaken call, and for values that a run refuses.
	ErrInvalidInput = runtime.ErrInvalidInput
	// ErrClosed is the error for using a Session or a Runner after Close.
	ErrClosed = runtime.ErrClosed
)

// NodeError says at which node a load or a run failed.
type NodeError = graph.NodeError

// PanicError is a panic during a load or a run, with its value and stack.
type PanicError = runtime.PanicError

func badCall(format string, args ...any) error { return failure.Input(fmt.Errorf(format, args...)) }

// catch, when deferred, makes a panic the function's error.
func catch(err *error) {
	if cause := recover(); cause != nil {
		*err = &PanicError{Value: cause, Stack: debug.Stack()}
	}
}
