package main

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
)

// modelArgument accepts one path, and at least the given number of them.
func modelArgument(atLeast int) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) < atLeast || len(args) > 1 || len(args) == 1 && args[0] == demoPath {
			return usagef("name one .onnx file, folder or hf:OWNER/NAME, not %q", args)
		}
		return nil
	}
}

// errMadeUp goes beside the error of a run on inputs that had no files.
var errMadeUp = errors.New("the inputs were made up, and may not suit the model: see --dim and --input")

// inputFlags say where a model's inputs come from.
type inputFlags struct {
	fileArgs, sizeArgs     []string
	folder, header, footer string

	command   *cobra.Command
	loader    inputs.Loader
	imageFlag string // one that was given
	noted     bool
	sizes     map[string]int
}

func (f *inputFlags) register(c *cobra.Command) {
	f.command = c
	c.Flags().StringArrayVar(&f.fileArgs, "input", nil, "read inputs from .npy, .npz, .pb, JSON, CSV or an image, as `[NAME=]FILE[:PART]`")
	c.Flags().StringVar(&f.header, "csv-header", "auto", "whether a table's first row is a header: `auto|yes|no`")
	_ = c.RegisterFlagCompletionFunc("csv-header", oneOf("auto", "yes", "no"))
	c.Flags().StringVar(&f.footer, "csv-footer", "auto", "whether a table's last row holds totals, and is left out: `auto|yes|no`")
	_ = c.RegisterFlagCompletionFunc("csv-footer", oneOf("auto", "yes", "no"))
	registerImageFlags(c)
	c.Flags().StringVar(&f.folder, "inputs", "", "read the Kth input from input_K.pb in `DIR`")
	c.Flags().StringArrayVar(&f.sizeArgs, "dim", nil, "size a dimension of the inputs that are made up, as `NAME=N` or INPUT:AXIS=N")
}

func (f *inputFlags) validate() (err error) {
	f.sizes = map[string]int{}
	for _, arg := range f.fileArgs {
		if arg == "" || strings.HasSuffix(arg, "=") {
			return usagef("--input takes FILE or NAME=FILE, not %q", arg)
		}
	}
	var headerErr, footerErr error
	f.loader.Header, headerErr = yesOrNo("csv-header", f.header)
	f.loader.Footer, footerErr = yesOrNo("csv-footer", f.footer)
	if err := errors.Join(headerErr, footerErr); err != nil {
		return err
	}
	f.loader.Image, f.imageFlag, err = imageOptions(f.command)
	if err != nil {
		return err
	}
	for _, arg := range f.sizeArgs {
		name, text, _ := strings.Cut(arg, "=")
		size, err := strconv.Atoi(text)
		if err != nil || size < 0 {
			return usagef("--dim takes NAME=N with a whole number N, not %q", arg)
		}
		f.sizes[name] = size
	}
	if f.folder != "" && len(f.sizes) > 0 {
		return usagef("--dim has no effect with --inputs, whose files have their own sizes")
	}
	return nil
}

// yesOrNo returns nil for "auto".
func yesOrNo(flag, text string) (answer *bool, err error) {
	switch text {
	case "auto":
	case "yes", "no":
		answer = new(text == "yes")
	default:
		err = usagef("--%s takes auto, yes or no, not %q", flag, text)
	}
	return answer, err
}

// sources lists the files that a command line names for reading. Not every command has every flag.
func sources(c *cobra.Command, model string, s *sessionFlags) disk.Sources {
	args, _ := c.Flags().GetStringArray("input")
	folder, _ := c.Flags().GetString("inputs")
	labels, _ := c.Flags().GetString("labels")
	return disk.Sources{Model: model, Limits: s.limits, Inputs: append(inputs.Paths(args, folder), labels)}
}

// read reads the inputs that have files.
func (f *inputFlags) read(declared []graph.ValueInfo) (session.Values, error) {
	f.loader = inputs.Loader{Image: f.loader.Image, Header: f.loader.Header, Footer: f.loader.Footer}
	values, err := f.loader.Load(declared, f.fileArgs)
	if !f.noted { // a sweep reads them again
		warnOf(f.command, f.loader.Notes)
		f.noted = true
	}
	switch {
	case errors.Is(err, inputs.ErrAmbiguous):
		return nil, usageError{err}
	case err != nil:
		return nil, err
	case f.imageFlag != "" && f.loader.Images == 0:
		return nil, usagef("--%s has no effect, since no --input is an image to decode", f.imageFlag)
	case (f.loader.Header != nil || f.loader.Footer != nil) && f.loader.Tables == 0:
		return nil, usagef("--csv-header and --csv-footer have no effect, since no --input is a table")
	case f.folder != "":
		return inputs.Read(declared, values, f.folder)
	}
	return values, nil
}

// gather reads the inputs that have files, makes up the others, and returns the names of those.
func (f *inputFlags) gather(model string, declared []graph.ValueInfo) (values session.Values, madeUp []string, err error) {
	values, err = f.read(declared)
	if err != nil {
		return nil, nil, err
	}
	for _, info := range declared {
		if values[info.Name] == nil {
			madeUp = append(madeUp, info.Name)
		}
	}
	var rows map[string]int
	// The tables only widen the range of ids, so a model that cannot be read twice, from a pipe, does without.
	if file, err := os.Stat(model); len(madeUp) > 0 && err == nil && file.Mode().IsRegular() {
		err := models.Borrow(model, func(m *graph.Model) error {
			rows = inputs.TableRows(m.Graph)
			return nil
		})
		// It loaded under limits that the user raised.
		if err != nil && !errors.As(err, new(*graph.LimitError)) {
			return nil, nil, err
		}
	}
	return values, madeUp, inputs.Generate(values, declared, f.sizes, rows)
}
