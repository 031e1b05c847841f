// Package failure gives errors their kind where they leave the library, and leaves their messages alone.
package failure

import (
	"errors"
	"io/fs"

	"github.com/ortgo/ortgo/graph"
)

// ErrInvalidInput is exported by packages runtime and session.
var ErrInvalidInput = errors.New("the input is invalid")

// settled is an error whose kind is decided. The kind is nil if the library has none for it.
type settled struct{ kind, err error }

func (s *settled) Error() string { return s.err.Error() }

func (s *settled) Unwrap() error { return s.err }

func (s *settled) Is(target error) bool { return target == s.kind }

// Model blames the model for an error that has no kind yet.
func Model(err error) error { return settle(graph.ErrInvalid, err) }

// Input blames the call, or a value given to it, for an error that has no kind yet.
func Input(err error) error { return settle(ErrInvalidInput, err) }

// Unsupported marks an error that has no kind yet as errors.ErrUnsupported.
func Unsupported(err error) error { return settle(errors.ErrUnsupported, err) }

// Foreign keeps an error from being blamed on the model or the input: it is a device's, a custom
// operator's or a panic's.
func Foreign(err error) error {
	if err == nil {
		return nil
	}
	return &settled{err: err}
}

func settle(kind, err error) error {
	if err == nil || hasKind(err) {
		return err
	}
	return &settled{kind, err}
}

func hasKind(err error) bool {
	return has[*settled](err) || has[*fs.PathError](err) || has[*graph.LimitError](err) ||
		errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported)
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
