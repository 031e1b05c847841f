package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/internal/inputs"
	"github.com/ortgo/ortgo/internal/outputs"
	"github.com/ortgo/ortgo/session"
)

type runFlags struct {
	session        sessionFlags
	inputs         inputFlags
	folder, format string
}

func runCommand() *cobra.Command {
	var f runFlags
	c := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run a model once",
		Long:  "Run a model once and print a summary of its outputs. Without input files, the inputs are made up.",
		Example: `  ortgo run model.onnx --input image=cat.npy --output-dir out
  ortgo run model.onnx --inputs test_data_set_0 --output-format json`,
		Args: modelArgument(1),
		RunE: func(c *cobra.Command, args []string) error { return f.run(c, args[0]) },
	}
	f.session.register(c)
	f.inputs.register(c)
	c.Flags().StringVar(&f.folder, "output-dir", "", "write each output to a file in `DIR`")
	c.Flags().StringVar(&f.format, "output-format", "npy", "`format` of the files: npy, pb or json; without --output-dir, json is printed")
	return c
}

func (f *runFlags) validate(c *cobra.Command) error {
	switch {
	case !slices.Contains(outputs.Formats, f.format):
		return usagef("--output-format takes one of %q, not %q", outputs.Formats, f.format)
	case c.Flags().Changed("output-format") && f.format != "json" && f.folder == "":
		return usagef("--output-format %s needs --output-dir", f.format)
	}
	return errors.Join(f.session.validate(c), f.inputs.validate())
}

func (f *runFlags) run(c *cobra.Command, model string) (err error) {
	if err := f.validate(c); err != nil {
		return err
	}
	s, err := f.session.open(model)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	given, madeUp, err := f.inputs.gather(model, s.Inputs())
	switch {
	case len(madeUp) > 0 && len(f.inputs.files) > 0:
		return usagef("there is no file for the inputs %q: add --input NAME=FILE", madeUp)
	case err != nil:
		return err
	case len(madeUp) > 0:
		logger(c).Sugar().Warnf("no input files were given, so %q are made up", madeUp)
	}
	results, err := s.Run(c.Context(), given)
	if err != nil {
		return err
	}
	return f.deliver(c, inputs.Names(s.Outputs()), results)
}

func (f *runFlags) deliver(c *cobra.Command, names []string, results session.Values) error {
	if f.folder != "" {
		if err := outputs.Write(f.folder, f.format, names, results); err != nil {
			return err
		}
	} else if f.format == "json" {
		text, err := outputs.JSON(results)
		if err == nil {
			_, err = c.OutOrStdout().Write(text)
		}
		return err
	}
	for _, name := range names {
		if _, err := fmt.Fprintf(c.OutOrStdout(), "%s: %s\n", outputs.Printable(name), outputs.Summary(results[name])); err != nil {
			return err
		}
	}
	return nil
}
