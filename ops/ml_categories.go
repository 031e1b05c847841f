package ops

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// mlLookup gives each element's index among the keys, which are the second input. An element that is
// not there gets the number of keys, or is an error if the attribute "strict" is set.
const mlLookup = schema.Internal + "Lookup"

func init() {
	texts, ints, floats, list := schema.Optional[[]string](), schema.Optional[[]int64](), schema.Optional[[]float32](), schema.Optional[*tensor.Tensor]()
	defaults := schema.Attrs{"default_int64": int64(-1), "default_string": "_Unused"}
	categories := schema.Attrs{"cats_strings": texts, "cats_int64s": ints}
	encoder := defaults.With(schema.Attrs{
		"keys_strings": texts, "keys_int64s": ints, "keys_floats": floats,
		"values_strings": texts, "values_int64s": ints, "values_floats": floats, "default_float": math.Copysign(0, -1),
	})
	schema.Register(
		schema.Def{Op: mlLookup, Since: 1, Sig: "T:string|int64|float64 T -> int64", Attrs: schema.Attrs{"strict": 0}, Shape: likeInput},
		schema.Def{Op: mlDomain + "CategoryMapper", Since: 1, Batch: schema.AnyAxis, Sig: "string|int64 -> _", Attrs: defaults.With(categories), Lower: lowerCategoryMapper},
		schema.Def{Op: mlDomain + "LabelEncoder", Since: 1, Sig: "string|int64 -> _", Lower: lowerLabelEncoder1,
			Attrs: defaults.With(schema.Attrs{"classes_strings": texts})},
		schema.Def{Op: mlDomain + "LabelEncoder", Since: 2, Sig: "string|int64|float32 -> _", Attrs: encoder, Lower: lowerLabelEncoder},
		schema.Def{Op: mlDomain + "LabelEncoder", Since: 4, Batch: schema.AnyAxis, Sig: "string|int16|" + mlNumbers + " -> _", Lower: lowerLabelEncoder,
			Attrs: encoder.With(schema.Attrs{"keys_tensor": list, "values_tensor": list, "default_tensor": list})},
		schema.Def{Op: mlDomain + "OneHotEncoder", Since: 1, Batch: schema.AnyAxis, Sig: "string|" + mlNumbers + " -> float32", Lower: lowerOneHotEncoder,
			Attrs: categories.With(schema.Attrs{"zeros": schema.OneOf(1, 0)})},

		schema.Def{Op: mlDomain + "ZipMap", Since: 1, Batch: &schema.Batching{First: true, Container: true},
			Sig: "float32 -> _", Check: checkZipMap,
			Attrs: schema.Attrs{"classlabels_strings": texts, "classlabels_int64s": ints}},
		schema.Def{Op: mlDomain + "DictVectorizer", Since: 1, Sig: "map -> _", Check: checkDictVectorizer, Shape: dictVectorizerShape,
			Attrs: schema.Attrs{"string_vocabulary": texts, "int64_vocabulary": ints}},
		schema.Def{Op: mlDomain + "CastMap", Since: 1, Sig: "map -> _", Lower: lowerCastMap, Attrs: schema.Attrs{
			"cast_to": schema.OneOf("TO_FLOAT", "TO_STRING", "TO_INT64"), "map_form": schema.OneOf("DENSE", "SPARSE"), "max_map": 1,
		}},
		// One row with a map's values in the order of its keys or, if length is given, at the places that they name.
		schema.Def{Op: schema.Internal + "MapValues", Since: 1, Sig: "map -> _", Attrs: schema.Attrs{"length": schema.Optional[int]()}, Check: makesElement},
	)
}

func mlIndex(b *schema.Builder, x, keys *ir.Value, strict bool) *ir.Value {
	if x.DType() != keys.DType() {
		b.Failf("its input is %v, but its keys are %v", x.DType(), keys.DType())
	}
	wide, attrs := tensor.Int64, ir.Attrs{}
	switch keys.DType() {
	case tensor.String:
		wide = tensor.String
	case tensor.Float32, tensor.Float64:
		wide = tensor.Float64
	}
	if strict {
		attrs["strict"] = 1
	}
	// The kernel builds its table at load, whether or not constants are folded.
	if given := ir.OperandOf(keys.Const); given.DType != wide && wide == tensor.Float64 {
		keys = schema.Const(mlCollect(given, given.Float), given.Count())
	} else if given.DType != wide {
		keys = schema.Const(mlCollect(given, given.Int64), given.Count())
	}
	return b.Add(mlLookup, attrs, b.Cast(x, wide), keys)
}

func mlCollect[T any](o *ir.Operand, read func(int) T) []T {
	values := make([]T, o.Count())
	for i := range values {
		values[i] = read(i)
	}
	return values
}

