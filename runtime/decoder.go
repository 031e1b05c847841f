package runtime

import (
	"slices"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/lower"
	"github.com/ortgo/ortgo/internal/compiler/optimize"
)

// Decoder names the inputs and outputs of a decoder-only language model.
type Decoder = optimize.Decoder

// CachedTensor is the keys or the values of one of a Decoder's layers.
type CachedTensor = optimize.CachedTensor

// Paging describes a program whose attention reads and writes FrameConfig.Cache. Its past inputs then give only
// their shapes, and its present outputs have no meaning.
type Paging struct {
	optimize.Batching
	// Starts has where each layer's part of a page begins, and PageLen is the number of float32 in a page.
	Starts  []int
	PageLen int
}

// Paging is nil unless Config.Decoder was set, and every one of its caches could be kept in pages.
func (p *Program) Paging() *Paging { return p.paging }

// Limits are those of the Config, with the defaults filled in.
func (p *Program) Limits() graph.Limits { return p.limits }

// specialize makes the changes that a Config asks for beyond optimisation, which alter what the graph takes or gives.
func (c *compiler) specialize(g *ir.Graph, model *graph.Model, config Config) (paging *Paging, err error) {
	if len(config.LastPosition) == 0 {
		return nil, nil
	}
	for _, name := range config.LastPosition {
		index := slices.IndexFunc(model.Graph.Outputs, func(info graph.ValueInfo) bool { return info.Name == name })
		if index < 0 {
			return nil, badCall("the model has no output %q", name)
		}
		if err := optimize.KeepLastPosition(g, index, config.Decoder != nil && name == config.Decoder.Logits); err != nil {
			return nil, err
		}
	}
	// Only the CPU has a kernel for pages.
	if config.Decoder != nil && c.device == nil {
		batching, paged, err := optimize.PageCaches(g, *config.Decoder, model.Graph.Outputs)
		if err != nil {
			return nil, err
		}
		if paged {
			paging = &Paging{Batching: batching}
		}
	}
	return paging, lower.Widen(g, c.computeType)
}

func (p *Paging) laidOut(nodes []*node) *Paging {
	for _, n := range nodes {
		if n.binding.PageLen > 0 {
			p.Starts = append(p.Starts, make([]int, max(n.Int("layer")+1-len(p.Starts), 0))...)
			p.Starts[n.Int("layer")] = p.PageLen
			p.PageLen += n.binding.PageLen
		}
	}
	return p
}
