package runtime

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/ortgo/ortgo/internal/base/failure"
	"github.com/ortgo/ortgo/internal/base/pool"
)

var (
	// ErrClosed is the error for using what has been closed.
	ErrClosed = errors.New("the session or runner is closed")
	// ErrInvalidInput is behind the error for a mistaken call, and for values that a run refuses.
	ErrInvalidInput = failure.ErrInvalidInput
)

// PanicError is a panic during a load or a run, in a custom operator or in ortgo itself.
type PanicError struct {
	// Value is what was passed to panic.
	Value any
	// Stack is that of the goroutine that panicked, as debug.Stack gives it.
	Stack []byte
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.Value) }

// recovered is for the deferred function that called recover, which still has the panic's stack.
func recovered(cause any) *PanicError {
	if p, ok := cause.(*pool.Panic); ok {
		return &PanicError{p.Value, p.Stack}
	}
	return &PanicError{cause, debug.Stack()}
}

func badCall(format string, args ...any) error { return failure.Input(fmt.Errorf(format, args...)) }
