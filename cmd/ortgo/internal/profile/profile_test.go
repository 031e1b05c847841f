package profile

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/base/timeline"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/session"
)

func TestAFailedStartStopsTheOthers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace")
	if _, err := (Files{Trace: path, CPU: filepath.Join(path+"s", "cpu")}).Start(); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("got %v for a folder that does not exist", err)
	}
	stop, err := Files{Trace: path}.Start()
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(stop(), stop()); err != nil {
		t.Error(err)
	}
}

type slice struct {
	Name, Cat, Ph string
	Ts, Dur       float64
	Args          timeline.Args
}

// loopTimeline returns the slices of a loop, each with the names of those that it lies in.
func loopTimeline(t *testing.T, trips int64) (paths []string, all []slice, omitted int) {
	t.Helper()
	body := mt.Graph("i,go,v", "go,next", mt.Node("Add", "v,x", "next", nil))
	c := mt.Case{Nodes: []*graph.Node{mt.Node("Loop", "trips,,x", "looped", mt.Attrs{"body": body}), mt.Node("Softmax", "looped", "y\"<", nil)},
		Inputs: mt.Tensors{"trips": mt.Of([]int64{trips}), "x": mt.Of([]float32{1, 2}, 2)}}
	path := filepath.Join(t.TempDir(), "timeline.json")
	omitted = mt.Must(Timeline(t.Context(), path, "net", mt.Must(session.New(c.Model())), c.Values()))
	var file struct{ TraceEvents []slice }
	if err := json.Unmarshal(mt.Must(os.ReadFile(path)), &file); err != nil {
		t.Fatal(err)
	}
	const rounding = 1e-4
	var open []slice
	for _, s := range file.TraceEvents {
		if s.Ph != "X" {
			continue
		}
		for len(open) > 0 && s.Ts+s.Dur > open[len(open)-1].Ts+open[len(open)-1].Dur+rounding {
			if last := open[len(open)-1]; s.Ts < last.Ts+last.Dur-rounding {
				t.Fatalf("%+v overlaps %+v", s, last)
			}
			open = open[:len(open)-1]
		}
		var names []string
		open = append(open, s)
		for _, outer := range open {
			names = append(names, outer.Name)
		}
		paths, all = append(paths, strings.Join(names, "/")), append(all, s)
	}
	return paths, all, omitted
}

func TestTimelineNestsStepsInRuns(t *testing.T) {
	paths, all, omitted := loopTimeline(t, 2)
	if all[0].Dur < 1 || slices.ContainsFunc(all, func(s slice) bool { return s.Dur == 0 }) {
		t.Skip("the clock is too coarse to tell what lies in what")
	}
	for _, want := range []string{"run 1/plan Softmax", "run 1/lay out memory", "run 1/Loop/plan Add", "run 2/Loop/Add", "run 3/Softmax"} {
		if !slices.Contains(paths, want) || omitted != 0 {
			t.Fatalf("there is no %q in %q, with %d omitted", want, paths, omitted)
		}
	}
	want := timeline.Args{Node: "y\"<", Provider: "cpu", Inputs: "float32[2]", Outputs: "float32[2]", FLOPs: 2, Bytes: 16}
	if got := all[slices.Index(paths, "run 3/Softmax")].Args; got != want || slices.Contains(paths, "run 3/plan Softmax") {
		t.Errorf("got %+v among %q, want %+v and no planning", got, paths, want)
	}
}

func TestTimelineOfALongLoopIsBounded(t *testing.T) {
	_, all, omitted := loopTimeline(t, 12_000)
	told, after := 0, 0
	for _, s := range all {
		told += s.Args.Omitted
		if s.Name == "Softmax" {
			after++
		}
	}
	if len(all) > 3*10_020 || omitted < 3*2_000 || told != omitted || after != 3 {
		t.Errorf("got %d slices, %d of them after the loop; %d are omitted, and the file says %d", len(all), after, omitted, told)
	}
}
