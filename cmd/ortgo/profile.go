package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/profile"
	"github.com/ortgo/ortgo/session"
)

// profileFlags name the files that profiles go to.
type profileFlags struct {
	profile.Files
	timeline string

	model string
	log   *zap.Logger
}

type profileFlag struct {
	name, usage string
	path        *string
}

func (f *profileFlags) flags() []profileFlag {
	return []profileFlag{
		{"cpuprofile", "write a CPU profile of WHAT, labelled by operator and node, to `FILE`", &f.CPU},
		{"memprofile", "write a heap profile to `FILE` after WHAT", &f.Memory},
		{"mutexprofile", "write a profile of the waits for locks in WHAT to `FILE`", &f.Mutex},
		{"trace", "write Go's execution trace of WHAT to `FILE`", &f.Trace},
		{"timeline", "write the steps of three further runs to `FILE`, as JSON for ui.perfetto.dev", &f.timeline},
	}
}

// register is told what the command profiles.
func (f *profileFlags) register(c *cobra.Command, what string) {
	for _, flag := range f.flags() {
		c.Flags().StringVar(flag.path, flag.name, "", strings.Replace(flag.usage, "WHAT", what, 1))
	}
}

func (f *profileFlags) wanted() bool { return f.Files != profile.Files{} || f.timeline != "" }

// validate finds a wrong path before time is spent, and turns the session's labels on if a profile can show them.
func (f *profileFlags) validate(c *cobra.Command, model string, s *sessionFlags) error {
	taken := map[string]string{}
	for _, flag := range f.flags() {
		if !c.Flags().Changed(flag.name) {
			continue
		}
		path := filepath.Clean(*flag.path)
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		file, _ := os.Stat(path)
		folder, _ := os.Stat(filepath.Dir(path))
		switch {
		case c.Flags().Changed("compare"):
			return usagef("--%s and --compare exclude each other: compare first, and then profile", flag.name)
		case file != nil && file.IsDir():
			return usagef("--%s needs the name of a file, not %q", flag.name, *flag.path)
		case strings.EqualFold(filepath.Ext(path), ".onnx"):
			return usagef("--%s would overwrite the model %s: give it the name of a file to write", flag.name, path)
		case folder == nil || !folder.IsDir():
			return usagef("--%s: there is no folder %s", flag.name, filepath.Dir(path))
		case taken[absolute] != "":
			return usagef("--%s and --%s both name %s", taken[absolute], flag.name, path)
		}
		taken[absolute] = flag.name
		if err := sources(c, model, s).Spare(*flag.path); err != nil {
			return usagef("--%s: %w", flag.name, err)
		}
	}
	f.model, f.log = filepath.Base(cmp.Or(model, "demo")), logger(c)
	if f.CPU != "" || f.Trace != "" {
		s.profileLabels = f.model
	}
	return nil
}

func (f *profileFlags) writeTimeline(ctx context.Context, s *session.Session, inputs session.Values) error {
	if f.timeline == "" {
		return nil
	}
	omitted, err := profile.Timeline(ctx, f.timeline, f.model, s, inputs)
	if omitted > 0 {
		f.log.Warn(fmt.Sprintf("the timeline leaves out %d slices inside subgraphs", omitted))
	}
	return err
}
