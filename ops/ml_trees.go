package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/trees"
	"github.com/ortgo/ortgo/tensor"
)

// mlForest scores the rows of a matrix with the validated *trees.Ensemble in its attribute "trees".
const mlForest = schema.Internal + "Forest"

func init() {
	ints, floats, list := schema.Optional[[]int](), schema.Optional[[]float32](), schema.Optional[*tensor.Tensor]()
	// The hit rates are hints about speed alone.
	byID := func(votes string) schema.Attrs {
		return schema.Attrs{
			"nodes_treeids": ints, "nodes_nodeids": ints, "nodes_featureids": ints, "nodes_modes": schema.Optional[[]string](),
			"nodes_truenodeids": ints, "nodes_falsenodeids": ints, "nodes_missing_value_tracks_true": ints,
			"nodes_values": floats, "nodes_values_as_tensor": list, "nodes_hitrates": floats, "nodes_hitrates_as_tensor": list,
			votes + "_treeids": ints, votes + "_nodeids": ints, votes + "_ids": ints, votes + "_weights": floats, votes + "_weights_as_tensor": list,
			"base_values": floats, "base_values_as_tensor": list, "post_transform": schema.OneOf(mlTransforms...),
		}
	}
	indices, values := schema.Required[[]int](), schema.Required[*tensor.Tensor]()
	schema.Register(
		schema.Def{Op: mlForest, Since: 1, Sig: "T:float32|float64 -> T", Shape: forestShape,
			Attrs: schema.Attrs{"trees": schema.Required[*trees.Ensemble]()}},
		schema.Def{Op: mlDomain + "TreeEnsembleRegressor", Since: 1, Batch: schema.FirstAxis, Sig: mlNumbers + " -> float32", Lower: lowerTreeRegressor,
			Attrs: byID("target").With(schema.Attrs{"n_targets": schema.Required[int](), "aggregate_function": schema.OneOf("SUM", "AVERAGE", "MIN", "MAX")})},
		schema.Def{Op: mlDomain + "TreeEnsembleClassifier", Since: 1, Batch: schema.FirstAxis, Sig: mlClassifierSig, Lower: lowerTreeClassifier,
			Attrs: byID("class").With(schema.Attrs{"classlabels_strings": schema.Optional[[]string](), "classlabels_int64s": schema.Optional[[]int64]()})},
		schema.Def{Op: mlDomain + "TreeEnsemble", Since: 5, Batch: schema.FirstAxis, Sig: "T:float16|float32|float64 -> T", Lower: lowerTreeEnsemble, Attrs: schema.Attrs{
			"tree_roots": indices, "nodes_featureids": indices, "nodes_modes": values, "nodes_splits": values,
			"nodes_truenodeids": indices, "nodes_trueleafs": indices, "nodes_falsenodeids": indices, "nodes_falseleafs": indices,
			"nodes_missing_value_tracks_true": ints, "nodes_hitrates": list, "membership_values": list,
			"leaf_targetids": indices, "leaf_weights": values, "n_targets": schema.Required[int](),
			"aggregate_function": schema.OneOf(1, 0, 2, 3), "post_transform": schema.OneOf(0, 1, 2, 3, 4),
		}},
	)
}

func forestShape(c *ir.Call) error {
	c.Out[0].SetDims(c.In[0].Dims[0], ir.Attr[*trees.Ensemble](c.Node, "trees").Targets)
	return nil
}

func forestScores(b *schema.Builder, n *ir.Node, e *trees.Ensemble) *ir.Value {
	if err := e.Validate(); err != nil {
		b.Failf("%w", err)
	}
	return b.Add(mlForest, ir.Attrs{"trees": e}, mlMatrix(b, mlReal(b, n.In[0]), 0))
}

