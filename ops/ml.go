package ops

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// Most operators of ai.onnx.ml are built from ordinary ones and these few.
const (
	mlDomain = "ai.onnx.ml."
	// mlNumbers are the types of features.
	mlNumbers = "float32|float64|int32|int64"
	// mlRows checks that the last axis has as many elements as "features" says, unless that is 0.
	// Its "form" may also make a vector one row, and then insist on a matrix.
	mlRows = schema.Internal + "Rows"
)

func init() {
	floats := schema.Optional[[]float32]()
	schema.Register(
		schema.Def{Op: mlRows, Since: 1, Sig: "T:any -> T", View: true, Shape: mlRowsShape,
			Attrs: schema.Attrs{"features": 0, "form": schema.OneOf("any", "rows", "matrix")}},
		schema.Def{Op: mlDomain + "ArrayFeatureExtractor", Since: 1, Batch: &schema.Batching{Mixes: func(r schema.RowAxis) bool { return r.Input == 0 && r.Is(-1) }},
			Sig: "T:any int64 -> T", Lower: lowerArrayFeatureExtractor},
		schema.Def{Op: mlDomain + "Binarizer", Since: 1, Batch: schema.AnyAxis, Sig: "T:" + mlNumbers + " -> T", Attrs: schema.Attrs{"threshold": 0.0}, Lower: lowerBinarizer},
		schema.Def{Op: mlDomain + "FeatureVectorizer", Since: 1, Batch: schema.FirstAxis, Sig: mlNumbers + "* -> float32", Lower: lowerFeatureVectorizer,
			Attrs: schema.Attrs{"inputdimensions": schema.Required[[]int]()}},
		schema.Def{Op: mlDomain + "Imputer", Since: 1, Batch: schema.FirstAxis, Sig: "T:" + mlNumbers + " -> T", Lower: lowerImputer, Attrs: schema.Attrs{
			"imputed_value_floats": floats, "replaced_value_float": 0.0,
			"imputed_value_int64s": schema.Optional[[]int64](), "replaced_value_int64": int64(0),
		}},
		schema.Def{Op: mlDomain + "Normalizer", Since: 1, Batch: schema.FirstAxis, Sig: mlNumbers + " -> float32", Lower: lowerNormalizer,
			Attrs: schema.Attrs{"norm": schema.OneOf("MAX", "L1", "L2")}},
		schema.Def{Op: mlDomain + "Scaler", Since: 1, Batch: schema.FirstAxis, Sig: mlNumbers + " -> float32", Lower: lowerScaler,
			Attrs: schema.Attrs{"offset": floats, "scale": floats}},
	)
}

func mlRowsShape(c *ir.Call) error {
	in, out, form := c.In[0], c.Out[0], c.Text("form")
	switch want := c.Int("features"); {
	case in.Rank() == 0 || in.Rank() > 2 && form == "matrix":
		return errors.New("the input must be a row of features or a batch of rows")
	case want != 0 && in.Dims[in.Rank()-1] != want:
		return fmt.Errorf("a row has %d features, but must have %d", in.Dims[in.Rank()-1], want)
	case in.Rank() == 1 && form != "any":
		out.SetDims(1, in.Dims[0])
	default:
		out.SetDims(in.Dims...)
	}
	return nil
}

// mlMatrix returns the input as a matrix. It may have any number of features if that is 0.
func mlMatrix(b *schema.Builder, x *ir.Value, features int) *ir.Value {
	return b.Add(mlRows, ir.Attrs{"features": features, "form": "matrix"}, x)
}

// mlReal returns features as float32, unless they are float64.
func mlReal(b *schema.Builder, x *ir.Value) *ir.Value {
	if x.DType() == tensor.Float64 {
		return x
	}
	return b.Cast(x, tensor.Float32)
}

// mlPerFeature applies an operator to x and an attribute with one value, or one for each feature.
func mlPerFeature(b *schema.Builder, op string, x *ir.Value, values []float32) *ir.Value {
	switch len(values) {
	case 0:
		return x
	case 1:
		return b.Add(op, nil, x, b.Scalar(x.DType(), float64(values[0])))
	}
	x = b.Add(mlRows, ir.Attrs{"features": len(values)}, x)
	return b.Add(op, nil, x, b.Cast(schema.Const(values, len(values)), x.DType()))
}

