// Package compare says whether a model has become slower between two reports, and in which operator.
package compare

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ortgo/ortgo/cmd/ortgo/internal/bench"
)

// ErrIncomparable is behind the error for reports whose times say nothing about each other.
var ErrIncomparable = errors.New("the reports cannot be compared")

type property struct {
	name string
	of   func(*bench.Report) string
}

func gpu(r *bench.Report) bench.GPU { return *cmp.Or(r.GPU, new(bench.GPU)) }

// fixed must be the same in two reports, since it is the work or the machine.
var fixed = []property{
	{"inputs", func(r *bench.Report) string {
		var inputs []string
		for _, name := range slices.Sorted(maps.Keys(r.Inputs)) {
			inputs = append(inputs, name+" "+r.Inputs[name])
		}
		return strings.Join(inputs, ", ")
	}},
	{"--threads", func(r *bench.Report) string { return strconv.Itoa(r.Threads) }},
	{"--concurrency", func(r *bench.Report) string { return strconv.Itoa(r.Concurrency) }},
	{"--provider", func(r *bench.Report) string { return r.Provider }},
	{"platform", func(r *bench.Report) string { return r.Platform }},
	{"CPU", func(r *bench.Report) string { return r.CPU }},
	{"GPU", func(r *bench.Report) string { return gpu(r).Name }},
	{"memory of the GPU's tensors", func(r *bench.Report) string { return gpu(r).Tensors }},
}

// varied may differ, and may be the cause of a change.
var varied = []property{
	{"model", func(r *bench.Report) string { return r.Model }},
	{"ortgo", func(r *bench.Report) string { return r.OrtgoVersion }},
	{"Go", func(r *bench.Report) string { return r.GoVersion }},
	{"GOMAXPROCS", func(r *bench.Report) string { return strconv.Itoa(r.GOMAXPROCS) }},
	{"instruction set", func(r *bench.Report) string { return r.InstructionSet }},
	{"optimized", func(r *bench.Report) string { return strconv.FormatBool(r.Optimized) }},
	{"precision", func(r *bench.Report) string { return cmp.Or(r.Precision, gpu(r).Precision, "fp32") }},
	{"NVIDIA's libraries", func(r *bench.Report) string {
		var used []string
		for _, l := range gpu(r).Libraries {
			if l.Used {
				used = append(used, l.Name+" "+l.Version)
			}
		}
		return strings.Join(used, ", ")
	}},
}

func differences(properties []property, before, after *bench.Report) (lines []string) {
	for _, p := range properties {
		if was, is := p.of(before), p.of(after); was != is {
			lines = append(lines, fmt.Sprintf("%s: was %s, is %s", p.name, cmp.Or(was, "none"), cmp.Or(is, "none")))
		}
	}
	return lines
}

// Read returns the reports in a file, none of which may have been cut short.
func Read(path string) ([]*bench.Report, error) {
	reports, err := bench.Read(path)
	switch {
	case errors.Is(err, bench.ErrVersion):
		return nil, fmt.Errorf("%w: %w", ErrIncomparable, err)
	case slices.ContainsFunc(reports, func(r *bench.Report) bool { return r.Interrupted }):
		return nil, fmt.Errorf("%w: the run that wrote %s was interrupted", ErrIncomparable, path)
	}
	return reports, err
}

// Repeats groups the reports that measured one model in the same way.
func Repeats(reports []*bench.Report) (groups [][]*bench.Report) {
	for _, r := range reports {
		i := slices.IndexFunc(groups, func(g []*bench.Report) bool { return g[0].Model == r.Model && differences(fixed, g[0], r) == nil })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

// Match returns the old reports that a new one, which needs no times yet, is to be compared with.
func Match(old []*bench.Report, r *bench.Report) ([]*bench.Report, error) {
	var fitting [][]*bench.Report
	var nearest []string
	for _, group := range Repeats(old) {
		switch lines := differences(fixed, group[0], r); {
		case lines == nil && group[0].Model == r.Model:
			return group, nil
		case lines == nil:
			fitting = append(fitting, group)
		case nearest == nil || len(lines) < len(nearest):
			nearest = lines
		}
	}
	switch len(fitting) {
	case 0:
		return nil, fmt.Errorf("%w, since they differ in the work or the machine:\n\t%s\nTime both with the same flags on one machine",
			ErrIncomparable, strings.Join(nearest, "\n\t"))
	case 1:
		return fitting[0], nil
	}
	return nil, fmt.Errorf("%w: the old ones are of several models, and none is %s", ErrIncomparable, r.Model)
}
