// Ortgo runs, times, checks, inspects and serves ONNX models. See docs/reference/cli.md, or `ortgo help`.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/files/inputs"
	"github.com/ortgo/ortgo/internal/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a mistake on the command line that cobra cannot see.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func isUsage(err error) bool {
	return errors.As(err, new(usageError)) || errors.Is(err, inputs.ErrUnknownName)
}

// errReported is a failure that the results have already shown.
var errReported = errors.New("failed")

func main() { os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr)) }

func execute(args []string, stdout, stderr io.Writer) int {
	logs := logFlags{stderr: stderr}
	parsed := false // until a command starts, any error is cobra's about the command line
	root := &cobra.Command{
		Use:   "ortgo",
		Short: "Run, time, check, inspect and serve ONNX models",
		Example: `  ortgo bench                                 # time the built-in demo model
  ortgo inspect model.onnx                    # what a model takes and gives, and whether it can run
  ortgo run model.onnx --input image=cat.jpg  # run it once
  ortgo bench model.onnx --dim batch=8        # time it on inputs that are made up
  ortgo serve model.onnx                      # answer requests over HTTP and gRPC
  source <(ortgo completion bash)             # complete commands, flags and a model's names with Tab`,
		Version:       version.Get().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(c *cobra.Command, _ []string) error {
			parsed = true
			return cmp.Or(logs.validate(), checkTextFlags(c.Flags()))
		},
	}
	ctx := logs.register(root)
	root.Flags().Bool("version", false, "show the version, and what this build supports")
	root.SetVersionTemplate(versionText(version.Get()))
	root.AddCommand(runCommand(), chatCommand(), embedCommand(), benchCommand(), checkCommand(args), inspectCommand(), serveCommand(), tokenizeCommand(), transcribeCommand(), versionCommand())
	addCompletions(root)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if len(args) == 0 {
		root.InitDefaultCompletionCmd()
		fmt.Fprint(stderr, root.UsageString())
		return exitUsage
	}

	command, err := root.ExecuteContextC(ctx)
	if !parsed {
		logs.rescueFormat(args)
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFailure
	case !parsed || isUsage(err):
		logs.reportError(err, command.CommandPath()+" --help")
		return exitUsage
	}
	logs.reportError(err, "")
	return exitFailure
}
