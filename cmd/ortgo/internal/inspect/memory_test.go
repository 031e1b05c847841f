package inspect

import (
	"encoding/xml"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
)

// planned checks the plan against itself, and against what a Runner reports.
func planned(t *testing.T, m *graph.Model, inputs session.Values, options ...session.Option) *Report {
	t.Helper()
	r, s := describe(t, m, options...)
	if err := r.PlanMemory(t.Context(), s, inputs); err != nil {
		t.Fatal(err, r.Problems)
	}
	runner := mt.Must(s.NewRunner())
	for name, value := range inputs {
		equal(t, "binding", runner.Bind(name, value), nil)
	}
	equal(t, "running", runner.Run(t.Context()), nil)
	equal(t, "sizes", []int64{r.Memory.Bytes, r.Memory.LowerBound}, []int64{int64(runner.Stats().ArenaBytes), int64(runner.Stats().ArenaLowerBoundBytes)})
	for _, a := range r.Memory.Arenas {
		live, peak := 0, busiest(a)
		for i, b := range a.Buffers {
			if b.Offset+b.Bytes > a.Bytes || b.First > b.Last || a.Times[b.First] != b.Step {
				t.Errorf("%+v is misplaced", b)
			}
			if b.First <= peak && peak <= b.Last && (!b.InPlace || b.First < peak) {
				live += room(b)
			}
			for _, other := range a.Buffers[:i] {
				meet := b.First <= other.Last && b.Offset < other.Offset+other.Bytes && other.Offset < b.Offset+b.Bytes
				if meet && (!b.InPlace || b.First != other.Last) {
					t.Errorf("%+v overlaps %+v", b, other)
				}
			}
		}
		equal(t, "the bytes live at the peak", live, a.LowerBound)
	}
	return r
}

// drawn returns the names of the picture's elements, and its texts.
func drawn(t *testing.T, r *Report) (elements []string, text string) {
	t.Helper()
	var svg strings.Builder
	equal(t, "drawing", r.WriteSVG(&svg), nil)
	if strings.Contains(svg.String(), "NaN") || strings.Contains(svg.String(), "Inf") {
		t.Error("a coordinate is not a number")
	}
	for decoder := xml.NewDecoder(strings.NewReader(svg.String())); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return slices.Compact(slices.Sorted(slices.Values(elements))), text
		} else if err != nil {
			t.Fatal(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			elements = append(elements, token.Name.Local)
		case xml.CharData:
			text += string(token)
		}
	}
}

func TestPlanOfTheDemo(t *testing.T) {
	inputs := session.Values{"image": mt.Random(rand.New(rand.NewPCG(1, 2)), 3, 1, 8, 8)}
	r := planned(t, mt.Must(models.Decode(models.Demo())), inputs)
	if _, text := drawn(t, r); !strings.Contains(text, "image float32[3 1 8 8]") || !strings.Contains(text, "stands for Conv, Relu") {
		t.Error(text)
	}
	r = planned(t, mt.Must(models.Decode(models.Demo())), inputs, session.WithoutOptimization())
	if !slices.ContainsFunc(r.Memory.Arenas[0].Buffers, func(b session.ArenaBuffer) bool { return b.InPlace && r.Steps[b.Step].Op == "Relu" }) {
		t.Errorf("no Relu is in place: %+v", r.Memory.Arenas)
	}
}

func TestSubgraphsAndSegmentsHaveArenas(t *testing.T) {
	branch := mt.Graph("", "z", mt.Node("Softmax", "soft", "p", nil), mt.Node("Concat", "p,p", "z", mt.Attrs{"axis": 0}))
	c := mt.Case{Inputs: mt.Tensors{"x": mt.Of([]float32{1, 2}), "c": mt.Of([]bool{true})}, Nodes: []*graph.Node{
		mt.Node("Softmax", "x", "soft", nil),
		mt.Node("If", "c", "chosen", mt.Attrs{"then_branch": branch, "else_branch": branch}),
		mt.Node("Softmax", "chosen", "again", nil), mt.Node("Concat", "again,x", "y", mt.Attrs{"axis": 0}),
	}}
	r := planned(t, c.Model(), c.Values())
	p := picture{steps: r.Steps}
	var names []string
	for _, a := range r.Memory.Arenas {
		names = append(names, p.nameOf(a)+": step "+strconv.Itoa(a.Buffers[0].Step))
	}
	equal(t, "arenas", names, []string{
		"Main graph, segment 1 of 2: step 0", "then_branch of step 1 (If): step 4", "Main graph, segment 2 of 2: step 6",
	})
	r.Memory.Arenas = slices.Repeat(r.Memory.Arenas, 6)
	if _, text := drawn(t, r); !strings.Contains(text, "Not drawn: 2 smaller arenas") {
		t.Error(text)
	}
}

func TestAModelsTextIsEscaped(t *testing.T) {
	const name = "</title><script>&\"]]>\x1b[2J\x00\u009b\u202e\uffff\xff\nforged"
	c := mt.Case{Inputs: mt.Tensors{name: mt.Of([]float32{1, 2})}, Nodes: []*graph.Node{
		mt.Node("Softmax", name, name+"2", nil), mt.Node("Concat", name+"2,"+name, name+"3", mt.Attrs{"axis": 0}),
	}}
	m := c.Model()
	m.Graph.Name, m.Graph.Inputs[0].Type.Dims[0].Name, m.Opsets[name] = name, name, 1
	m.Metadata = graph.Metadata{Producer: name, Doc: name, Domain: name, Properties: map[string]string{name: name}}
	r := planned(t, m, c.Values())
	r.Model = name
	elements, picture := drawn(t, r)
	equal(t, "elements", elements, []string{"defs", "path", "pattern", "rect", "style", "svg", "text", "title"})
	text, object := printed(t, r)
	m.Graph.Nodes[0].Op = name
	broken, _ := describe(t, m)
	refusal, _ := printed(t, broken)
	for _, shown := range []string{picture, text, object, refusal, broken.Cause()} {
		if !strings.Contains(shown, "script") || strings.Contains(shown, "\nforged") ||
			strings.ContainsFunc(shown, func(c rune) bool { return c != '\n' && !strconv.IsPrint(c) }) {
			t.Errorf("got %q", shown)
		}
	}
}