func lowerTreeRegressor(b *schema.Builder, n *ir.Node) []*ir.Value {
	e, err := readTreesByID(n, "target")
	if err != nil {
		return b.Failf("%w", err)
	}
	e.Targets = n.Int("n_targets")
	if e.Targets == 1 {
		dropRepeatedVotes(e)
	}
	e.Aggregate = trees.Aggregate(slices.Index([]string{"AVERAGE", "SUM", "MIN", "MAX"}, n.Text("aggregate_function")))
	return results(b.Cast(mlTransform(b, forestScores(b, n, e), n.Text("post_transform")), tensor.Float32))
}

// dropRepeatedVotes reads a leaf that lists one vote several times as ONNX Runtime does for a single
// target. For decision_leaf and decision_path, skl2onnx lists the leaf's number once for each class.
func dropRepeatedVotes(e *trees.Ensemble) {
	for i, votes := range e.Leaves {
		if len(votes) > 1 && !slices.ContainsFunc(votes, func(v trees.Vote) bool { return v != votes[0] }) {
			e.Leaves[i] = votes[:1]
		}
	}
}

func lowerTreeClassifier(b *schema.Builder, n *ir.Node) []*ir.Value {
	labels, labelsErr := mlList(n, "classlabels_strings", "classlabels_int64s")
	e, err := readTreesByID(n, "class")
	if err := cmp.Or(labelsErr, err); err != nil {
		return b.Failf("%w", err)
	}
	e.Targets = mlLength(labels)
	ids := n.Ints("class_ids")
	if e.Targets != 2 || len(ids) == 0 || slices.Min(ids) != slices.Max(ids) || ids[0] != 0 && ids[0] != 1 {
		if e.Targets == 2 && len(e.Base) == 1 {
			e.Base = append(e.Base, 0)
		}
		return mlClassify(b, n, labels, forestScores(b, n, e))
	}
	// Exporters give a binary classifier one score, which is the second class's whichever class they name.
	// It is a probability if no weight is negative and no transform makes one of it.
	probabilities := n.Text("post_transform") == "NONE" || n.Text("post_transform") == "PROBIT"
	for _, votes := range e.Leaves {
		for i := range votes {
			votes[i].Target, probabilities = 0, probabilities && votes[i].Weight >= 0
		}
	}
	e.Targets = 1
	if len(e.Base) == 2 {
		e.Base = e.Base[ids[0]:][:1]
	}
	var threshold float32
	if probabilities {
		threshold = 0.5
	}
	return mlClassifyBinary(b, n, labels, forestScores(b, n, e), threshold, probabilities)
}

// treeColumns reads attributes that must be as long as one another, and keeps the first error.
type treeColumns struct {
	n   *ir.Node
	err error
}

const anyLength = -1

func treeColumn[T any](c *treeColumns, name string, values []T, length int) []T {
	if length != anyLength && len(values) != length {
		c.err = cmp.Or(c.err, fmt.Errorf("%s has %d values, but must have %d", name, len(values), length))
	}
	return values
}

func (c *treeColumns) ints(name string, length int) []int {
	return treeColumn(c, name, c.n.Ints(name), length)
}

// reals reads a list of floats or a tensor, which may have a name of its own.
func (c *treeColumns) reals(name string, length int) []float64 {
	var values []float64
	if c.n.Has(name) || c.n.Has(name+"_as_tensor") {
		list, err := mlList(c.n, name, name+"_as_tensor")
		if err == nil && !slices.Contains([]tensor.DType{tensor.Float16, tensor.Float32, tensor.Float64, tensor.Uint8}, list.DType()) {
			err = fmt.Errorf("%s cannot be of %v", name, list.DType())
		}
		c.err = cmp.Or(c.err, err)
		if err == nil {
			o := ir.OperandOf(list.Const)
			values = mlCollect(o, o.Float)
		}
	}
	return treeColumn(c, name, values, length)
}

func (c *treeColumns) missing(length int) []int {
	const name = "nodes_missing_value_tracks_true"
	if len(c.n.Ints(name)) == 0 {
		return make([]int, length)
	}
	return c.ints(name, length)
}

