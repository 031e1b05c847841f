// Package inspect describes a model: what its file says, what keeps it from loading, and what a session makes of it.
package inspect

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/models"
	"github.com/ortgo/ortgo/session"
)

// Open describes a file, and returns its session too if it loads. It fails only if there is nothing to describe.
func Open(path string, limits graph.Limits, options ...session.Option) (r *Report, s *session.Session, err error) {
	r = &Report{Version: reportVersion, Model: path}
	var found problems
	damaged := func(part string, err error) { found.add("damaged", part, err.Error()) }
	err = models.Borrow(path, func(m *graph.Model) error {
		s = r.describe(m, &found, options)
		return nil
	}, models.WithLimits(limits), models.WithDamageHandler(damaged))
	if err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	return r, s, nil
}

func (r *Report) describe(m *graph.Model, found *problems, options []session.Option) (s *session.Session) {
	r.addHeader(m)
	r.addContents(m, found)
	if len(found.list) == 0 {
		var err error
		s, err = session.New(m, append(slices.Clip(options), session.WithProvenance())...)
		if err != nil {
			found.add("load", "", err.Error())
		} else {
			r.Loads, r.Outputs = true, values(s.Outputs()) // with the types that the file leaves out
			r.addSteps(s.Steps(), s.Provenance())
		}
	}
	r.Problems = append([]Problem{}, found.list...)
	return s
}

func (r *Report) addHeader(m *graph.Model) {
	about := m.Metadata
	r.IRVersion, r.Producer, r.ProducerVersion = about.IRVersion, about.Producer, about.ProducerVersion
	r.Graph, r.Domain, r.ModelVersion, r.Doc = m.Graph.Name, about.Domain, about.Version, about.Doc
	r.Opsets, r.Metadata = map[string]int{}, map[string]string{}
	maps.Copy(r.Metadata, about.Properties)
	for domain, version := range m.Opsets {
		r.Opsets[cmp.Or(domain, "ai.onnx")] = version
	}
	r.Inputs = values(slices.DeleteFunc(slices.Clone(m.Graph.Inputs), func(info graph.ValueInfo) bool {
		_, constant := m.Graph.Initializers[info.Name]
		return constant
	}))
	r.Outputs = values(m.Graph.Outputs)
}

func values(infos []graph.ValueInfo) []Value {
	list := make([]Value, len(infos))
	for i, info := range infos {
		list[i] = Value{Name: info.Name, Type: info.Type.String()}
		if info.Type.Kind != graph.TensorKind {
			continue
		}
		list[i].DType = info.Type.DType.String()
		if info.Type.Ranked {
			list[i].Shape = shapeOf(info.Type.Dims)
		}
	}
	return list
}

func shapeOf(dims []graph.Dim) []any {
	shape := make([]any, len(dims))
	for axis, dim := range dims {
		if dim.Size != graph.Dynamic {
			shape[axis] = dim.Size
		} else if dim.Name != "" {
			shape[axis] = dim.Name
		}
	}
	return shape
}

// problems lists each cause once, since one missing file may hold every weight.
type problems struct {
	list []Problem
	at   map[[2]string]int
}

func (p *problems) add(kind, part, message string) {
	key := [2]string{message}
	if kind == "unsupported" {
		key[1] = part
	}
	if i, seen := p.at[key]; seen {
		p.list[i].Count++
		return
	}
	if p.at == nil {
		p.at = map[[2]string]int{}
	}
	p.at[key], p.list = len(p.list), append(p.list, Problem{kind, part, 1, message})
}