// mlList returns as a constant vector the one attribute, among several of different types, that is not empty.
func mlList(n *ir.Node, names ...string) (*ir.Value, error) {
	var list *ir.Value
	for _, name := range names {
		var v *ir.Value
		switch a := n.Attrs[name].(type) {
		case []int64:
			v = schema.Const(a, len(a))
		case []float32:
			v = schema.Const(a, len(a))
		case []string:
			v = schema.Const(a, len(a))
		case *tensor.Tensor:
			if a.Shape().Rank() != 1 {
				return nil, fmt.Errorf("attribute %q must be a vector", name)
			}
			v = ir.NewConst("", a)
		}
		switch {
		case v == nil || list != nil && mlLength(v) == 0:
		case list != nil && mlLength(list) > 0:
			return nil, fmt.Errorf("it must have only one of %s", strings.Join(names, ", "))
		default:
			list = v
		}
	}
	if list == nil {
		return nil, fmt.Errorf("it needs one of %s", strings.Join(names, ", "))
	}
	return list, nil
}

func mlLength(list *ir.Value) int { return list.Const.Shape().Len() }

func lowerArrayFeatureExtractor(b *schema.Builder, n *ir.Node) []*ir.Value {
	rows := b.Add(mlRows, ir.Attrs{"form": "rows"}, n.In[0])
	return results(b.Add("Gather", ir.Attrs{"axis": -1}, rows, b.Add("Reshape", nil, n.In[1], b.Ints(-1))))
}

func lowerBinarizer(b *schema.Builder, n *ir.Node) []*ir.Value {
	above := mlPerFeature(b, "Greater", mlReal(b, n.In[0]), []float32{n.Float("threshold")})
	return results(b.Cast(above, n.In[0].DType()))
}

// lowerFeatureVectorizer cuts each input to its declared width, or fills that with zeros.
func lowerFeatureVectorizer(b *schema.Builder, n *ir.Node) []*ir.Value {
	widths := n.Ints("inputdimensions")
	if len(widths) != len(n.In) || len(widths) == 0 || slices.Min(widths) < 0 {
		return b.Failf("inputdimensions %v does not give a width for each of %d inputs", widths, len(n.In))
	}
	parts := make([]*ir.Value, len(widths))
	for i, width := range widths {
		rows := b.Add("Flatten", nil, b.Add(mlRows, ir.Attrs{"form": "rows"}, b.Cast(n.In[i], tensor.Float32)))
		parts[i] = b.Add("Slice", nil, b.Add("Pad", nil, rows, b.Ints(0, 0, 0, width)), b.Ints(0), b.Ints(width), b.Ints(1))
	}
	return results(b.Add("Concat", ir.Attrs{"axis": 1}, parts...))
}

func lowerImputer(b *schema.Builder, n *ir.Node) []*ir.Value {
	x := n.In[0]
	values, err := mlList(n, "imputed_value_floats", "imputed_value_int64s")
	if err != nil {
		return b.Failf("%w", err)
	}
	whole := x.DType() == tensor.Int32 || x.DType() == tensor.Int64
	if mlLength(values) == 0 || whole != (values.DType() == tensor.Int64) {
		return b.Failf("it has no imputed values for an input of %v", x.DType())
	}
	if mlLength(values) > 1 {
		x = b.Add(mlRows, ir.Attrs{"features": mlLength(values)}, x)
	} else {
		values = b.Add("Squeeze", nil, values)
	}
	var missing *ir.Value
	switch replaced := n.Float("replaced_value_float"); {
	case whole:
		missing = b.Add("Equal", nil, b.Cast(x, tensor.Int64), schema.Const([]int64{ir.Attr[int64](n, "replaced_value_int64")}))
	case math.IsNaN(float64(replaced)):
		missing = b.Add("IsNaN", nil, x)
	default:
		missing = mlPerFeature(b, "Equal", x, []float32{replaced})
	}
	return results(b.Add("Where", nil, missing, b.Cast(values, x.DType()), x))
}

// lowerNormalizer leaves a row as it is if its norm is 0.
func lowerNormalizer(b *schema.Builder, n *ir.Node) []*ir.Value {
	x := b.Cast(n.In[0], tensor.Float32)
	reduction := map[string]string{"MAX": "ReduceMax", "L1": "ReduceL1", "L2": "ReduceL2"}[n.Text("norm")]
	norm := b.Add(reduction, nil, x, b.Ints(-1))
	divisor := b.Add("Where", nil, mlPerFeature(b, "Equal", norm, []float32{0}), b.Scalar(tensor.Float32, 1), norm)
	return results(b.Add("Div", nil, x, divisor))
}

func lowerScaler(b *schema.Builder, n *ir.Node) []*ir.Value {
	centred := mlPerFeature(b, "Sub", mlReal(b, n.In[0]), n.Floats("offset"))
	return results(b.Cast(mlPerFeature(b, "Mul", centred, n.Floats("scale")), tensor.Float32))
}
