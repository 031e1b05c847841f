package ops

import (
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/schema"
)

// The rules for Def.Batch that several operators share, or that are too long to stand in a definition.
var (
	batchAlongAxis = &schema.Batching{Mixes: func(r schema.RowAxis) bool { return r.Axis == r.AxisAttr(-1) }}
	// batchFromAxis is for the norms, which work on all the axes from one on.
	batchFromAxis = &schema.Batching{Mixes: func(r schema.RowAxis) bool { return r.Input > 0 || r.Axis >= r.AxisAttr(-1) }}
	// batchOneOutput is for operators whose further outputs are statistics of the batch, or places in it.
	batchOneOutput = &schema.Batching{First: true, Mixes: func(r schema.RowAxis) bool {
		return r.Int("training_mode", 0) != 0 || slices.ContainsFunc(r.Node.Outputs[1:], func(name string) bool { return name != "" })
	}}
	batchRecurrent = &schema.Batching{Mixes: func(r schema.RowAxis) bool {
		const lengths = 4
		return r.Input > 0 && r.Input < lengths || r.Input != lengths && r.Axis != 1-r.Int("layout", 0)
	}}
	batchByElements = &schema.Batching{Mixes: func(r schema.RowAxis) bool {
		if !r.FirstHasRows { // only along that axis does a row's place not choose from the table
			return r.Node.Op == "ScatterElements" || r.Axis != r.AxisAttr(0)
		}
		return r.Axis == r.AxisAttr(0) || !r.AllAlike
	}}
	batchMeasures    = &schema.Batching{Measures: true}
	batchSelects     = &schema.Batching{Selects: true}
	batchReshapes    = &schema.Batching{Selects: true, Reshapes: true}
	batchContainer   = &schema.Batching{Container: true}
	batchSharedScale = &schema.Batching{SharedScale: true}
)

func gatherMixes(r schema.RowAxis) bool { return r.Input == 0 && r.Axis == r.AxisAttr(0) }

func gatherNDMixes(r schema.RowAxis) bool {
	return r.Axis != 0 || r.Input == 0 && r.Int("batch_dims", 0) == 0
}

// sliceMixes finds a negative step along the rows.
func sliceMixes(r schema.RowAxis) bool {
	axes := r.Setting(3)
	for i, step := range r.Setting(4) {
		if step < 0 && (axes == nil && i == r.Axis || axes != nil && r.Is(axes[i])) {
			return true
		}
	}
	return r.Input > 0
}

// padMixes finds negative pads, since to cut one end and pad the other is a shift.
func padMixes(r schema.RowAxis) bool {
	attribute, _ := r.Node.Attributes["pads"].([]int64)
	return r.Input > 0 || slices.ContainsFunc(r.Setting(1), isNegative) || slices.ContainsFunc(attribute, isNegative)
}

func isNegative[T int | int64](x T) bool { return x < 0 }

// einsumMixes reports whether the axis may be missing from the result.
func einsumMixes(r schema.RowAxis) bool {
	equation, _ := r.Node.Attributes["equation"].(string)
	operands, result, _ := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	letters := strings.Split(operands, ",")[r.Input]
	letters = strings.Replace(letters, "...", strings.Repeat(".", max(r.Rank+len("...")-len(letters), 0)), 1)
	return !strings.Contains(result, letters[r.Axis:r.Axis+1])
}
