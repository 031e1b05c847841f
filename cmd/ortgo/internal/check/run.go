package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"runtime/debug"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/textfile"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// Checker runs cases in this process.
type Checker struct {
	Open func(path string) (*session.Session, error)
	// Relative and Absolute, where not nil, overrule the default and the case's data.json.
	Relative, Absolute *float64
	// Norm is as in a Tolerance.
	Norm float64
	// Blank, if not nil, makes the tensors that are bound to the inputs and outputs, as on a GPU.
	Blank func(dtype tensor.DType, dimensions ...int) (*tensor.Tensor, error)
}

// panicSite finds the first source line below the panic in a stack trace that is not in Go's runtime.
var panicSite = regexp.MustCompile(`\npanic\(.*\n.*\n(?:runtime\..*\n.*\n)*.*\n\t.*/(\S+/\S+)`)

// Run runs a case's data sets in order on one Runner, and returns the first difference or failure.
func (k Checker) Run(ctx context.Context, c Case) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			if site := panicSite.FindSubmatch(debug.Stack()); site != nil {
				err = fmt.Errorf("%w at %s", err, site[1])
			}
		}
	}()
	tolerance, err := k.tolerance(c)
	if err != nil {
		return err
	}
	s, err := k.Open(c.Model)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	r, err := s.NewRunner()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()

	t := trial{r, s.Inputs(), s.Outputs(), tolerance, k.Blank}
	if len(c.DataSets) == 0 {
		return t.light(ctx, c)
	}
	for _, folder := range c.DataSets {
		if err := t.dataSet(ctx, folder); err != nil && len(c.DataSets) > 1 {
			return fmt.Errorf("%s: %w", filepath.Base(folder), err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (k Checker) tolerance(c Case) (Tolerance, error) {
	tolerance, path := Default, filepath.Join(filepath.Dir(c.Model), "data.json")
	text, err := textfile.Read(path)
	if err == nil {
		err = json.Unmarshal([]byte(text), &tolerance)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return tolerance, fmt.Errorf("%s: %w", path, err)
	}
	tolerance.Norm = k.Norm
	if k.Relative != nil {
		tolerance.Relative = *k.Relative
	}
	if k.Absolute != nil {
		tolerance.Absolute = *k.Absolute
	}
	return tolerance, nil
}

// trial is a case that has been opened.
type trial struct {
	runner          *session.Runner
	inputs, outputs []graph.ValueInfo
	tolerance       Tolerance
	blank           func(tensor.DType, ...int) (*tensor.Tensor, error)
}

func (t trial) dataSet(ctx context.Context, folder string) error {
	given, err := inputs.Read(t.inputs, nil, folder)
	if err != nil {
		return err
	}
	want, err := inputs.ReadOutputs(t.outputs, folder)
	if err != nil {
		return err
	}
	return t.run(ctx, given, want)
}

func (t trial) light(ctx context.Context, c Case) error {
	given, err := inputs.Ramp(t.inputs)
	if err != nil {
		return err
	}
	want := inputs.Values{}
	for k, info := range t.outputs {
		want[info.Name], err = inputs.ReadFile(c.lightOutput(k), info.Type)
		if err != nil {
			return err
		}
	}
	return t.run(ctx, given, want)
}

func (t trial) run(ctx context.Context, given, want inputs.Values) (err error) {
	if t.blank != nil {
		placed := placement{blank: t.blank}
		defer func() { err = errors.Join(err, placed.close()) }()
		if err := placed.arrange(t.runner, given, want); err != nil {
			return err
		}
	}
	for _, info := range t.inputs {
		if err := t.runner.Bind(info.Name, given[info.Name]); err != nil {
			return err
		}
	}
	if err := t.runner.Run(ctx); err != nil {
		return err
	}
	for _, info := range t.outputs {
		got, err := t.runner.Output(info.Name)
		if remote, ok := got.(*tensor.Tensor); ok && remote.Device() != "" {
			got, err = remote.Clone()
		}
		if err == nil {
			err = t.tolerance.Compare(got, want[info.Name])
		}
		if err != nil {
			return fmt.Errorf("output %q: %w", info.Name, err)
		}
	}
	return nil
}
