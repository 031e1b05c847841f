package models

import (
	"io/fs"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/platform/mapped"
)

// Option adjusts how a model is read.
type Option struct {
	limits graph.Limits
	// damaged is set by WithDamageHandler alone. It is a pointer so that options stay comparable.
	damaged *func(part string, err error)
}

// WithLimits sets the limits. Depth, Nodes, Rank and LoadBytes apply to reading.
func WithLimits(limits graph.Limits) Option { return Option{limits: limits} }

// WithDamageHandler goes on past the parts of a file that cannot be read, and reports each. The part may be "".
// Once the handler has been called, the model is only fit to be described: a tensor may have a type and a shape
// but no memory, and a node, a function or an initializer may be nil.
func WithDamageHandler(handle func(part string, err error)) Option { return Option{damaged: &handle} }

// limitTo gives the decoder the last of the options' limits, or the defaults.
func (d *decoder) limitTo(options []Option) (err error) {
	for _, option := range options {
		if option.damaged != nil {
			d.damaged = *option.damaged
		} else {
			d.limits = option.limits
		}
	}
	d.limits, err = d.limits.WithDefaults()
	d.budget = limit.NewBudget("LoadBytes", d.limits.LoadBytes)
	return err
}

// readWithin returns a function that reads whole files, for as long as together they fit LoadBytes.
func readWithin(options []Option) func(fs.File) ([]byte, error) {
	var d decoder
	_ = d.limitTo(options) // decoding reports the error
	return func(file fs.File) ([]byte, error) {
		if info, err := file.Stat(); err == nil && d.limits.LoadBytes > 0 {
			if err := d.budget.Take(info.Size()); err != nil {
				return nil, err
			}
		}
		return mapped.Read(file)
	}
}
