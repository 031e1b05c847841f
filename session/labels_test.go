package session_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"runtime/trace"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/ops"
	"github.com/ortgo/ortgo/session"
	"github.com/ortgo/ortgo/tensor"
)

// ownLabels returns the calling goroutine's labels, which only a profile shows.
func ownLabels() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if _, rest, ok := strings.Cut(stack, "# labels: "); ok && strings.Contains(stack, ".ownLabels") {
			labels, _, _ := strings.Cut(rest, "\n")
			return labels
		}
	}
	return ""
}

// probed has a node that calls probe inside a loop, and one after the loop.
func probed(t *testing.T, probe func() error, options ...session.Option) (*session.Session, session.Values) {
	t.Helper()
	operator := ops.Custom{Domain: "test", Name: "Probe", New: func(*graph.Node, []tensor.DType) (ops.Kernel, error) {
		return ops.Kernel{
			Outputs: []tensor.DType{tensor.Float32},
			Shape:   func(in, out []tensor.Shape) error { out[0] = in[0]; return nil },
			Run:     func(context.Context, []*tensor.Tensor, []*tensor.Tensor) error { return probe() },
		}, nil
	}}
	body := mt.Graph("i,go,v", "go,inner", mt.Node("test.Probe", "v", "inner", nil))
	c := mt.Case{Nodes: []*graph.Node{mt.Node("Loop", "trips,,x", "looped", mt.Attrs{"body": body}), mt.Node("test.Probe", "looped", "last\x1b", nil)},
		Inputs: mt.Tensors{"trips": mt.Of([]int64{1}), "x": mt.Of([]float32{1}, 1)}}
	s := mt.Must(session.New(c.Model(), append(options, session.WithOperators(operator))...))
	t.Cleanup(func() { _ = s.Close() })
	return s, c.Values()
}

func bound(t testing.TB, s *session.Session, inputs session.Values) *session.Runner {
	t.Helper()
	r := mt.Must(s.NewRunner())
	for name, value := range inputs {
		if err := r.Bind(name, value); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func TestProfileLabelsJoinTheCallers(t *testing.T) {
	var seen []string
	s, inputs := probed(t, func() error { seen = append(seen, ownLabels()); return nil }, session.WithProfileLabels("net"))
	// There are more kinds of caller than are remembered, and some come again.
	for _, kind := range []int{0, 1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 1, 9, 4} {
		pprof.Do(t.Context(), pprof.Labels("route", fmt.Sprint(kind)), func(ctx context.Context) {
			seen = nil
			mt.Must(s.Run(ctx, inputs))
			want := fmt.Sprintf(`[{"model":"net", "node":"inner", "operator":"custom test.Probe", "route":"%d"} `+
				`{"model":"net", "node":"last�", "operator":"custom test.Probe", "route":"%[1]d"} {"route":"%[1]d"}]`, kind)
			if got := fmt.Sprint(append(seen, ownLabels())); got != want {
				t.Errorf("in the loop, after it and after the run:\n got %s\nwant %s", got, want)
			}
		})
	}
}

func TestAFailedRunRestoresTheCallersLabels(t *testing.T) {
	for name, fail := range map[string]func() error{"error": func() error { return errors.New("no") }, "panic": func() error { panic("no") }} {
		s, inputs := probed(t, fail, session.WithProfileLabels("net"))
		pprof.Do(t.Context(), pprof.Labels("route", "a"), func(ctx context.Context) {
			if _, err := s.Run(ctx, inputs); err == nil || ownLabels() != `{"route":"a"}` {
				t.Errorf("after the %s %v, the labels are %s", name, err, ownLabels())
			}
		})
	}
}

func TestLabelsAreLeftAloneByDefault(t *testing.T) {
	var seen string
	s, inputs := probed(t, func() error { seen = ownLabels(); return nil })
	pprof.Do(t.Context(), pprof.Labels("route", "a"), func(context.Context) {
		mt.Must(s.Run(t.Context(), inputs))
		if seen != `{"route":"a"}` || ownLabels() != seen {
			t.Errorf("the labels are %s during the run and %s after it", seen, ownLabels())
		}
	})
}

func TestProfileLabelsDoNotAllocate(t *testing.T) {
	s, inputs := probed(t, func() error { return nil }, session.WithProfileLabels("net"))
	r := bound(t, s, inputs)
	// Each run has a context of its own, as each request has.
	var requests []context.Context
	for i := range 100 {
		requests = append(requests, pprof.WithLabels(t.Context(), pprof.Labels("route", fmt.Sprint(i%3))))
	}
	defer pprof.SetGoroutineLabels(t.Context())
	count := allocs.Count(func() {
		for _, ctx := range requests[:3] {
			if err := r.Run(ctx); err != nil {
				t.Fatal(err)
			}
		}
		requests = requests[3:]
	})
	if count != 0 {
		t.Errorf("three runs make %d allocations", count)
	}
}

func TestStepsAreRegionsOfATrace(t *testing.T) {
	s, inputs := probed(t, func() error { return nil }, session.WithProfileLabels("net"))
	var written bytes.Buffer
	if err := trace.Start(&written); err != nil {
		t.Skip("the tests are already being traced: ", err)
	}
	_, err := s.Run(t.Context(), inputs)
	trace.Stop()
	if err != nil || !bytes.Contains(written.Bytes(), []byte("test.Probe inner")) {
		t.Errorf("the trace has no region for the step; the run's error is %v", err)
	}
}

func BenchmarkProfileLabels(b *testing.B) {
	tiny := tinyMLP()
	for _, c := range []struct{ name, model string }{{"off", ""}, {"on", "tiny"}} {
		b.Run(c.name, func(b *testing.B) {
			r := bound(b, open(b, tiny.Model(), session.WithProfileLabels(c.model)), tiny.Values())
			ctx := pprof.WithLabels(b.Context(), pprof.Labels("route", "a"))
			b.ReportAllocs()
			for b.Loop() {
				if err := r.Run(ctx); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
