package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/check"
	"github.com/ortgo/ortgo/providers/cuda"
	"github.com/ortgo/ortgo/tensor"
)

// workerVariable tells a copy of this program to run the cases that its parent sends.
const workerVariable = "ORTGO_CHECK_WORKER"

type checkFlags struct {
	session          sessionFlags
	tolerance        check.Tolerance
	match, knownFile string
	timeout          time.Duration
	inProcess        bool
	onDevice         bool
}

// checkCommand takes the whole command line, which it hands on to its worker process.
func checkCommand(commandLine []string) *cobra.Command {
	var f checkFlags
	c := &cobra.Command{
		Use:   "check DIR...",
		Short: "Compare models' outputs with recorded ones",
		Long: `Run every case in and below the folders, and compare its outputs with the recorded ones.
A case is a folder with model.onnx and test_data_set_N/{input,output}_K.pb.`,
		Example: `  ortgo check onnx/backend/test/data
  ortgo check cases --match '^test_conv' --rtol 1e-4`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(c *cobra.Command, folders []string) error { return f.run(c, folders, commandLine) },
	}
	f.session.register(c)
	c.Flags().Float64Var(&f.tolerance.Relative, "rtol", check.Default.Relative, "relative tolerance; if given, it overrules a case's data.json")
	c.Flags().Float64Var(&f.tolerance.Absolute, "atol", check.Default.Absolute, "absolute tolerance; if given, it overrules a case's data.json")
	c.Flags().Float64Var(&f.tolerance.Norm, "norm-rtol", 0, "also pass a tensor whose error is at most this part of its norm, as suits a whole model: 1e-4, or more for tf32 and fp16")
	c.Flags().StringVar(&f.match, "match", "", "run only the cases whose name matches `REGEXP`")
	c.Flags().StringVar(&f.knownFile, "known-failures", "", "let the cases in `FILE` fail; each line has a name and a reason")
	c.Flags().DurationVar(&f.timeout, "timeout", 2*time.Minute, "fail a case that takes longer")
	c.Flags().BoolVar(&f.inProcess, "in-process", false, "start no worker process, as under a debugger or an emulator")
	c.Flags().BoolVar(&f.onDevice, "on-device", false, "bind the inputs and outputs to tensors on the GPU")
	return c
}

func (f *checkFlags) checker(c *cobra.Command) (check.Checker, error) {
	checker := check.Checker{Open: f.session.open, Norm: f.tolerance.Norm}
	if f.onDevice {
		checker.Blank = func(dtype tensor.DType, dimensions ...int) (*tensor.Tensor, error) {
			return cuda.NewTensor(f.session.device, dtype, dimensions...)
		}
	}
	if c.Flags().Changed("rtol") {
		checker.Relative = &f.tolerance.Relative
	}
	if c.Flags().Changed("atol") {
		checker.Absolute = &f.tolerance.Absolute
	}
	if valid := f.tolerance.Relative >= 0 && f.tolerance.Absolute >= 0 && f.tolerance.Norm >= 0; !valid {
		return checker, usagef("--rtol, --atol and --norm-rtol must be 0 or more")
	}
	if f.timeout <= 0 {
		return checker, usagef("--timeout must be positive, not %v", f.timeout)
	}
	return checker, f.session.validate(c)
}

func (f *checkFlags) run(c *cobra.Command, folders, commandLine []string) (err error) {
	checker, err := f.checker(c)
	if err != nil {
		return err
	}
	if os.Getenv(workerVariable) != "" {
		return check.Serve(c.Context(), c.InOrStdin(), c.OutOrStdout(), checker.Run)
	}
	cases, err := f.find(folders)
	if err != nil {
		return err
	}
	suite := check.Suite{Run: checker.Run, Timeout: f.timeout}
	if f.knownFile != "" {
		suite.Known, err = check.ReadKnownFailures(f.knownFile)
		if err != nil {
			return err
		}
	}
	if !f.inProcess {
		self, pathErr := os.Executable()
		if pathErr != nil {
			return pathErr
		}
		isolated := check.Isolated{Command: func() *exec.Cmd {
			worker := exec.Command(self, commandLine...)
			worker.Env, worker.Stderr = append(os.Environ(), workerVariable+"=1"), c.ErrOrStderr()
			return worker
		}}
		defer func() { err = errors.Join(err, isolated.Close()) }()
		suite.Run = isolated.Run
	}
	if suite.Report(c.Context(), c.OutOrStdout(), cases) > 0 {
		return errReported
	}
	return nil
}

func (f *checkFlags) find(folders []string) (cases []check.Case, err error) {
	match, err := regexp.Compile(f.match)
	if err != nil {
		return nil, usagef("--match: %w", err)
	}
	for _, folder := range folders {
		found, err := check.Find(folder)
		if err != nil {
			return nil, err
		}
		cases = append(cases, found...)
	}
	if len(cases) == 0 {
		return nil, fmt.Errorf("there is no case in %q: a case is a folder with model.onnx and test_data_set_0", folders)
	}
	all := len(cases)
	cases = slices.DeleteFunc(cases, func(c check.Case) bool { return !match.MatchString(c.Name) })
	if len(cases) == 0 {
		return nil, fmt.Errorf("none of the %d cases matches %q", all, f.match)
	}
	return cases, nil
}
