package schema

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/tensor"
)

type signature struct{ in, out params }

// signatures holds those in use, by their text. Parsing all at start-up would leave every cycle of
// the collector more to mark, which a program with a tiny model notices.
var signatures sync.Map

func (d *Def) signature() signature {
	parsed, ok := signatures.Load(d.Sig)
	if !ok {
		parsed, _ = signatures.LoadOrStore(d.Sig, parseSignature(d.Sig))
	}
	return parsed.(signature)
}

type params []param

type param struct {
	variable string
	class    string // as written, for messages
	allowed  typeSet
	only     tensor.DType // set if the class is a single element type
	optional bool
	variadic bool
	decides  bool
}

// typeSet has a bit for each element type, and above those one for each kind of container.
type typeSet uint64

const containerBits = 56

func bitOf(t graph.Type) typeSet {
	if t.Kind != graph.TensorKind {
		return 1 << (containerBits + t.Kind)
	}
	if t.DType.Size() == 0 {
		return 0
	}
	return 1 << t.DType
}

var classes = func() map[string]typeSet {
	sets := map[string]typeSet{
		"sequence": bitOf(graph.Type{Kind: graph.SequenceKind}),
		"map":      bitOf(graph.Type{Kind: graph.MapKind}),
		"optional": bitOf(graph.Type{Kind: graph.OptionalKind}),
	}
	for dtype := tensor.Float32; dtype.Size() > 0; dtype++ {
		sets[dtype.String()] = 1 << dtype
		sets["any"] |= 1 << dtype
	}
	for _, union := range [][2]string{
		{"float", "float16|bfloat16|float32|float64"},
		{"float8", "float8e4m3fn|float8e4m3fnuz|float8e5m2|float8e5m2fnuz"},
		{"signed", "int8|int16|int32|int64"},
		{"unsigned", "uint8|uint16|uint32|uint64"},
		{"int", "signed|unsigned"},
		{"index", "int32|int64"},
		{"num", "float|int"},
		{"value", "any|sequence|map|optional"},
	} {
		sets[union[0]] = unionOf(sets, union[1])
	}
	return sets
}()

func unionOf(sets map[string]typeSet, class string) (union typeSet) {
	for name := range strings.SplitSeq(class, "|") {
		if sets[name] == 0 {
			panic("schema: unknown class of types " + name)
		}
		union |= sets[name]
	}
	return union
}

// parseSignature reads a signature such as "T:float T? int64! -> T _". Each word is one input or output:
//
//	class    any type of the class: an element type's name, any, num, float, float8, int, signed,
//	         unsigned, index, sequence, map, optional or value, or several joined by "|"
//	T:class  the same, and the type variable T, which starts with a capital, stands for that type
//	T        the type that T stands for
//	_        an output whose type Check sets
//
// After a word, "?" makes it optional, "*" repeats the last one any number of times, and "!" says
// that its elements decide the output shapes.
func parseSignature(text string) signature {
	in, out, ok := strings.Cut(text, "->")
	if !ok {
		panic("schema: signature without an arrow: " + text)
	}
	variables := map[string]string{}
	return signature{parseParams(in, variables), parseParams(out, variables)}
}

func parseParams(text string, variables map[string]string) (list params) {
	for word := range strings.FieldsSeq(text) {
		p := param{
			class:    strings.TrimRight(word, "?*!"),
			optional: strings.Contains(word, "?"),
			variadic: strings.Contains(word, "*"),
			decides:  strings.Contains(word, "!"),
		}
		if variable, class, ok := strings.Cut(p.class, ":"); ok {
			p.class, variables[variable] = variable, class
		}
		if class, ok := variables[p.class]; ok {
			p.variable, p.class = p.class, class
		}
		if p.class != "_" {
			p.allowed = unionOf(classes, p.class)
		}
		for dtype := tensor.Float32; dtype.Size() > 0; dtype++ {
			if p.allowed == 1<<dtype {
				p.only = dtype
			}
		}
		list = append(list, p)
	}
	return list
}

func (ps params) at(i int) param {
	if len(ps) == 0 {
		return param{}
	}
	return ps[min(i, len(ps)-1)]
}

// fit pads values with nil to the number of parameters.
func (ps params) fit(values []*ir.Value, what string) ([]*ir.Value, error) {
	count := len(ps)
	if ps.at(count).variadic {
		count = max(count-1, len(values))
	}
	for len(values) > count && values[len(values)-1] == nil {
		values = values[:len(values)-1]
	}
	if len(values) > count {
		return nil, fmt.Errorf("it has %d %s, but the operator has at most %d", len(values), what, count)
	}
	return append(append(make([]*ir.Value, 0, count), values...), make([]*ir.Value, count-len(values))...), nil
}

// apply checks the types of a node's inputs and gives its outputs theirs.
func (s signature) apply(n *ir.Node) error {
	args, err := s.in.fit(n.Args(), "inputs")
	if err != nil {
		return err
	}
	n.In = append(args, n.In[len(n.In)-n.Captures:]...)
	n.Out, err = s.out.fit(n.Out, "outputs")
	if err != nil {
		return err
	}
	bound := map[string]graph.Type{}
	for i, v := range args {
		if err := s.in.at(i).accept(v, bound); err != nil {
			return fmt.Errorf("input %d %w", i, err)
		}
	}
	for i := range n.Out {
		p := s.out.at(i)
		if n.Out[i] == nil && p.optional {
			continue
		}
		if n.Out[i] == nil {
			n.Out[i] = ir.NewValue("", graph.Type{})
		}
		t, ok := bound[p.variable]
		if !ok {
			t.DType = p.only
		}
		n.Out[i].Type = graph.Type{Kind: t.Kind, DType: t.DType, Elem: t.Elem}
	}
	return nil
}

func (p param) accept(v *ir.Value, bound map[string]graph.Type) error {
	if v == nil {
		if p.optional {
			return nil
		}
		return errMissing
	}
	if bitOf(v.Type)&p.allowed == 0 {
		return fmt.Errorf("(%q) is %v, but must be %s", v.Name, v.Type, strings.ReplaceAll(p.class, "|", " or "))
	}
	if earlier, ok := bound[p.variable]; ok && !SameType(earlier, v.Type) {
		return fmt.Errorf("(%q) is %v, but an earlier input makes it %v", v.Name, v.Type, graph.Type{DType: earlier.DType})
	}
	if p.variable != "" {
		bound[p.variable] = v.Type
	}
	return nil
}

var errMissing = errors.New("is missing")

// SameType compares types, leaving shapes aside.
func SameType(a, b graph.Type) bool {
	return a.Kind == b.Kind && a.DType == b.DType && (a.Elem == nil || b.Elem == nil || SameType(*a.Elem, *b.Elem))
}
