// Package failure gives errors their kind where they leave the library, and leaves their messages alone.
package failure

import (
	"errors"
	"io/fs"

	"github.com/ortgo/ortgo/internal/base/limit"
)

// The kinds of error that packages graph and session export.
var (
	ErrInvalidModel = errors.New("the model is invalid")
	ErrInvalidInput = errors.New("the input is invalid")
)

// classified is an error whose kind is decided. The kind is nil if the library has none for it.
type classified struct{ kind, err error }

func (s *classified) Error() string { return s.err.Error() }

func (s *classified) Unwrap() error { return s.err }

func (s *classified) Is(target error) bool { return target == s.kind }

// Model blames the model for an error that has no kind yet.
func Model(err error) error { return classify(ErrInvalidModel, err) }

// Input blames the call, or a value given to it, for an error that has no kind yet.
func Input(err error) error { return classify(ErrInvalidInput, err) }

// Unsupported marks an error that has no kind yet as errors.ErrUnsupported.
func Unsupported(err error) error { return classify(errors.ErrUnsupported, err) }

// External keeps an error from being blamed on the model or the input: it is a device's, a custom
// operator's or a panic's.
func External(err error) error {
	if err == nil {
		return nil
	}
	return &classified{err: err}
}

func classify(kind, err error) error {
	if err == nil || hasKind(err) {
		return err
	}
	return &classified{kind, err}
}

func hasKind(err error) bool {
	return has[*classified](err) || has[*fs.PathError](err) || has[*limit.Error](err) ||
		errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported)
}

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
