package ops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/internal/opspec/einsum"
	"github.com/ortgo/ortgo/tensor"
)

// Einsum is built from views, MatMul, Mul and ReduceSum. Its own views deal with what depends on an
// operand's rank or sizes.
const (
	einsumAlign  = schema.Internal + "EinsumAlign"  // from one list of labels to another
	einsumFold   = schema.Internal + "EinsumFold"   // the last axes into the rows and columns of matrices
	einsumUnfold = schema.Internal + "EinsumUnfold" // and those of a product back, given its factors' shapes
)

func init() {
	counts := schema.Attrs{"rows": 0, "columns": 0}
	schema.Register(
		schema.Def{Op: "Einsum", Since: 12, Batch: &schema.Batching{Mixes: einsumMixes},
			Sig: "T:num T* -> T", Attrs: schema.Attrs{"equation": schema.Required[string]()}, Lower: lowerEinsum},
		schema.Def{Op: einsumAlign, Since: 1, Sig: "T:any -> T", View: true, Attrs: schema.Attrs{"from": "", "to": ""}, Shape: einsumAlignShape},
		schema.Def{Op: einsumFold, Since: 1, Sig: "T:any -> T", View: true, Attrs: counts, Shape: einsumFoldShape},
		schema.Def{Op: einsumUnfold, Since: 1, Sig: "T:any int64! int64! -> T", View: true, Attrs: counts.With(schema.Attrs{"inner": 0}), Shape: einsumUnfoldShape},
		schema.Def{Op: "Det", Since: 11, Sig: "T:float -> T", Shape: detShape},
	)
}

// einsumTerm is a value with a label for each axis.
type einsumTerm struct {
	*ir.Value
	labels string
}

// labelsIn returns each of the labels that is in a set, once.
func labelsIn(labels, set string) string {
	var kept []byte
	for _, label := range []byte(labels) {
		if strings.IndexByte(set, label) >= 0 && !slices.Contains(kept, label) {
			kept = append(kept, label)
		}
	}
	return string(kept)
}

// labelsOutside returns each of the labels that is not in a set, once.
func labelsOutside(labels, set string) string {
	return labelsIn(set+labels, set+labels)[len(labelsIn(set, set)):]
}

func lowerEinsum(b *schema.Builder, n *ir.Node) []*ir.Value {
	inputs, output, err := einsum.Parse(n.Text("equation"), len(n.In))
	if err != nil {
		return b.Failf("equation %q: %w", n.Text("equation"), err)
	}
	dtype := n.In[0].DType()
	terms := make([]einsumTerm, len(inputs))
	for i, x := range n.In {
		// Sums and products wrap alike in a wider type.
		if slices.Contains([]tensor.DType{tensor.Int8, tensor.Uint8, tensor.Int16, tensor.Uint16}, dtype) {
			x = b.Cast(x, tensor.Int32)
		}
		terms[i] = einsumTerm{x, inputs[i]}
	}
	product, rest := terms[0], terms[1:]
	for len(rest) > 0 {
		// A factor that shares no label would make an outer product, so it waits.
		next := max(slices.IndexFunc(rest, func(t einsumTerm) bool {
			return labelsOutside(labelsIn(t.labels, product.labels), einsum.Ellipsis) != ""
		}), 0)
		factor, needed := rest[next], output
		rest = slices.Delete(rest, next, next+1)
		for _, t := range rest {
			needed += labelsOutside(t.labels, needed)
		}
		product = product.times(b, factor, needed)
	}
	return results(b.Cast(product.sum(b, output).align(b, output).Value, dtype))
}

// align reorders the axes, takes diagonals, and adds an axis of size 1 for each new label.
func (t einsumTerm) align(b *schema.Builder, to string) einsumTerm {
	if !strings.Contains(t.labels, einsum.Ellipsis) {
		to = strings.ReplaceAll(to, einsum.Ellipsis, "")
	}
	if to == "" || strings.Contains(to, einsum.Ellipsis) || len(to) != len(t.labels) || labelsIn(to, t.labels) != to {
		return einsumTerm{b.Add(einsumAlign, ir.Attrs{"from": t.labels, "to": to}, t.Value), to}
	}
	perm := make([]int, len(to))
	for i := range perm {
		perm[i] = strings.IndexByte(t.labels, to[i])
	}
	return einsumTerm{b.Add("Transpose", ir.Attrs{"perm": perm}, t.Value), to}
}

// sum adds up along the labels that are not needed.
func (t einsumTerm) sum(b *schema.Builder, needed string) einsumTerm {
	kept, summed := labelsIn(t.labels, needed), labelsOutside(t.labels, needed)
	if summed == "" {
		return t
	}
	x, axes := t.align(b, kept+summed).Value, []int{-1}
	if strings.Contains(summed, einsum.Ellipsis) {
		x = b.Add("Reshape", nil, x, b.Ints(append(make([]int, len(kept)), -1)...))
	} else {
		for len(axes) < len(summed) {
			axes = append(axes, -1-len(axes))
		}
	}
	return einsumTerm{b.Add("ReduceSum", ir.Attrs{"keepdims": 0}, x, b.Ints(axes...)), kept}
}

