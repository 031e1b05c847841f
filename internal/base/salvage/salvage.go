// Package salvage lets the command line read what it can of a damaged model, without adding to the public API.
package salvage

import "github.com/ortgo/ortgo/graph"

// A Listener is told of each part of a model that cannot be read. The part may be "".
type Listener func(part string, err error)

// Borrow is set by package models, and is models.Borrow that goes on past damage. Once the listener has been
// called, the model is only fit to be described: a tensor may have a type and a shape but no memory, and a
// node, a function or an initializer may be nil.
var Borrow func(path string, limits graph.Limits, damaged Listener, use func(*graph.Model) error) error