var treeModes = map[string]trees.Test{
	"BRANCH_LEQ": trees.LessOrEqual, "BRANCH_LT": trees.Less, "BRANCH_GTE": trees.GreaterOrEqual,
	"BRANCH_GT": trees.Greater, "BRANCH_EQ": trees.Equal, "BRANCH_NEQ": trees.NotEqual,
}

type treeNodeID struct{ tree, node int }

// readTreesByID reads the older form, in which nodes have ids within their trees.
func readTreesByID(n *ir.Node, votes string) (*trees.Ensemble, error) {
	c, modes := treeColumns{n: n}, n.Texts("nodes_modes")
	count := len(modes)
	treeIDs, nodeIDs, features := c.ints("nodes_treeids", count), c.ints("nodes_nodeids", count), c.ints("nodes_featureids", count)
	onTrue, onFalse := c.ints("nodes_truenodeids", count), c.ints("nodes_falsenodeids", count)
	thresholds, missing := c.reals("nodes_values", count), c.missing(count)
	e := &trees.Ensemble{Aggregate: trees.Sum, Base: c.reals("base_values", anyLength)}
	if c.err != nil {
		return nil, c.err
	}
	refs := make(map[treeNodeID]trees.Ref, count)
	e.Branches, e.Leaves = make([]trees.Branch, 0, count/2), make([][]trees.Vote, 0, count*2/3)
	for i, mode := range modes {
		ref, id := trees.Ref(len(e.Branches)), treeNodeID{treeIDs[i], nodeIDs[i]}
		if test, ok := treeModes[mode]; ok {
			e.Branches = append(e.Branches, trees.Branch{Feature: features[i], Threshold: thresholds[i], Test: test, MissingIsTrue: missing[i] != 0})
		} else if mode == "LEAF" {
			ref, e.Leaves = ^trees.Ref(len(e.Leaves)), append(e.Leaves, nil)
		} else {
			return nil, fmt.Errorf("node %d of tree %d has the unknown mode %q", id.node, id.tree, mode)
		}
		refs[id] = ref
		if len(refs) != i+1 {
			return nil, fmt.Errorf("node %d of tree %d is defined twice", id.node, id.tree)
		}
	}
	parents := slices.Repeat([]trees.Ref{noParent}, len(e.Branches))
	for i, mode := range modes {
		if mode == "LEAF" {
			continue
		}
		pass, hasPass := refs[treeNodeID{treeIDs[i], onTrue[i]}]
		fail, hasFail := refs[treeNodeID{treeIDs[i], onFalse[i]}]
		if !hasPass || !hasFail {
			return nil, fmt.Errorf("node %d of tree %d has a child that does not exist", nodeIDs[i], treeIDs[i])
		}
		ref := refs[treeNodeID{treeIDs[i], nodeIDs[i]}]
		e.Branches[ref].True, e.Branches[ref].False = pass, fail
		for _, child := range [...]trees.Ref{pass, fail} {
			if child >= 0 {
				parents[child] = ref
			}
		}
	}
	// A tree's root is the top above its first branch, or else its first leaf.
	places := map[int]int{}
	for i, tree := range treeIDs {
		place, seen := places[tree]
		if !seen {
			places[tree], e.Roots = len(e.Roots), append(e.Roots, topAbove(refs[treeNodeID{tree, nodeIDs[i]}], parents))
		} else if e.Roots[place] < 0 && modes[i] != "LEAF" {
			e.Roots[place] = topAbove(refs[treeNodeID{tree, nodeIDs[i]}], parents)
		}
	}
	return e, readTreeVotes(&c, votes, e, refs)
}

const noParent = -1

// topAbove uses up the links that it follows, so that it ends inside a loop, which validation then finds.
func topAbove(node trees.Ref, parents []trees.Ref) trees.Ref {
	for node >= 0 && parents[node] != noParent {
		parent := parents[node]
		parents[node], node = noParent, parent
	}
	return node
}

