package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
	"github.com/ortgo/ortgo/session"
)

type runFlags struct {
	session        sessionFlags
	inputs         inputFlags
	profile        profileFlags
	folder, format string
	labels         string
	top            outputs.Top
	time           bool
}

func runCommand() *cobra.Command {
	var f runFlags
	c := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run a model once",
		Long: `Run a model once, and print a summary of its outputs or their best classes, or write them to files.

--input FILE is enough for a model with one input, or for an .npz, JSON or CSV file whose arrays, keys or
columns have the inputs' names. Otherwise use NAME=FILE, and FILE:PART for one array, one key or some columns.
Without input files, the inputs are made up.`,
		Example: `  # Classify a photo
  ortgo run resnet.onnx --input cat.jpg --image-resize crop:256 --image-mean imagenet --image-std imagenet \
      --labels config.json --top 3 --softmax

  # Score each row of a table, or of some of its columns
  ortgo run forest.onnx --input rows.csv --top 1
  ortgo run forest.onnx --input rows.csv:age,income,5-9

  # Several inputs, and outputs as files or JSON
  ortgo run bert.onnx --input tokens.npz --output-dir out
  ortgo run bert.onnx --input input_ids=ids.npy --input attention_mask=batch.npz:mask \
      --input token_type_ids=batch.npz:types
  ortgo run model.onnx --inputs test_data_set_0 --output-format json`,
		Args: modelArgument(1),
		RunE: func(c *cobra.Command, args []string) error { return f.run(c, args[0]) },
	}
	f.session.register(c)
	f.inputs.register(c)
	f.profile.register(c, "the load and the run")
	c.Flags().StringVar(&f.folder, "output-dir", "", "write each output to a file in `DIR`")
	c.Flags().StringVar(&f.format, "output-format", "npy", "`format` of the files: npy, pb or json; without --output-dir, json is printed")
	c.Flags().IntVar(&f.top.K, "top", 0, "print the `K` best classes of each row of scores (default 5 with --labels or --softmax)")
	c.Flags().StringVar(&f.labels, "labels", "", "name the classes from a `FILE` with one on each line, or from a config.json")
	c.Flags().BoolVar(&f.top.Softmax, "softmax", false, "print the best classes' probabilities instead of their logits")
	c.Flags().BoolVar(&f.time, "time", false, "say how long loading, reading and inference took, as is done for an image anyway")
	return c
}

func (f *runFlags) validate(c *cobra.Command) error {
	if !c.Flags().Changed("top") && (f.labels != "" || f.top.Softmax) {
		f.top.K = 5
	}
	switch {
	case c.Flags().Changed("top") && f.top.K < 1:
		return usagef("--top must be at least 1, not %d", f.top.K)
	case f.top.K > 0 && f.format == "json" && f.folder == "":
		return usagef("--top, --labels and --softmax print text, so --output-format json needs --output-dir with them")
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
	model, err = modelFile(c, model)
	if err != nil {
		return err
	}
	if f.labels != "" {
		f.top.Labels, err = outputs.ReadLabels(f.labels)
		if err != nil {
			return err
		}
	}
	if err := f.profile.validate(c, model, &f.session); err != nil {
		return err
	}
	stopProfiles, err := f.profile.Start()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, stopProfiles()) }()
	start := time.Now()
	s, err := f.session.open(model)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if f.folder != "" {
		if err := sources(c, model, &f.session).Spare(outputs.Paths(f.folder, f.format, inputs.Names(s.Outputs()))...); err != nil {
			return fmt.Errorf("%w: choose another --output-dir", err)
		}
	}
	loaded := time.Now()
	given, madeUp, err := f.inputs.gather(model, s.Inputs())
	switch {
	case len(madeUp) > 0 && len(f.inputs.fileArgs) > 0:
		return usagef("there is no file for the inputs %q: add --input NAME=FILE", madeUp)
	case err != nil:
		return err
	case len(madeUp) > 0:
		logger(c).Sugar().Warnf("no input files were given, so %q are made up", madeUp)
	}
	gathered := time.Now()
	results, err := s.Run(c.Context(), given)
	if err != nil {
		return err
	}
	if f.time || f.inputs.loader.Images > 0 {
		f.reportTimes(c, loaded.Sub(start), gathered.Sub(loaded), time.Since(gathered))
	}
	// The heap profile must still find the session.
	if err := errors.Join(stopProfiles(), f.profile.writeTimeline(c.Context(), s, given)); err != nil {
		return err
	}
	return f.deliver(c, inputs.Names(s.Outputs()), results)
}

func (f *runFlags) reportTimes(c *cobra.Command, load, gather, inference time.Duration) {
	ms := func(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }
	files := &f.inputs.loader
	text := "load " + ms(load) + ", read " + ms(gather-files.Decoding-files.Resizing)
	if files.Images > 0 {
		text += ", decode " + ms(files.Decoding) + ", resize " + ms(files.Resizing)
	}
	logger(c).Warn(text + ", inference " + ms(inference) + " (a first run)")
}

func (f *runFlags) deliver(c *cobra.Command, names []string, results session.Values) error {
	if f.folder != "" {
		notes, err := outputs.Write(f.folder, f.format, names, results)
		if err != nil {
			return err
		}
		warnOf(c, notes)
	} else if f.format == "json" {
		return outputs.WriteJSON(c.OutOrStdout(), results)
	}
	notes, err := outputs.Print(c.OutOrStdout(), names, results, f.top)
	warnOf(c, notes)
	return err
}
