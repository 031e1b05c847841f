package rows

import (
	"slices"
	"strings"

	"github.com/ortgo/ortgo/graph"
)

type set map[string]bool

func setOf(words string) set {
	s := set{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}

func (s set) hasAny(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return s[name] })
}

var (
	// ofShapes are the operators whose result has no element from their input, and picking those that only move dimensions about.
	ofShapes = setOf("Shape Size SequenceLength")
	picking  = setOf("Cast Concat Gather Identity Reshape Slice Split Squeeze Unsqueeze")
	// quantising are those that take one scale from a whole tensor.
	quantising = setOf("DynamicQuantizeLinear DynamicQuantizeMatMul DynamicQuantizeLSTM")
	// containing are those that make something other than a tensor.
	containing = setOf("ZipMap SequenceConstruct SequenceInsert SequenceErase SplitToSequence")
	reshaping  = setOf("Flatten Reshape Squeeze Unsqueeze")

	// These cannot work along an axis without changing its size, which the shapes show.
	anyAxis = setOf(`Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh BiasGelu Binarizer BitShift BitwiseAnd BitwiseNot
		BitwiseOr BitwiseXor Cast CastLike CategoryMapper CDist Ceil Celu Clip Concat ConcatFromSequence Cos Cosh DequantizeLinear Div Elu
		Equal Erf Exp Expand FastGelu Floor FusedGemm FusedMatMul Gelu Gemm Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf
		IsNaN LabelEncoder LeakyRelu Less LessOrEqual Log MatMul MatMulInteger MatMulIntegerToFloat MatMulNBits Max Mean Min Mish Mod Mul
		MurmurHash3 Neg Not OneHot OneHotEncoder Or Pow PRelu QGemm QLinearAdd QLinearConcat QLinearLeakyRelu QLinearMatMul QLinearMul
		QLinearReduceMean QLinearSigmoid QLinearWhere QuantizeLinear QuickGelu Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
		ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare RegexFullMatch Relu Round Selu SequenceAt Shrink Sigmoid Sign
		Sin Sinh Softplus Softsign Split Sqrt StringConcat Sub Sum Swish Tan Tanh ThresholdedRelu Tile Transpose TransposeMatMul Where Xor`)
	// These are defined for a batch along the first axis. Most take a vector for a single sample.
	batchFirst = setOf(`Attention AveragePool BatchNormalization Col2Im Conv ConvInteger ConvTranspose DeformConv DepthToSpace
		EmbedLayerNormalization FeatureVectorizer FusedConv GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample GroupNormalization
		Imputer InstanceNormalization LinearClassifier LinearRegressor LpPool LRN MaxPool MultiHeadAttention Normalizer QLinearAveragePool
		QLinearConv QLinearGlobalAveragePool Resize RotaryEmbedding Scaler SkipLayerNormalization SkipSimplifiedLayerNormalization
		SpaceToDepth STFT SVMClassifier SVMRegressor TfIdfVectorizer TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor Upsample
		ZipMap`)
	// worksAlong has a rule for each of these.
	someAxes = setOf(`ArrayFeatureExtractor CumSum Dropout Einsum Gather GatherBlockQuantized GatherElements GatherND GRU Hardmax
		LayerNormalization LogSoftmax LpNormalization LSTM Pad QLinearSoftmax RMSNormalization RNN ScatterElements
		SimplifiedLayerNormalization Slice Softmax TopK Trilu`)

	// sizeInputs has the input that says how large the result is, and so may count the rows.
	sizeInputs = map[string]int{"Expand": 1, "Reshape": 1, "Resize": 3, "Slice": 2, "Tile": 1}
	// settings has the inputs whose elements worksAlong reads.
	settings = map[string][]int{"CumSum": {1}, "Dropout": {2}, "Pad": {1}, "Slice": {3, 4}}
)

func isKnown(op string) bool {
	return anyAxis[op] || batchFirst[op] || someAxes[op] || reshaping[op] || containing[op]
}

// worksAlong reports whether a node may move or combine elements along the axis in which its kth input has the rows.
func (t *tracer) worksAlong(n *graph.Node, k int) bool {
	at, rank := t.layouts[n.Inputs[k]].axis, len(t.many.shapes[n.Inputs[k]])
	axis := func(fallback int) int { return (attribute(n, "axis", fallback) + rank) % max(rank, 1) }
	isAt := func(axis int) bool { return axis == at || axis+rank == at }
	setting := func(k int) []int { return t.many.integers(input(n, k)) }
	switch n.Op {
	case "Softmax", "LogSoftmax", "Hardmax":
		if t.model.Opsets[""] < 13 {
			return at >= axis(1)
		}
		return at == axis(-1)
	case "LpNormalization", "TopK":
		return at == axis(-1)
	case "LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization", "QLinearSoftmax":
		return k > 0 || at >= axis(-1)
	case "CumSum":
		return slices.ContainsFunc(setting(1), isAt)
	case "Trilu":
		return at >= rank-2
	case "Gather", "SplitToSequence":
		return k == 0 && at == axis(0)
	case "GatherBlockQuantized":
		return k != 1
	case "ArrayFeatureExtractor":
		return k == 0 && at == rank-1
	case "GatherElements", "ScatterElements":
		if !t.hasRows(n.Inputs[0]) { // only along that axis does a row's place not choose from the table
			return n.Op == "ScatterElements" || at != axis(0)
		}
		return at == axis(0) || slices.ContainsFunc(n.Inputs, func(name string) bool { return t.layouts[name] != t.layouts[n.Inputs[0]] })
	case "GatherND":
		return at != 0 || k == 0 && attribute(n, "batch_dims", 0) == 0
	case "Slice":
		for i, step := range setting(4) {
			if axes := setting(3); step < 0 && (axes == nil && i == at || axes != nil && isAt(axes[i])) {
				return true
			}
		}
		return k > 0
	case "Pad": // to cut one end and pad the other is a shift
		pads, _ := n.Attributes["pads"].([]int64)
		return k > 0 || slices.ContainsFunc(setting(1), isNegative) || slices.ContainsFunc(pads, isNegative)
	case "Dropout":
		return slices.Contains(setting(2), 1)
	case "LSTM", "GRU", "RNN":
		const lengths = 4
		return k > 0 && k < lengths || k != lengths && at != 1-attribute(n, "layout", 0)
	case "Einsum":
		equation, _ := n.Attributes["equation"].(string)
		return sumsOver(equation, k, at, rank)
	case "BatchNormalization", "MaxPool": // further outputs are statistics of the batch, or places in it
		if attribute(n, "training_mode", 0) != 0 || len(named(n.Outputs)) > 1 {
			return true
		}
	}
	return batchFirst[n.Op] && (at != 0 || rank < 2 && k == 0)
}

// sumsOver reports whether an axis of an Einsum's kth operand may be missing from its result.
func sumsOver(equation string, k, axis, rank int) bool {
	operands, result, _ := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	letters := strings.Split(operands, ",")[k]
	letters = strings.Replace(letters, "...", strings.Repeat(".", max(rank+len("...")-len(letters), 0)), 1)
	return !strings.Contains(result, letters[axis:axis+1])
}

func isNegative[T int | int64](x T) bool { return x < 0 }

func attribute(n *graph.Node, name string, fallback int) int {
	if value, ok := n.Attributes[name].(int64); ok {
		return int(value)
	}
	return fallback
}

// input is empty if the node has none there.
func input(n *graph.Node, k int) string {
	if k < len(n.Inputs) {
		return n.Inputs[k]
	}
	return ""
}

func named(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
}
