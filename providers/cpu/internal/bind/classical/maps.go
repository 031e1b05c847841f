package classical

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func prepareLookup(n *ir.Node) (backend.Binding, error) {
	if err := n.In[1].ReservePacked(limit.MapBytes(n.In[1].Const.Shape().Len())); err != nil {
		return backend.Binding{}, err
	}
	var run bind.Func
	switch keys, strict := n.In[1], n.Flag("strict"); keys.DType() {
	case tensor.String:
		run = lookUp(ir.ConstData[string](keys), strict)
	case tensor.Int64:
		run = lookUpIntegers(ir.ConstData[int64](keys), strict)
	default:
		run = lookUp(ir.ConstData[float64](keys), strict)
	}
	return backend.Binding{New: func() backend.Kernel { return run }, Absorbed: []int{1}}, nil
}

// lookUp lets the last of equal keys win, and any NaN match a key that is NaN.
func lookUp[K cmp.Ordered](keys []K, strict bool) bind.Func {
	isNaN := func(key K) bool { return key != key }
	places, absent := make(map[K]int64, len(keys)), int64(len(keys))
	placeOfNaN := absent
	for i, key := range keys {
		if isNaN(key) {
			placeOfNaN = int64(i)
		} else {
			places[key] = int64(i)
		}
	}
	return func(c *backend.Call) error {
		out := ir.Data[int64](c.Out[0])
		for i, key := range ir.Data[K](c.In[0]) {
			c.Team.PollAt(i)
			place, found := places[key]
			if isNaN(key) {
				place = placeOfNaN
			} else if !found {
				place = absent
			}
			out[i] = place
			if strict && place == absent {
				return unknownCategory(i, key)
			}
		}
		return nil
	}
}

func unknownCategory(i int, key any) error {
	return fmt.Errorf("element %d is the unknown category %v", i, key)
}

// lookUpIntegers is lookUp with an array for keys that lie close together, as codes of categories do.
func lookUpIntegers(keys []int64, strict bool) bind.Func {
	if len(keys) == 0 {
		return lookUp(keys, strict)
	}
	least, absent := slices.Min(keys), int64(len(keys))
	span := uint64(slices.Max(keys) - least)
	if span > 2*uint64(len(keys)) {
		return lookUp(keys, strict)
	}
	places := slices.Repeat([]int64{absent}, int(span)+2) // the last is for all keys outside the span
	for i, key := range keys {
		places[key-least] = int64(i)
	}
	return func(c *backend.Call) error {
		const chunk = 1 << 16
		x, out := ir.Data[int64](c.In[0]), ir.Data[int64](c.Out[0])
		for from := 0; from < len(x); from += chunk {
			c.Team.Poll()
			found := out[from:min(from+chunk, len(x))]
			for i, key := range x[from:][:len(found)] {
				found[i] = places[min(uint64(key-least), span+1)]
			}
			if !strict {
				continue
			}
			if i := slices.Index(found, absent); i >= 0 {
				return unknownCategory(from+i, x[from+i])
			}
		}
		return nil
	}
}

func zipMap(c *backend.Call) error {
	if labels := c.Texts("classlabels_strings"); len(labels) > 0 {
		return zipRows(c, labels)
	}
	return zipRows(c, ir.Attr[[]int64](c.Node, "classlabels_int64s"))
}

func zipRows[K int64 | string](c *backend.Call, labels []K) error {
	in := c.In[0]
	if in.Rank() < 1 || in.Rank() > 2 || in.Dims[in.Rank()-1] != len(labels) {
		return fmt.Errorf("the input must be rows with a value for each of %d labels", len(labels))
	}
	values := ir.Data[float32](in)
	if err := c.ReserveHeap(limit.Product(len(values)/len(labels), int(limit.MapBytes(len(labels)))+16)); err != nil {
		return err
	}
	sequence := make(tensor.Sequence, len(values)/len(labels))
	for i := range sequence {
		c.Team.Poll()
		row := make(tensor.Map[K, float32], len(labels))
		for j, label := range labels {
			row[label] = values[i*len(labels)+j]
		}
		sequence[i] = row
	}
	c.Out[0].Object = sequence
	return nil
}

type mapValue interface {
	int64 | float32 | float64 | string
}

func prepareDictVectorizer(n *ir.Node) (backend.Binding, error) {
	if n.In[0].Type.DType == tensor.String {
		return vectorizerFor(n, n.Texts("string_vocabulary"))
	}
	return vectorizerFor(n, ir.Attr[[]int64](n, "int64_vocabulary"))
}

func vectorizerFor[K int64 | string](n *ir.Node, vocabulary []K) (backend.Binding, error) {
	return byValueType(n, map[tensor.DType]bind.Prepare{
		tensor.Int64: vectorizer[K, int64](vocabulary), tensor.String: vectorizer[K, string](vocabulary),
		tensor.Float32: vectorizer[K, float32](vocabulary), tensor.Float64: vectorizer[K, float64](vocabulary),
	})
}

func byValueType(n *ir.Node, kernels map[tensor.DType]bind.Prepare) (backend.Binding, error) {
	if prepare := kernels[n.Out[0].DType()]; prepare != nil {
		return prepare(n)
	}
	return backend.Binding{}, fmt.Errorf("there is no kernel for a %v", n.In[0].Type)
}

func vectorizer[K int64 | string, V mapValue](vocabulary []K) bind.Prepare {
	return bind.Simple(func(c *backend.Call) error {
		given, out := c.In[0].Object.(tensor.Map[K, V]), ir.Data[V](c.Out[0])
		for i, key := range vocabulary {
			out[i] = given[key]
		}
		return nil
	})
}

func prepareMapValues(n *ir.Node) (backend.Binding, error) {
	return byValueType(n, map[tensor.DType]bind.Prepare{tensor.Float32: bind.Dense[mapValues[float32]], tensor.String: bind.Dense[mapValues[string]]})
}

type mapValues[V float32 | string] struct {
	keys  []int64
	shape [2]int
}

func (*mapValues[V]) Plan(*backend.Call) error { return nil }

func (k *mapValues[V]) Run(c *backend.Call) error {
	given, sparse := c.In[0].Object.(tensor.Map[int64, V]), c.Has("length")
	k.shape = [2]int{1, len(given)}
	if sparse {
		k.shape[1] = c.Int("length")
	}
	if err := c.Resize(0, k.shape[:]...); err != nil {
		return err
	}
	k.keys = k.keys[:0]
	for key := range given {
		k.keys = append(k.keys, key)
	}
	slices.Sort(k.keys)
	out := ir.Data[V](c.Out[0])
	if !sparse {
		for i, key := range k.keys {
			out[i] = given[key]
		}
		return nil
	}
	if len(k.keys) > 0 && k.keys[0] < 0 {
		return fmt.Errorf("key %d is negative", k.keys[0])
	}
	var padding V
	if text, ok := any(&padding).(*string); ok {
		*text = "0"
	}
	for i := range out {
		c.Team.PollAt(i)
		if value, ok := given[int64(i)]; ok {
			out[i] = value
		} else {
			out[i] = padding
		}
	}
	return nil
}
