package models

import (
	"io/fs"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/base/salvage"
	"github.com/ortgo/ortgo/internal/platform/mapped"
)

// Option adjusts how a model is read.
type Option struct {
	limits graph.Limits
	// damaged is a pointer so that options stay comparable.
	damaged *salvage.Listener
}

// WithLimits sets the limits. Depth, Nodes, Rank and LoadBytes apply to reading.
func WithLimits(limits graph.Limits) Option { return Option{limits: limits} }

// limitTo gives the decoder the last of the options' limits, or the defaults.
func (d *decoder) limitTo(options []Option) (err error) {
	for _, option := range options {
		d.limits = option.limits
		if option.damaged != nil {
			d.damaged = *option.damaged
		}
	}
	d.limits, err = limit.Resolve(d.limits)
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
