package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc/codes"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/serve/queue"
	"github.com/ortgo/ortgo/session"
)

// outcome is how a request ends: its label in the metrics, and its status in each protocol.
type outcome struct {
	label string
	http  int
	grpc  codes.Code
}

var (
	succeeded       = outcome{"ok", http.StatusOK, codes.OK}
	invalid         = outcome{"invalid", http.StatusBadRequest, codes.InvalidArgument}
	unauthorized    = outcome{"unauthorized", http.StatusUnauthorized, codes.Unauthenticated}
	notFound        = outcome{"not_found", http.StatusNotFound, codes.NotFound}
	wrongMethod     = outcome{"invalid", http.StatusMethodNotAllowed, codes.Unimplemented}
	slowClient      = outcome{"timeout", http.StatusRequestTimeout, codes.DeadlineExceeded}
	tooLarge        = outcome{"too_large", http.StatusRequestEntityTooLarge, codes.ResourceExhausted}
	unknownEncoding = outcome{"invalid", http.StatusUnsupportedMediaType, codes.Unimplemented}
	overloaded      = outcome{"overloaded", http.StatusTooManyRequests, codes.ResourceExhausted}
	cancelled       = outcome{"cancelled", 499, codes.Canceled} // nginx's status, which nobody is left to read
	failed          = outcome{"internal", http.StatusInternalServerError, codes.Internal}
	unavailable     = outcome{"unavailable", http.StatusServiceUnavailable, codes.Unavailable}
	timedOut        = outcome{"timeout", http.StatusGatewayTimeout, codes.DeadlineExceeded}
)

// refusal is an error that has its outcome with it.
type refusal struct {
	outcome
	// format is the message without what the request supplied.
	format, message string
}

func (r *refusal) Error() string { return r.message }

func refuse(o outcome, format string, args ...any) error {
	return &refusal{o, format, fmt.Sprintf(format, args...)}
}

func badRequest(err error) error { return refuse(invalid, "%v", err) }

// catch is deferred where nothing else keeps a panic from ending the process.
func catch(err *error) {
	if value := recover(); value != nil {
		*err = &session.PanicError{Value: value, Stack: debug.Stack()}
	}
}

func outcomeOf(err error) outcome {
	var refused *refusal
	var limit *session.LimitError
	switch {
	case err == nil:
		return succeeded
	case errors.As(err, &refused):
		return refused.outcome
	case errors.Is(err, context.Canceled):
		return cancelled
	case errors.Is(err, context.DeadlineExceeded):
		return timedOut
	case errors.Is(err, queue.ErrFull), errors.As(err, &limit) && limit.Limit == "Memory":
		return overloaded
	case limit != nil, errors.Is(err, session.ErrInvalidInput):
		return invalid
	case errors.Is(err, session.ErrClosed):
		return unavailable
	}
	return failed
}

// messageOf is short enough for a header, where gRPC carries it.
func messageOf(err error) string {
	const longest = 1500
	message := err.Error()
	if len(message) > longest {
		message = message[:longest] + "..."
	}
	return strings.ToValidUTF8(message, "?")
}
