package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench/compare"
)

// slowdownChecks is how many more times a slowdown must show, since a busy machine causes one too.
const slowdownChecks = 2

// compareFlags hold new reports against stored ones. Without --compare, they pass everything.
type compareFlags struct {
	path, percent string

	threshold float64
	old       []*bench.Report
}

func (f *compareFlags) register(c *cobra.Command) {
	c.Flags().StringVar(&f.path, "compare", "", "show the change since the --json report in `FILE`, and fail if too slow")
	c.Flags().StringVar(&f.percent, "threshold", "10%", "with --compare, fail if the model or an operator is slower by more than `PERCENT`")
	_ = c.MarkFlagFilename("compare", "json") // fails only for an unknown flag
}

func (f *compareFlags) validate(c *cobra.Command) error {
	// Without its sign, 0.1 could mean either of two things.
	number, signed := strings.CutSuffix(f.percent, "%")
	percent, err := strconv.ParseFloat(number, 64)
	switch {
	case f.path == "" && c.Flags().Changed("compare"):
		return usagef("--compare needs the name of a file")
	case f.path == "" && c.Flags().Changed("threshold"):
		return usagef("--threshold needs --compare")
	case !signed || err != nil || percent < 0 || math.IsNaN(percent):
		return usagef("--threshold takes a percentage such as 10%%, not %q", f.percent)
	}
	f.threshold = percent / 100
	return nil
}

// asUsage gives reports that cannot be compared another exit status than a slowdown has.
func asUsage(err error) error {
	if errors.Is(err, compare.ErrIncomparable) {
		return usageError{err}
	}
	return err
}

func (f *compareFlags) read() (err error) {
	if f.path != "" {
		f.old, err = compare.Read(f.path)
	}
	return asUsage(err)
}

func (f *compareFlags) wantsOps() bool { return compare.HaveOps(f.old) }

// admit refuses a report before time is spent on it.
func (f *compareFlags) admit(r *bench.Report) (err error) {
	if f.old != nil {
		_, err = compare.Match(f.old, r)
	}
	return asUsage(err)
}

func (f *compareFlags) fails(repeats []*bench.Report) bool {
	results, _ := compare.All(f.old, repeats, f.threshold) // admit has given any error
	return len(results) > 0 && results[0].Failed()
}

// stored compares with the reports in another file, and times nothing.
func (f *compareFlags) stored(c *cobra.Command, path string) (err error) {
	if f.path == "" {
		return usagef("name a model, or compare two reports with --compare OLD.json %s", path)
	}
	c.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "compare" && flag.Name != "threshold" {
			err = usagef("--%s has no effect on a comparison of two stored reports", flag.Name)
		}
	})
	if err != nil {
		return err
	}
	reports, err := compare.Read(path)
	if err != nil {
		return asUsage(err)
	}
	return f.conclude(c, c.OutOrStdout(), reports)
}

func (f *compareFlags) conclude(c *cobra.Command, w io.Writer, reports []*bench.Report) error {
	results, err := compare.All(f.old, reports, f.threshold)
	if err != nil {
		return asUsage(err)
	}
	if all := len(compare.Repeats(f.old)); len(results) < all {
		logger(c).Warn(fmt.Sprintf("only %d of the %d measurements in %s were compared", len(results), all, f.path))
	}
	return errors.Join(compare.Write(w, results), compare.Failure(results, f.threshold))
}
