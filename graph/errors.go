package graph

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/base/failure"
)

// ErrInvalid is behind the error for a file or a graph that is mistaken or damaged.
var ErrInvalid = failure.ErrInvalidModel

// invalid is ErrInvalid with a message of its own.
type invalid struct{ error }

func (e invalid) Unwrap() []error { return []error{e.error, ErrInvalid} }

// NodeError says at which node a load or a run failed. If that node lies in a subgraph, the first
// NodeError is for the node that holds the subgraph, and its Err leads to the next.
type NodeError struct {
	// Node is the node's name, or that of its first output if it has none.
	Node string
	// Op is the operator as the model names it, after its domain and a dot unless that is the default.
	Op string
	// Place describes the node for the message.
	Place string
	Err   error
}

func (e *NodeError) Error() string { return fmt.Sprintf("%s: %v", e.Place, e.Err) }

// Unwrap returns the cause.
func (e *NodeError) Unwrap() error { return e.Err }
