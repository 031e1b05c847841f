package ops

import (
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
)

func init() {
	flag := schema.OneOf(0, 1)
	schema.Register(schema.Def{
		Op: "com.microsoft.MRotaryEmbedding", Since: 1, Sig: "T:float int64 T T -> T", Check: checkSections, Lower: lowerMultimodalRotary,
		Attrs: rotaryAttrs.With(schema.Attrs{"mrope_section": schema.Required[[]int](), "mrope_layout": flag, "is_packed_batching": flag, "scale": 1.0}),
	})
}

func checkSections(n *ir.Node) error {
	const most = 1 << 16
	if sections := n.Ints("mrope_section"); len(sections) != 3 || slices.Min(sections) < 0 || slices.Max(sections) > most || slices.Max(sections) == 0 {
		return fmt.Errorf("mrope_section is %v, but must be three sizes of up to %d, and not all 0", sections, most)
	}
	return nil
}

// positionStreams says, for each column of the tables, whether it follows a token's time, height or width.
func positionStreams(sections []int, interleaved bool) (streams []int) {
	for stream, size := range sections {
		streams = append(streams, slices.Repeat([]int{stream}, size)...)
	}
	for column := 0; interleaved && column < len(streams); column++ {
		streams[column] = 0
		if column < 3*sections[column%3] {
			streams[column] = column % 3
		}
	}
	return streams
}

// lowerMultimodalRotary gathers tables for the tokens, which all the layers then share.
func lowerMultimodalRotary(b *schema.Builder, n *ir.Node) []*ir.Value {
	streams := positionStreams(n.Ints("mrope_section"), n.Flag("mrope_layout"))
	rows := b.Add("Gather", nil, strictIndices(b, n.In[1], "position_ids"), b.Ints(streams...))
	rows = b.Add("Transpose", ir.Attrs{"perm": []int{1, 2, 0}}, rows)
	table := func(all *ir.Value) *ir.Value {
		picked := b.Add("GatherElements", nil, all, b.Add("Reshape", nil, rows, b.Ints(-1, len(streams))))
		if scale := n.Float("scale"); scale != 1 {
			picked = b.Add("Mul", nil, picked, b.Scalar(all.DType(), float64(scale)))
		}
		return b.Add("Reshape", ir.Attrs{"allowzero": 1}, picked, b.Add("Shape", nil, rows))
	}
	return buildRotary(b, n, 1, n.In[0], table(n.In[2]), table(n.In[3]))
}
