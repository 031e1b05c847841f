package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/outputs"
	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
)

// unfinished is for a candidate after which the word goes on.
const unfinished = cobra.ShellCompDirectiveNoSpace | cobra.ShellCompDirectiveNoFileComp

var sharedCompletions = map[string]cobra.CompletionFunc{
	"log-level":     oneOf(logLevels...),
	"log-format":    oneOf(logFormats...),
	"provider":      oneOf("cpu", "cuda"),
	"precision":     oneOf("fp32", "tf32", "bf16", "fp16"),
	"output-format": oneOf(outputs.Formats...),
	"limit":         completeLimit,
	"input":         completeInput,
	"dim":           completeDim,
}

func oneOf(values ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
}

// addCompletions completes whatever a command has not seen to itself, by the names and placeholders in its help.
func addCompletions(c *cobra.Command) {
	switch {
	case c.ValidArgsFunction != nil || c.HasSubCommands():
	case strings.Contains(c.Use, "MODEL"):
		c.ValidArgsFunction = completeModel
	case strings.Contains(c.Use, "DIR"):
		c.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	default:
		c.ValidArgsFunction = cobra.NoFileCompletions
	}
	c.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		complete := sharedCompletions[flag.Name]
		switch placeholder, _ := pflag.UnquoteUsage(flag); {
		case complete != nil:
		case flag.NoOptDefVal != "" || strings.Contains(placeholder, "FILE") || len(flag.Annotations) > 0:
			return
		case placeholder == "DIR":
			complete = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		default:
			complete = cobra.NoFileCompletions
		}
		_ = c.RegisterFlagCompletionFunc(flag.Name, complete) // fails if the command has its own
	})
	for _, sub := range c.Commands() {
		addCompletions(sub)
	}
}

func completeModel(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return []string{"onnx"}, cobra.ShellCompDirectiveFilterFileExt
}

func completeLimit(*cobra.Command, []string, string) (candidates []string, _ cobra.ShellCompDirective) {
	for name := range strings.SplitSeq(strings.Replace(limitNames, " or ", ", ", 1), ", ") {
		candidates = append(candidates, name+"=")
	}
	return candidates, unfinished
}

func completeInput(c *cobra.Command, args []string, word string) (candidates []string, _ cobra.ShellCompDirective) {
	if name, path, named := strings.Cut(word, "="); named {
		return completePath(name+"=", path)
	}
	declared := declaredInputs(c, args)
	for _, info := range declared {
		candidates = appendName(candidates, info.Name, word, info.Type.String())
	}
	if len(candidates) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if word != "" { // a file needs no name before it
		files, _ := completePath("", word)
		candidates = append(candidates, files...)
	}
	return candidates, unfinished
}

func completeDim(c *cobra.Command, args []string, word string) (candidates []string, _ cobra.ShellCompDirective) {
	for _, info := range declaredInputs(c, args) {
		t := info.Type
		for t.Elem != nil {
			t = *t.Elem
		}
		for axis, dim := range t.Dims {
			switch {
			case dim.Size != graph.Dynamic:
			case dim.Name != "":
				candidates = appendName(candidates, dim.Name, word, "")
			default:
				candidates = appendName(candidates, fmt.Sprintf("%s:%d", info.Name, axis), word, "")
			}
		}
	}
	slices.Sort(candidates)
	return slices.Compact(candidates), unfinished
}

// appendName offers a name from a model, unless a shell could take part of it for something else: the scripts
// of some expand their candidates.
func appendName(candidates []string, name, word, description string) []string {
	if !strings.HasPrefix(name, word) || !inert(name) {
		return candidates
	}
	if description != "" && inert(strings.NewReplacer(" ", "", "[", "", "]", "", "?", "").Replace(description)) {
		return append(candidates, cobra.CompletionWithDesc(name+"=", description))
	}
	return append(candidates, name+"=")
}

func inert(text string) bool {
	return outputs.Printable(text) == text && !strings.ContainsAny(text, " \\'\"`$&|;<>()[]{}*?!#~=")
}

// completePath lists files itself, since a shell would not look for them after NAME=.
func completePath(prefix, path string) (candidates []string, _ cobra.ShellCompDirective) {
	folder, start := filepath.Split(path)
	entries, _ := os.ReadDir(expandHome(folder) + ".")
	directive := cobra.ShellCompDirectiveNoFileComp
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, start) || start == "" && name[0] == '.' || !inert(strings.ReplaceAll(name, " ", "")) {
			continue
		}
		if info, err := os.Stat(expandHome(folder) + name); err == nil && info.IsDir() {
			name, directive = name+"/", unfinished
		}
		candidates = append(candidates, prefix+folder+name)
	}
	return candidates, directive
}

// expandHome does what the shell will do once the line is entered.
func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		return home + path[1:]
	}
	return path
}

// declaredInputs are those of the model on the command line so far, or of the demo where that is the default.
func declaredInputs(c *cobra.Command, args []string) (declared []graph.ValueInfo) {
	collect := func(m *graph.Model) error {
		declared = slices.DeleteFunc(m.Graph.Inputs, func(info graph.ValueInfo) bool { return m.Graph.Initializers[info.Name] != nil })
		return nil
	}
	if len(args) == 0 {
		if m, err := models.Decode(models.Demo()); err == nil && strings.Contains(c.Use, "[MODEL]") {
			_ = collect(m)
		}
	} else if file, err := os.Stat(expandHome(args[0])); err == nil && file.Mode().IsRegular() {
		// A model that cannot be read offers nothing.
		_ = models.Borrow(expandHome(args[0]), collect, models.WithDamageHandler(func(string, error) {}))
	}
	return declared
}
