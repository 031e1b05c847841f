// Package timeline records when each step of some runs began and ended, in the Trace Event Format that Perfetto reads.
package timeline

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"time"
)

// nestedKept bounds the slices inside subgraphs for each run, since a loop can make any number.
const nestedKept = 10_000

// A Timeline belongs to one goroutine. A nil one records nothing.
type Timeline struct {
	start  time.Time
	events []*event
	// nested counts the slices inside subgraphs that the current span has asked for.
	nested int
}

// Args are the details of a slice.
type Args struct {
	Node     string `json:"node,omitempty"`
	Provider string `json:"provider,omitempty"`
	Inputs   string `json:"inputs,omitempty"`
	Outputs  string `json:"outputs,omitempty"`
	FLOPs    int64  `json:"flops,omitempty"`
	Bytes    int64  `json:"bytes,omitempty"`
	// Omitted counts the slices that a span has left out.
	Omitted int `json:"omitted_slices,omitempty"`
	// Name is for the events that name a track.
	Name string `json:"name,omitempty"`
}

type event struct {
	Name     string       `json:"name"`
	Category string       `json:"cat,omitempty"`
	Phase    string       `json:"ph"`
	Start    microseconds `json:"ts"`
	Duration microseconds `json:"dur"`
	Process  int          `json:"pid"`
	Thread   int          `json:"tid"`
	Args     Args         `json:"args,omitzero"`
}

type microseconds time.Duration

func (m microseconds) MarshalJSON() ([]byte, error) { return json.Marshal(float64(m) / 1e3) }

// New returns a timeline that starts now, on a track of the given name.
func New(name string) *Timeline {
	return &Timeline{start: time.Now(), events: []*event{
		{Name: "process_name", Phase: "M", Process: 1, Thread: 1, Args: Args{Name: "ortgo"}},
		{Name: "thread_name", Phase: "M", Process: 1, Thread: 1, Args: Args{Name: name}},
	}}
}

type key struct{}

// In returns a context with which timed runs add their steps to the timeline.
func (t *Timeline) In(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, t) }

// From returns the timeline that is in a context, or nil.
func From(ctx context.Context) *Timeline {
	t, _ := ctx.Value(key{}).(*Timeline)
	return t
}

// Span records work, such as a run, as a slice at the top. It returns how many slices in it were left out.
func (t *Timeline) Span(name string, work func() error) (omitted int, err error) {
	t.nested = 0
	slice := t.Begin(false)
	defer func() {
		slice.End()
		omitted = max(t.nested-nestedKept, 0)
		slice.Describe("session", name, Args{Omitted: omitted})
	}()
	return 0, work()
}

// A Slice is a stretch of time. The zero value is one that is not recorded.
type Slice struct {
	timeline *Timeline
	event    *event
}

// Begin starts a slice, which may be inside a subgraph.
func (t *Timeline) Begin(nested bool) Slice {
	if t == nil {
		return Slice{}
	}
	if nested {
		t.nested++
		if t.nested > nestedKept {
			return Slice{}
		}
	}
	e := &event{Phase: "X", Process: 1, Thread: 1}
	t.events = append(t.events, e)
	e.Start = microseconds(time.Since(t.start))
	return Slice{t, e}
}

// End reports whether the slice is recorded, and so worth describing.
func (s Slice) End() bool {
	if s.event != nil {
		s.event.Duration = microseconds(time.Since(s.timeline.start)) - s.event.Start
	}
	return s.event != nil
}

// Describe completes a recorded slice. One that a failure has left without a description is not written.
func (s Slice) Describe(category, name string, args Args) {
	s.event.Category, s.event.Name, s.event.Args = category, name, args
}

// Write writes the timeline as JSON, with an event on each line.
func (t *Timeline) Write(w io.Writer) error {
	// A bufio.Writer keeps its first error for Flush.
	out, before := bufio.NewWriter(w), `{"displayTimeUnit":"ns","traceEvents":[`+"\n"
	for _, e := range t.events {
		if e.Name == "" {
			continue
		}
		line, err := json.Marshal(e)
		if err != nil {
			return err
		}
		_, _ = out.Write(append([]byte(before), line...))
		before = ",\n"
	}
	_, _ = out.WriteString("\n]}\n")
	return out.Flush()
}
