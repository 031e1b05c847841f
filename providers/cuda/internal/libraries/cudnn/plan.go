package cudnn

import (
	"errors"
	"slices"

	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
)

type plan struct {
	executable uintptr
	workspace  int
	// descriptors are the executable and all that it was made from.
	descriptors []uintptr
}

const (
	maxWorkspace = 256 << 20
	// maxNotes is well above the number of kinds of note.
	maxNotes = 32
)

var errNoEngine = errors.New("cuDNN has no suitable engine for the convolution")

// makePlan takes the first suitable engine in the order of the library's heuristic.
func (h *handle) makePlan(s shape) (p *plan, err error) {
	kept, spare := &builder{handle: h}, &builder{handle: h}
	graph := kept.graph(s)
	heuristic := kept.add(heuristicKind)
	heuristicGraph.set(h, heuristic, graph)
	heuristicMode.set(h, heuristic, heuristicA)
	for range heuristicResults.count(h, kept.epiloguePass(heuristic)) {
		spare.add(configurationKind)
	}
	configurations := heuristicResults.get(h, heuristic, slices.Clone(spare.made)...)
	err = h.Failure()
	if err == nil {
		err = errNoEngine
		for i, configuration := range configurations {
			p = spare.try(s, configuration)
			if p != nil {
				// The executable is the last that was made.
				spare.made[i], spare.made[len(spare.made)-1] = 0, 0
				p.descriptors, kept.made, err = append(kept.made, configuration, p.executable), nil, nil
				break
			}
		}
	}
	// A descriptor that will not go is no reason to do without the plan.
	_ = h.Destroy(destroyDescriptor, append(kept.made, spare.made...)...)
	return p, err
}

// try returns nil if an engine is unsuitable, or turns out not to support the graph.
func (b *builder) try(s shape, configuration uintptr) *plan {
	h, engine := b.handle, b.add(engineKind)
	configurationEngine.get(h, configuration, engine)
	notes := func(a attribute[int32]) []int32 { return a.get(h, engine, make([]int32, maxNotes)...) }
	suitable := s.accepts(notes(engineNumerics), notes(engineBehavior), h.plans.Queue.Arch)
	if h.Failure() != nil || !suitable {
		return nil
	}
	executable := b.add(planKind)
	planConfiguration.set(h, executable, configuration)
	planHandle.set(h, executable, h.handle)
	workspace := planWorkspace.get(h, b.epiloguePass(executable), 0)
	if h.Failure() != nil || len(workspace) != 1 || workspace[0] > maxWorkspace {
		return nil
	}
	return &plan{executable: executable, workspace: workspace[0]}
}

// accepts refuses engines that compile a kernel, which takes up to a second for each shape of each layer.
// Transforms are refused because they lose precision, and spread a NaN over a whole tile.
func (s shape) accepts(numerics, behavior []int32, arch int) bool {
	for _, note := range []int32{noteDownConverts, noteNarrowSums, noteNondeterministic, noteFFT, noteWinograd} {
		if slices.Contains(numerics, note) {
			return false
		}
	}
	switch tensorCores := slices.Contains(numerics, noteTensorCore); {
	case slices.Contains(behavior, noteCompiles):
		return false
	case s.mode == libraries.Float32:
		return !tensorCores
	default:
		// Without tensor cores, an engine would be slower than the provider's own, which have them from 8.0.
		return tensorCores || arch < 80
	}
}

func (h *handle) destroy(p *plan) error { return h.Destroy(destroyDescriptor, p.descriptors...) }