// mlTranslate replaces each key in the node's input by its value, and anything else by the node's default.
func mlTranslate(b *schema.Builder, n *ir.Node, keys, values *ir.Value) []*ir.Value {
	if mlLength(keys) != mlLength(values) {
		return b.Failf("it has %d keys but %d values", mlLength(keys), mlLength(values))
	}
	var fallback *ir.Value
	switch given := n.Tensor("default_tensor"); {
	case given != nil && (given.DType() != values.DType() || given.Shape().Len() != 1):
		return b.Failf("default_tensor is %v, but must be one %v", given, values.DType())
	case given != nil:
		fallback = b.Add("Reshape", nil, ir.NewConst("", given), b.Ints(1))
	case values.DType() == tensor.String:
		fallback = schema.Const([]string{n.Text("default_string")}, 1)
	case values.DType() == tensor.Float32 || values.DType() == tensor.Float64:
		fallback = schema.Const([]float32{n.Float("default_float")}, 1)
	default:
		fallback = schema.Const([]int64{ir.Attr[int64](n, "default_int64")}, 1)
	}
	table := b.Add("Concat", ir.Attrs{"axis": 0}, values, b.Cast(fallback, values.DType()))
	return results(b.Add("Gather", nil, table, mlIndex(b, n.In[0], keys, false)))
}

// mlTranslateEitherWay goes from strings to integers or back, by the type of the input.
func mlTranslateEitherWay(b *schema.Builder, n *ir.Node, texts []string, numbers []int64) []*ir.Value {
	keys, values := schema.Const(texts, len(texts)), schema.Const(numbers, len(numbers))
	if n.In[0].DType() != tensor.String {
		keys, values = values, keys
	}
	return mlTranslate(b, n, keys, values)
}

func lowerCategoryMapper(b *schema.Builder, n *ir.Node) []*ir.Value {
	return mlTranslateEitherWay(b, n, n.Texts("cats_strings"), ir.Attr[[]int64](n, "cats_int64s"))
}

func lowerLabelEncoder1(b *schema.Builder, n *ir.Node) []*ir.Value {
	classes := n.Texts("classes_strings")
	numbers := make([]int64, len(classes))
	for i := range numbers {
		numbers[i] = int64(i)
	}
	return mlTranslateEitherWay(b, n, classes, numbers)
}

func lowerLabelEncoder(b *schema.Builder, n *ir.Node) []*ir.Value {
	keys, keysErr := mlList(n, "keys_strings", "keys_int64s", "keys_floats", "keys_tensor")
	values, valuesErr := mlList(n, "values_strings", "values_int64s", "values_floats", "values_tensor")
	if err := cmp.Or(keysErr, valuesErr); err != nil {
		return b.Failf("%w", err)
	}
	return mlTranslate(b, n, keys, values)
}

func lowerOneHotEncoder(b *schema.Builder, n *ir.Node) []*ir.Value {
	categories, err := mlList(n, "cats_strings", "cats_int64s")
	if err != nil {
		return b.Failf("%w", err)
	}
	x := n.In[0]
	if x.DType() != tensor.String {
		x = b.Cast(x, tensor.Int64)
	}
	index := mlIndex(b, x, categories, !n.Flag("zeros"))
	return results(b.Add("OneHot", nil, index, b.Int(mlLength(categories)), schema.Const([]float32{0, 1}, 2)))
}

func checkZipMap(n *ir.Node) error {
	labels, err := mlList(n, "classlabels_strings", "classlabels_int64s")
	if err != nil {
		return err
	}
	if mlLength(labels) == 0 {
		return errors.New("it has no class labels")
	}
	row := graph.Type{Kind: graph.MapKind, DType: labels.DType(), Elem: &graph.Type{DType: tensor.Float32}}
	n.Out[0].Type = containerOf(graph.SequenceKind, row)
	return nil
}

func checkDictVectorizer(n *ir.Node) error {
	vocabulary, err := mlList(n, "string_vocabulary", "int64_vocabulary")
	if err != nil {
		return err
	}
	if vocabulary.DType() != n.In[0].Type.DType {
		return fmt.Errorf("its vocabulary is of %v, but its input is a %v", vocabulary.DType(), n.In[0].Type)
	}
	return makesElement(n)
}

func dictVectorizerShape(c *ir.Call) error {
	c.Out[0].SetDims(1, len(c.Texts("string_vocabulary"))+len(ir.Attr[[]int64](c.Node, "int64_vocabulary")))
	return nil
}

func lowerCastMap(b *schema.Builder, n *ir.Node) []*ir.Value {
	if n.In[0].Type.DType != tensor.Int64 {
		return b.Failf("the keys of a %v are not int64", n.In[0].Type)
	}
	attrs := ir.Attrs{}
	if n.Text("map_form") == "SPARSE" {
		attrs["length"] = n.Int("max_map")
		if n.Int("max_map") < 1 {
			return b.Failf("max_map %d is not positive", n.Int("max_map"))
		}
	}
	to := map[string]tensor.DType{"TO_FLOAT": tensor.Float32, "TO_STRING": tensor.String, "TO_INT64": tensor.Int64}[n.Text("cast_to")]
	return results(b.Cast(b.Add(schema.Internal+"MapValues", attrs, n.In[0]), to))
}