func readTreeVotes(c *treeColumns, prefix string, e *trees.Ensemble, refs map[treeNodeID]trees.Ref) error {
	targets := c.ints(prefix+"_ids", anyLength)
	count := len(targets)
	treeIDs, nodeIDs, weights := c.ints(prefix+"_treeids", count), c.ints(prefix+"_nodeids", count), c.reals(prefix+"_weights", count)
	if c.err != nil {
		return c.err
	}
	votes := make([]trees.Vote, count)
	for first, end := 0, 0; first < count; first = end {
		id := treeNodeID{treeIDs[first], nodeIDs[first]}
		for ; end < count && id == (treeNodeID{treeIDs[end], nodeIDs[end]}); end++ {
			votes[end] = trees.Vote{Target: targets[end], Weight: weights[end]}
		}
		switch ref, ok := refs[id]; {
		case !ok:
			return fmt.Errorf("node %d of tree %d has a weight but does not exist", id.node, id.tree)
		case ref >= 0: // old exporters weigh branches too, where no walk ends
		case e.Leaves[^ref] == nil:
			e.Leaves[^ref] = votes[first:end:end]
		default:
			e.Leaves[^ref] = append(e.Leaves[^ref], votes[first:end]...)
		}
	}
	return nil
}

func lowerTreeEnsemble(b *schema.Builder, n *ir.Node) []*ir.Value {
	e, err := readTreesByIndex(n)
	if err != nil {
		return b.Failf("%w", err)
	}
	return results(b.Cast(mlTransform(b, forestScores(b, n, e), mlTransforms[n.Int("post_transform")]), n.In[0].DType()))
}

// readTreesByIndex reads the form of TreeEnsemble, which lists branches and leaves apart.
func readTreesByIndex(n *ir.Node) (*trees.Ensemble, error) {
	c, features, targets := treeColumns{n: n}, n.Ints("nodes_featureids"), n.Ints("leaf_targetids")
	count := len(features)
	modes, thresholds, missing := c.reals("nodes_modes", count), c.reals("nodes_splits", count), c.missing(count)
	onTrue, trueIsLeaf := c.ints("nodes_truenodeids", count), c.ints("nodes_trueleafs", count)
	onFalse, falseIsLeaf := c.ints("nodes_falsenodeids", count), c.ints("nodes_falseleafs", count)
	weights, members := c.reals("leaf_weights", len(targets)), c.reals("membership_values", anyLength)
	if c.err != nil {
		return nil, c.err
	}
	e := &trees.Ensemble{Targets: n.Int("n_targets"), Aggregate: trees.Aggregate(n.Int("aggregate_function")), Sets: map[trees.Ref][]float64{}}
	refTo := func(index, isLeaf int) trees.Ref {
		switch {
		case index < 0:
			return math.MaxInt // which validation refuses
		case isLeaf != 0:
			return ^trees.Ref(index)
		}
		return trees.Ref(index)
	}
	for i, feature := range features {
		branch := trees.Branch{
			Feature: feature, Threshold: thresholds[i], Test: trees.Test(modes[i]), MissingIsTrue: missing[i] != 0,
			True: refTo(onTrue[i], trueIsLeaf[i]), False: refTo(onFalse[i], falseIsLeaf[i]),
		}
		e.Branches = append(e.Branches, branch)
		if branch.Test != trees.Member {
			continue
		}
		if len(members) == 0 {
			return nil, fmt.Errorf("membership_values has no set for branch %d", i)
		}
		end := slices.IndexFunc(members, math.IsNaN)
		if end < 0 {
			end = len(members)
		}
		e.Sets[trees.Ref(i)], members = members[:end], members[min(end+1, len(members)):]
	}
	if slices.ContainsFunc(members, func(x float64) bool { return !math.IsNaN(x) }) {
		return nil, errors.New("membership_values has more sets than there are branches that test one")
	}
	for i, target := range targets {
		e.Leaves = append(e.Leaves, []trees.Vote{{Target: target, Weight: weights[i]}})
	}
	for _, root := range n.Ints("tree_roots") {
		e.Roots = append(e.Roots, refTo(root, 0))
	}
	return e, nil
}
