package inputs

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/tensor"
)

const (
	defaultLength    = 64 // short enough for the position table of any common text model
	defaultImageSide = 224
	defaultSamples   = 16000
)

// sizer chooses the dimensions that a model leaves open.
type sizer struct {
	// known is keyed by a dimension's name, or by axisName.
	known map[string]int
	// past and fresh name the two lengths of a decoder that has a key-value cache.
	past, fresh string
}

func axisName(input string, axis int) string { return input + ":" + strconv.Itoa(axis) }

func mentions(name string, words ...string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

func isLength(name string) bool {
	return mentions(name, "seq", "len", "token", "time", "frame", "phoneme")
}

// newSizer takes sizes from the values that are there, and then from what the user chose.
func newSizer(declared []graph.ValueInfo, present Values, chosen map[string]int) (*sizer, error) {
	s := &sizer{known: map[string]int{}}
	var open []string
	for _, info := range declared {
		t, _ := present[info.Name].(*tensor.Tensor)
		for axis, dim := range innermost(info.Type).Dims {
			if dim.Size != graph.Dynamic {
				continue
			}
			open = append(open, axisName(info.Name, axis))
			if dim.Name == "" {
				continue
			}
			open = append(open, dim.Name)
			s.noteRole(dim.Name)
			if axis < t.Shape().Rank() {
				s.known[dim.Name] = t.Shape().Dim(axis)
			}
		}
	}
	slices.Sort(open)
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		if !slices.Contains(open, name) {
			return nil, fmt.Errorf("dimension %q: %w; its open dimensions are %q", name, ErrUnknownName, slices.Compact(open))
		}
		s.known[name] = chosen[name]
	}
	return s, nil
}

func innermost(t graph.Type) graph.Type {
	for t.Elem != nil {
		t = *t.Elem
	}
	return t
}

func (s *sizer) noteRole(name string) {
	switch {
	case mentions(name, "+", "total", "encoder"):
	case mentions(name, "past"):
		s.past = name
	case isLength(name):
		s.fresh = name
	}
}

func (s *sizer) shape(input string, t graph.Type) []int {
	// Exporters often leave an image's sides without a telling name.
	image := len(t.Dims) == 4 && (t.Dims[1].Size == 1 || t.Dims[1].Size == 3) && !mentions(input, "mask", "past")
	shape := make([]int, len(t.Dims))
	for axis, dim := range t.Dims {
		fallback := 1
		if image && axis >= 2 {
			fallback = defaultImageSide
		}
		size, chosen := s.known[axisName(input, axis)]
		switch {
		case dim.Size != graph.Dynamic:
			size = dim.Size
		case !chosen:
			size = s.size(dim.Name, fallback)
		}
		shape[axis] = size
	}
	return shape
}

func (s *sizer) size(name string, fallback int) int {
	name = strings.TrimSpace(name)
	if size, ok := s.known[name]; ok {
		return size
	}
	if left, right, sum := strings.Cut(name, "+"); sum {
		return s.size(left, 1) + s.size(right, 1)
	}
	if size, err := strconv.ParseUint(name, 10, 31); err == nil {
		return int(size)
	}
	switch {
	case mentions(name, "batch"):
		return 1
	case mentions(name, "total") && s.past != "":
		return s.size(s.past, 1) + s.size(s.fresh, 1)
	case name == s.fresh && name != "" && s.past != "":
		return 1
	case mentions(name, "height", "width"):
		return defaultImageSide
	case mentions(name, "channel"):
		return 3
	case mentions(name, "num_samples"):
		return defaultSamples
	case isLength(name), mentions(name, "past"):
		return defaultLength
	}
	return fallback
}
