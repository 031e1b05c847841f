package runtime

import (
	"context"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"unicode"

	"github.com/ortgo/ortgo/internal/base/pool"
)

// labelSetsKept bounds the combinations of callers' labels that a frame remembers.
const labelSetsKept = 8

// A labeller gives pprof labels to the goroutines of a run. Package pprof takes labels only from a context,
// and making one allocates, so it keeps one for each entry. They do not descend from the caller's
// context, which a service makes anew for each request, but from a copy of its labels.
type labeller struct {
	model string
	team  *pool.Team
	// sets has the current one first, and then the most recently used.
	sets []*labelSet
	// given is room for the keys and values of the caller.
	given []string
	// caller and current are set during a run.
	caller, current context.Context
}

type labelSet struct {
	given []string
	// run adds the model to those, and each of the entries its operator and node too.
	run     context.Context
	entries []context.Context
}

func (l *labeller) begin(ctx context.Context) {
	l.given = l.given[:0]
	pprof.ForLabels(ctx, func(key, value string) bool {
		l.given = append(l.given, key, value)
		return true
	})
	at := slices.IndexFunc(l.sets, func(set *labelSet) bool { return slices.Equal(set.given, l.given) })
	if at < 0 {
		set := &labelSet{given: slices.Clone(l.given)}
		set.run = pprof.WithLabels(context.Background(), pprof.Labels(append(l.given, "model", l.model)...))
		at = min(len(l.sets), labelSetsKept-1)
		l.sets = append(l.sets[:at], set)
	}
	set := l.sets[at]
	copy(l.sets[1:], l.sets[:at])
	l.sets[0], l.caller = set, ctx
	l.use(set.run)
}

// end is deferred, so a panic need not undo the labels of the steps that it leaves.
func (l *labeller) end(ctx context.Context) {
	l.caller, l.current = nil, nil
	l.team.Unlabel()
	pprof.SetGoroutineLabels(ctx)
}

func (l *labeller) use(labels context.Context) {
	l.current = labels
	l.team.Label(labels)
	pprof.SetGoroutineLabels(labels)
}

// do runs work with an entry's labels, and as a region if the execution is being traced. A nil labeller only runs it.
func (l *labeller) do(s *profileEntry, work func() error) (err error) {
	if l == nil {
		return work()
	}
	outer := l.current
	l.use(l.sets[0].of(s))
	if trace.IsEnabled() {
		trace.WithRegion(l.caller, s.regionName(), func() { err = work() })
	} else {
		err = work()
	}
	l.use(outer)
	return err
}

func (set *labelSet) of(s *profileEntry) context.Context {
	for len(set.entries) <= s.index {
		set.entries = append(set.entries, nil)
	}
	if set.entries[s.index] == nil {
		set.entries[s.index] = pprof.WithLabels(set.run, pprof.Labels("node", printable(s.name()), "operator", printable(s.Op)))
	}
	return set.entries[s.index]
}

func (s *profileEntry) regionName() string {
	if s.region == "" {
		s.region = printable(s.Op + " " + s.name())
	}
	return s.region
}

// printable keeps a model's control characters from the terminal, to which go tool pprof prints labels as they are.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