// times multiplies two terms, and sums along the labels that are not needed.
func (t einsumTerm) times(b *schema.Builder, u einsumTerm, needed string) einsumTerm {
	t, u = t.sum(b, needed+u.labels), u.sum(b, needed+t.labels)
	// An ellipsis goes in front, where both MatMul and Mul broadcast it.
	front := labelsIn(einsum.Ellipsis, t.labels+u.labels)
	shared := labelsOutside(labelsIn(t.labels, u.labels), front)
	batch, inner := front+labelsIn(needed, shared), labelsOutside(shared, needed)
	rows, columns := labelsOutside(t.labels, front+shared), labelsOutside(u.labels, front+shared)
	if inner == "" || rows+columns == "" {
		all := front + labelsOutside(labelsIn(needed+inner, t.labels+u.labels), front)
		product := einsumTerm{b.Add("Mul", nil, t.align(b, all).Value, u.align(b, all).Value), all}
		return product.sum(b, needed+front)
	}
	// A constant goes on the right, to be packed once. Otherwise the result's last axis does.
	if t.IsConst() != u.IsConst() && t.IsConst() || t.IsConst() == u.IsConst() && strings.LastIndexAny(needed, rows) > strings.LastIndexAny(needed, columns) {
		t, u, rows, columns = u, t, columns, rows
	}
	left, right := t.align(b, batch+rows+inner).Value, u.align(b, batch+inner+columns).Value
	if !t.attendsTo(u) && !u.attendsTo(t) {
		left, right = t.stretched(b, left, right, len(inner), 0, len(columns)), u.stretched(b, right, left, len(inner), len(columns), 0)
	}
	product := b.Add("MatMul", nil, foldMatrices(b, left, rows, inner), foldMatrices(b, right, inner, columns))
	if len(rows) != 1 || len(inner) != 1 || len(columns) != 1 {
		product = b.Add(einsumUnfold, ir.Attrs{"rows": len(rows), "inner": len(inner), "columns": len(columns)},
			product, b.Add("Shape", nil, left), b.Add("Shape", nil, right))
	}
	return einsumTerm{product, batch + rows + columns}
}

// attendsTo finds the weights of an attention, which is fused only if nothing else reads them: a softmax
// of scores from queries and keys, before values that are not constant.
func (t einsumTerm) attendsTo(values einsumTerm) bool {
	softmax := t.From("Softmax", schema.Internal+"FlatSoftmax")
	if softmax == nil || values.IsConst() {
		return false
	}
	const mostValues = 256 // far more than scaling and masking take
	above := []*ir.Value{softmax.In[0]}
	for i := 0; i < min(len(above), mostValues); i++ {
		v := above[i]
		if v == nil || v.Producer == nil {
			continue
		}
		if product := v.From("MatMul"); product == nil {
			above = append(above, v.Producer.In...)
		} else if !product.In[1].IsConst() {
			return true
		}
	}
	return false
}

// stretched broadcasts the summed axes of x, the term once aligned, against those of the other factor.
// In each of the two, so many more axes follow the summed ones.
func (t einsumTerm) stretched(b *schema.Builder, x, other *ir.Value, summed, after, otherAfter int) *ir.Value {
	if t.IsConst() && !slices.Contains(t.ConstDims(), 1) {
		return x
	}
	span := ir.Attrs{"start": -summed - otherAfter}
	if otherAfter > 0 {
		span["end"] = -otherAfter
	}
	sizes := b.Add("Shape", span, other)
	if after > 0 {
		sizes = b.Add("Concat", ir.Attrs{"axis": 0}, sizes, b.Ints(slices.Repeat([]int{1}, after)...))
	}
	return b.Add("Expand", nil, x, sizes)
}

func foldMatrices(b *schema.Builder, x *ir.Value, rows, columns string) *ir.Value {
	if len(rows) == 1 && len(columns) == 1 {
		return x
	}
	return b.Add(einsumFold, ir.Attrs{"rows": len(rows), "columns": len(columns)}, x)
}

func einsumAlignShape(c *ir.Call) (err error) {
	x, y := c.In[0], c.Out[0]
	y.Dims, c.Temp[0], err = einsum.Align(y.Dims, c.Temp[0], c.Text("from"), c.Text("to"), x.Dims, nil)
	return err
}

func einsumFoldShape(c *ir.Call) error {
	in := c.In[0].Dims
	columns := len(in) - c.Int("columns")
	rows := columns - c.Int("rows")
	if rows < 0 {
		return fmt.Errorf("an operand of shape %v has too few axes for its term", in)
	}
	c.Out[0].Dims = append(append(c.Out[0].Dims[:0], in[:rows]...), dims.Count(in[rows:columns]), dims.Count(in[columns:]))
	return nil
}

func einsumUnfoldShape(c *ir.Call) error {
	c.Temp[0], c.Temp[1] = c.In[1].Ints(c.Temp[0]), c.In[2].Ints(c.Temp[1])
	left, right, y := c.Temp[0], c.Temp[1], c.Out[0]
	inner, columns := len(left)-c.Int("inner"), len(right)-c.Int("columns")
	if a, b := left[inner:], right[columns-c.Int("inner"):columns]; !slices.Equal(a, b) {
		return fmt.Errorf("the summed axes have sizes %v in one operand and %v in another", a, b)
	}
	y.SetDims(c.In[0].Dims[:c.In[0].Rank()-2]...)
	y.Dims = append(append(y.Dims, left[inner-c.Int("rows"):inner]...), right[columns:]...)
	return nil
}

func detShape(c *ir.Call) error {
	in := c.In[0].Dims
	if len(in) < 2 || in[len(in)-1] != in[len(in)-2] {
		return fmt.Errorf("shape %v does not end in a square matrix", in)
	}
	c.Out[0].SetDims(in[:len(in)-2]...)
	return nil
}
