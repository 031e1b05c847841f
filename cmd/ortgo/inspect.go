package main

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/disk"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/inspect"
	"github.com/ortgo/ortgo/session"
)

type inspectFlags struct {
	session     sessionFlags
	inputs      inputFlags
	steps, json bool
	picture     string
	// forPicture are the flags that mean nothing without it.
	forPicture []*pflag.Flag
}

func inspectCommand() *cobra.Command {
	var f inspectFlags
	c := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show what is in a model, whether it loads, and how it runs",
		Long: `Show a model's inputs, outputs, opsets, metadata, parameters and operators, and then what is fused and where it runs.
For a model that cannot be loaded, show all that can be read and the reasons, and exit with status 1.`,
		Example: `  ortgo inspect model.onnx
  ortgo inspect model.onnx --provider cuda --steps
  ortgo inspect model.onnx --memory-plan plan.svg --dim batch=8
  ortgo inspect model.onnx --json | jq .problems`,
		Args: modelArgument(1),
		RunE: func(c *cobra.Command, args []string) error { return f.run(c, args[0]) },
	}
	f.inputs.register(c)
	c.Flags().VisitAll(func(flag *pflag.Flag) { f.forPicture = append(f.forPicture, flag) })
	f.session.register(c)
	c.Flags().BoolVar(&f.steps, "steps", false, "also list every step, with the model's nodes that it stands for")
	c.Flags().BoolVar(&f.json, "json", false, "print the report as one JSON object")
	c.Flags().StringVar(&f.picture, "memory-plan", "", "run the model once, and draw its memory plan as an SVG in `FILE`")
	_ = c.MarkFlagFilename("memory-plan", "svg") // the flag exists
	return c
}

func (f *inspectFlags) validate(c *cobra.Command) error {
	// This also saves a model whose name has slipped into the flag's place.
	if c.Flags().Changed("memory-plan") && !strings.EqualFold(filepath.Ext(f.picture), ".svg") {
		return usagef("--memory-plan takes the name of an .svg file to write, not %q", f.picture)
	}
	for _, flag := range f.forPicture {
		if flag.Changed && f.picture == "" {
			return usagef("--%s needs --memory-plan: nothing else depends on the inputs", flag.Name)
		}
	}
	return errors.Join(f.session.validate(c), f.inputs.validate())
}

func (f *inspectFlags) run(c *cobra.Command, model string) (err error) {
	if err := f.validate(c); err != nil {
		return err
	}
	model, err = modelFile(c, model)
	if err != nil {
		return err
	}
	report, s, err := inspect.Open(model, f.session.limits, f.session.options()...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if !report.Loads {
		err = errors.New("the model cannot be loaded: " + report.Cause())
	} else if f.picture != "" {
		if err = f.draw(c, report, s); isUsage(err) {
			return err
		}
	}
	if f.json {
		return errors.Join(err, report.WriteJSON(c.OutOrStdout(), f.steps))
	}
	return errors.Join(err, report.Print(c.OutOrStdout(), f.steps))
}

func (f *inspectFlags) draw(c *cobra.Command, report *inspect.Report, s *session.Session) error {
	given, madeUp, err := f.inputs.gather(report.Model, s.Inputs())
	if err != nil {
		return err
	}
	if err := report.PlanMemory(c.Context(), s, given); err != nil {
		if len(madeUp) > 0 {
			err = errors.Join(err, errMadeUp)
		}
		return err
	}
	if err := sources(c, report.Model, &f.session).Spare(f.picture); err != nil {
		return usagef("--memory-plan: %w", err)
	}
	return disk.Write(f.picture, report.WriteSVG)
}
