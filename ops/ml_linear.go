package ops

import (
	"errors"
	"math"

	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

// mlTransforms are in the order in which TreeEnsemble numbers them.
var mlTransforms = []string{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"}

const mlClassifierSig = mlNumbers + " -> _ float32"

func init() {
	floats := schema.Optional[[]float32]()
	scored := schema.Attrs{"post_transform": schema.OneOf(mlTransforms...), "coefficients": floats}
	labelled := schema.Attrs{"classlabels_strings": schema.Optional[[]string](), "classlabels_ints": schema.Optional[[]int64]()}
	kernel := schema.Attrs{"kernel_type": schema.OneOf("LINEAR", "POLY", "RBF", "SIGMOID"), "kernel_params": floats, "support_vectors": floats, "rho": floats}
	pairs := schema.Attrs{"vectors_per_class": schema.Optional[[]int](), "prob_a": floats, "prob_b": floats}
	schema.Register(
		schema.Def{Op: mlDomain + "LinearRegressor", Since: 1, Batch: schema.FirstAxis, Sig: mlNumbers + " -> float32", Lower: lowerLinearRegressor,
			Attrs: scored.With(schema.Attrs{"intercepts": floats, "targets": 1})},
		// multi_class says how the model was trained, and post_transform what follows from that.
		schema.Def{Op: mlDomain + "LinearClassifier", Since: 1, Batch: schema.FirstAxis, Sig: mlClassifierSig, Lower: lowerLinearClassifier,
			Attrs: scored.With(labelled).With(schema.Attrs{"intercepts": floats, "multi_class": 0})},
		schema.Def{Op: mlDomain + "SVMRegressor", Since: 1, Batch: schema.FirstAxis, Sig: mlNumbers + " -> float32", Lower: lowerSVMRegressor,
			Attrs: scored.With(kernel).With(schema.Attrs{"n_supports": 0, "one_class": 0})},
		schema.Def{Op: mlDomain + "SVMClassifier", Since: 1, Batch: schema.FirstAxis, Sig: mlClassifierSig, Lower: lowerSVMClassifier,
			Attrs: scored.With(kernel).With(labelled).With(pairs)},

		// The squared distances from the rows of one matrix to those of another.
		schema.Def{Op: schema.Internal + "SquaredDistances", Since: 1, Sig: "T:float32|float64 T -> T", Shape: distancesShape},
		schema.Def{Op: "com.microsoft.CDist", Since: 1, Batch: schema.AnyAxis, Sig: "T:float32|float64 T -> T", Lower: lowerCDist,
			Attrs: schema.Attrs{"metric": schema.OneOf("sqeuclidean", "euclidean")}},
		// From a row's kernel values: the class that wins most pairs, and each pair's decision or each class's probability.
		schema.Def{Op: schema.Internal + "OneAgainstOne", Since: 1, Sig: "float32 -> int64 float32", Shape: oneAgainstOneShape,
			Attrs: pairs.With(schema.Attrs{"coefficients": floats, "rho": floats})},
		schema.Def{Op: schema.Internal + "Probit", Since: 1, Sig: "T:float32|float64 -> T", Shape: likeInput},
	)
}

func mlTransform(b *schema.Builder, scores *ir.Value, name string) *ir.Value {
	switch name {
	case "SOFTMAX":
		return b.Add("Softmax", nil, scores)
	case "LOGISTIC":
		return b.Add("Sigmoid", nil, scores)
	case "PROBIT":
		return b.Add(schema.Internal+"Probit", nil, scores)
	case "SOFTMAX_ZERO": // leaves out the scores that are as good as zero
		absent := mlPerFeature(b, "LessOrEqual", b.Add("Abs", nil, scores), []float32{1e-7})
		shares := b.Add("Softmax", nil, b.Add("Where", nil, absent, b.Scalar(scores.DType(), -math.MaxFloat32), scores))
		return b.Add("Where", nil, absent, b.Scalar(scores.DType(), 0), shares)
	}
	return scores
}

// mlClassify returns the outputs of a classifier that has a score for each class.
func mlClassify(b *schema.Builder, n *ir.Node, labels, scores *ir.Value) []*ir.Value {
	return mlVerdict(b, n, labels, b.Add("ArgMax", ir.Attrs{"axis": 1, "keepdims": 0}, scores), scores)
}

func mlVerdict(b *schema.Builder, n *ir.Node, labels, winner, scores *ir.Value) []*ir.Value {
	return results(b.Add("Gather", nil, labels, winner), b.Cast(mlTransform(b, scores, n.Text("post_transform")), tensor.Float32))
}

// mlClassifyBinary is mlClassify for a column of scores for the second class, which wins above a threshold.
// The first class gets the complement if they are probabilities, and otherwise the negation.
func mlClassifyBinary(b *schema.Builder, n *ir.Node, labels, second *ir.Value, threshold float32, probabilities bool) []*ir.Value {
	first := b.Add("Neg", nil, second)
	if probabilities {
		first = b.Add("Sub", nil, b.Scalar(second.DType(), 1), second)
	}
	wins := mlPerFeature(b, "Greater", b.Add("Squeeze", nil, second, b.Ints(1)), []float32{threshold})
	return mlVerdict(b, n, labels, b.Cast(wins, tensor.Int64), b.Add("Concat", ir.Attrs{"axis": 1}, first, second))
}

// mlOperands returns the node's input and an attribute as two matrices with the same features.
func mlOperands(b *schema.Builder, n *ir.Node, attribute string, rows int) (x, weights *ir.Value) {
	values := n.Floats(attribute)
	if rows < 1 || len(values) == 0 || len(values)%rows != 0 {
		b.Failf("the %d values of %s do not make %d rows", len(values), attribute, rows)
		return n.In[0], n.In[0]
	}
	features := len(values) / rows
	return mlMatrix(b, b.Cast(n.In[0], tensor.Float32), features), schema.Const(values, rows, features)
}

// mlLinear applies the node's coefficients. The intercepts are none, one for all, or one for each score.
func mlLinear(b *schema.Builder, n *ir.Node, scores int, intercepts []float32) *ir.Value {
	x, weights := mlOperands(b, n, "coefficients", scores)
	return mlAffine(b, x, weights, intercepts)
}

func mlAffine(b *schema.Builder, x, weights *ir.Value, intercepts []float32) *ir.Value {
	var bias *ir.Value
	if len(intercepts) > 0 {
		bias = schema.Const(intercepts, len(intercepts))
	}
	if rows := weights.ConstDims(); len(intercepts) > 1 && rows != nil && len(intercepts) != rows[0] {
		b.Failf("it has %d intercepts for %d scores", len(intercepts), rows[0])
	}
	return b.AddInOpset(schema.AnyRankGemm-1, "Gemm", ir.Attrs{"transB": 1}, x, weights, bias)
}

func lowerLinearRegressor(b *schema.Builder, n *ir.Node) []*ir.Value {
	return results(mlTransform(b, mlLinear(b, n, n.Int("targets"), n.Floats("intercepts")), n.Text("post_transform")))
}

func lowerLinearClassifier(b *schema.Builder, n *ir.Node) []*ir.Value {
	labels, err := mlList(n, "classlabels_strings", "classlabels_ints")
	if err != nil {
		return b.Failf("%w", err)
	}
	intercepts := n.Floats("intercepts")
	if len(intercepts) == 1 && mlLength(labels) == 2 {
		return mlClassifyBinary(b, n, labels, mlLinear(b, n, 1, intercepts), 0, n.Text("post_transform") == "NONE")
	}
	return mlClassify(b, n, labels, mlLinear(b, n, mlLength(labels), intercepts))
}

// mlKernel returns the kernel function of each row and each support vector.
func mlKernel(b *schema.Builder, n *ir.Node, count int) *ir.Value {
	x, vectors := mlOperands(b, n, "support_vectors", count)
	parameters := n.Floats("kernel_params")
	if len(parameters) == 0 {
		parameters = make([]float32, 3)
	} else if len(parameters) != 3 {
		b.Failf("kernel_params must be gamma, coef0 and degree, but is %v", parameters)
		return x
	}
	gamma, offset, degree := parameters[:1], parameters[1:2], parameters[2:]
	switch n.Text("kernel_type") {
	case "RBF":
		return b.Add("Exp", nil, mlPerFeature(b, "Mul", b.Add(schema.Internal+"SquaredDistances", nil, x, vectors), []float32{-gamma[0]}))
	case "LINEAR":
		return mlAffine(b, x, vectors, nil)
	}
	products := mlPerFeature(b, "Add", mlPerFeature(b, "Mul", mlAffine(b, x, vectors, nil), gamma), offset)
	if n.Text("kernel_type") == "POLY" {
		return mlPerFeature(b, "Pow", products, degree)
	}
	return b.Add("Tanh", nil, products)
}

func lowerSVMRegressor(b *schema.Builder, n *ir.Node) []*ir.Value {
	var scores *ir.Value
	switch count, coefficients := n.Int("n_supports"), n.Floats("coefficients"); count {
	case 0:
		scores = mlLinear(b, n, 1, n.Floats("rho"))
	case len(coefficients):
		scores = mlAffine(b, mlKernel(b, n, count), schema.Const(coefficients, 1, count), n.Floats("rho"))
	default:
		return b.Failf("it has %d coefficients for %d support vectors", len(coefficients), count)
	}
	if n.Flag("one_class") {
		inside := mlPerFeature(b, "Greater", scores, []float32{0})
		scores = b.Add("Where", nil, inside, b.Scalar(tensor.Float32, 1), b.Scalar(tensor.Float32, -1))
	}
	return results(mlTransform(b, scores, n.Text("post_transform")))
}

func lowerSVMClassifier(b *schema.Builder, n *ir.Node) []*ir.Value {
	labels, err := mlList(n, "classlabels_strings", "classlabels_ints")
	if err != nil {
		return b.Failf("%w", err)
	}
	classes, vectors := mlLength(labels), 0
	for _, count := range n.Ints("vectors_per_class") {
		if count < 0 || count > len(n.Floats("coefficients"))-vectors {
			return b.Failf("vectors_per_class %v does not fit %d coefficients", n.Ints("vectors_per_class"), len(n.Floats("coefficients")))
		}
		vectors += count
	}
	if vectors == 0 {
		return mlClassify(b, n, labels, mlLinear(b, n, classes, n.Floats("rho")))
	}
	if classes < 2 || len(n.Ints("vectors_per_class")) != classes {
		return b.Failf("it has %d class labels, and support vectors for %d classes", classes, len(n.Ints("vectors_per_class")))
	}
	attrs, pairs := ir.Attrs{"vectors_per_class": n.Ints("vectors_per_class")}, int64(classes)*int64(classes-1)/2
	names, lengths := []string{"coefficients", "rho"}, []int64{int64(classes-1) * int64(vectors), pairs, pairs, pairs}
	calibrated := len(n.Floats("prob_a"))+len(n.Floats("prob_b")) > 0
	if calibrated {
		names = append(names, "prob_a", "prob_b")
	}
	for i, name := range names {
		attrs[name] = n.Floats(name)
		if int64(len(n.Floats(name))) != lengths[i] {
			return b.Failf("%s has %d values, but must have %d", name, len(n.Floats(name)), lengths[i])
		}
	}
	out := b.AddN(schema.Internal+"OneAgainstOne", attrs, 2, mlKernel(b, n, vectors))
	scores := out[1]
	if classes == 2 && !calibrated {
		scores = b.Add("Concat", ir.Attrs{"axis": 1}, b.Add("Neg", nil, scores), scores)
	}
	return mlVerdict(b, n, labels, out[0], scores)
}

func oneAgainstOneShape(c *ir.Call) error {
	rows, scores := c.In[0].Dims[0], len(c.Floats("rho"))
	if c.Has("prob_a") {
		scores = len(c.Ints("vectors_per_class"))
	}
	c.Out[0].SetDims(rows)
	c.Out[1].SetDims(rows, scores)
	return nil
}

func lowerCDist(b *schema.Builder, n *ir.Node) []*ir.Value {
	squares := b.Add(schema.Internal+"SquaredDistances", nil, n.In[0], n.In[1])
	if n.Text("metric") == "euclidean" {
		return results(b.Add("Sqrt", nil, squares))
	}
	return results(squares)
}

func distancesShape(c *ir.Call) error {
	a, b := c.In[0], c.In[1]
	if a.Rank() != 2 || b.Rank() != 2 || a.Dims[1] != b.Dims[1] {
		return errors.New("the inputs must be matrices with rows of one length")
	}
	c.Out[0].SetDims(a.Dims[0], b.Dims[0])
	return nil
}
