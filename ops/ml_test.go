package ops_test

import (
	"maps"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/ortgo/ortgo/graph"
	"github.com/ortgo/ortgo/internal/testing/allocs"
	"github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

// lone is a model of one node whose inputs are a, b and so on.
func lone(op, outputs string, attrs modeltest.Attrs, inputs ...*tensor.Tensor) modeltest.Case {
	c, names := modeltest.Case{Inputs: modeltest.Tensors{}}, []string{"a", "b", "c"}[:len(inputs)]
	for i, name := range names {
		c.Inputs[name] = inputs[i]
	}
	c.Nodes = []*graph.Node{modeltest.Node(op, strings.Join(names, ","), outputs, attrs)}
	return c
}

func mlRows(rows int, values ...float32) *tensor.Tensor {
	return modeltest.Of(values, rows, len(values)/rows)
}

func wordList(values ...string) *tensor.Tensor { return modeltest.Of(values, len(values)) }

func withAttrs(attrs, changes modeltest.Attrs) modeltest.Attrs {
	attrs = maps.Clone(attrs)
	maps.Copy(attrs, changes)
	return attrs
}

// mlStump votes 0.25 up to 1, and 0.75 above. Its root is not listed first.
var mlStump = modeltest.Attrs{
	"nodes_treeids": []int64{4, 4, 4}, "nodes_nodeids": []int64{7, 0, 9}, "nodes_featureids": []int64{0, 1, 0},
	"nodes_modes": []string{"LEAF", "BRANCH_LEQ", "LEAF"}, "nodes_values": []float32{0, 1, 0},
	"nodes_truenodeids": []int64{0, 7, 0}, "nodes_falsenodeids": []int64{0, 9, 0},
	"class_treeids": []int64{4, 4}, "class_nodeids": []int64{7, 9}, "class_ids": []int64{0, 0}, "class_weights": []float32{0.25, 0.75},
	"classlabels_strings": []string{"no", "yes"},
}

func mlStumpWith(changes modeltest.Attrs) modeltest.Case {
	return lone("ai.onnx.ml.TreeEnsembleClassifier", "label,scores", withAttrs(mlStump, changes), mlRows(2, 5, 1, 0, 2))
}

func TestBinaryTreeClassifiers(t *testing.T) {
	labels, margins := wordList("no", "yes"), []float32{-1, 2}
	mlStumpWith(nil).Expect(t, labels, mlRows(2, 0.75, 0.25, 0.25, 0.75))
	mlStumpWith(modeltest.Attrs{"class_weights": margins}).Expect(t, labels, mlRows(2, 1, -1, -2, 2))
	mlStumpWith(modeltest.Attrs{"class_weights": []float32{0, 3}, "base_values": []float32{-1}, "post_transform": "LOGISTIC"}).
		Expect(t, labels, mlRows(2, 0.731059, 0.268941, 0.119203, 0.880797))
	mlStumpWith(modeltest.Attrs{"post_transform": "PROBIT"}).Expect(t, labels, mlRows(2, 0.67449, -0.67449, -0.67449, 0.67449))
	mlStumpWith(modeltest.Attrs{"class_ids": []int64{0, 1}, "post_transform": "SOFTMAX_ZERO"}).Expect(t, labels, mlRows(2, 1, 0, 0, 1))
}

// skl2onnx finds the leaf with a regressor that lists each leaf's number once for every class.
func TestALeafThatRepeatsItsVoteCountsOnce(t *testing.T) {
	tree := func(targets int, weights ...float32) modeltest.Case {
		attrs := withAttrs(mlStump, modeltest.Attrs{
			"n_targets": targets, "target_treeids": []int64{4, 4, 4, 4, 4, 4}, "target_nodeids": []int64{7, 7, 7, 9, 9, 9},
			"target_ids": make([]int64, 6), "target_weights": weights,
		})
		maps.DeleteFunc(attrs, func(name string, _ any) bool { return strings.HasPrefix(name, "class") })
		return lone("ai.onnx.ml.TreeEnsembleRegressor", "y", attrs, mlRows(2, 5, 1, 0, 2))
	}
	tree(1, 7, 7, 7, 9, 9, 9).Expect(t, mlRows(2, 7, 9))
	tree(1, 1, 2, 4, 9, 9, 9).Expect(t, mlRows(2, 7, 9))
	tree(2, 7, 7, 7, 9, 9, 9).Expect(t, mlRows(2, 21, 0, 27, 0))
}

func TestMalformedTreesAreRefused(t *testing.T) {
	for message, changes := range map[string]modeltest.Attrs{
		"has a loop":                {"nodes_truenodeids": []int64{0, 0, 0}},
		"child that does not exist": {"nodes_falsenodeids": []int64{0, 8, 0}},
		"defined twice":             {"nodes_nodeids": []int64{7, 0, 7}},
		"unknown mode":              {"nodes_modes": []string{"LEAF", "TWIG", "LEAF"}},
		"nodes_values has 1":        {"nodes_values": []float32{0}},
		"target 2 of 2":             {"class_ids": []int64{0, 2}},
		"tests feature -1":          {"nodes_featureids": []int64{0, -1, 0}},
		"read 3 features":           {"nodes_featureids": []int64{0, 2, 0}},
		"3 base values":             {"base_values": []float32{1, 2, 3}},
		"only one of":               {"classlabels_int64s": []int64{0, 1}},
	} {
		mlStumpWith(changes).Refused(t, message)
	}
}

func TestClassifierRunsWithoutAllocating(t *testing.T) {
	r, ctx := mlStumpWith(nil).Runner(t), t.Context()
	if count := allocs.Count(func() { modeltest.Must(0, r.Run(ctx)) }); count != 0 {
		t.Errorf("a run allocates %v times", count)
	}
}

func TestZipMapReturnsMaps(t *testing.T) {
	attrs := modeltest.Attrs{"classlabels_int64s": []int64{8, 3}}
	got := lone("ai.onnx.ml.ZipMap", "y", attrs, mlRows(2, 1, 2, 3, 4)).Run(t)["y"]
	if want := (tensor.Sequence{tensor.Map[int64, float32]{8: 1, 3: 2}, tensor.Map[int64, float32]{8: 3, 3: 4}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	lone("ai.onnx.ml.ZipMap", "y", attrs, mlRows(1, 1, 2, 3, 4)).Refused(t, "each of 2 labels")
}

func TestLinearModels(t *testing.T) {
	x := mlRows(2, 1, 0, 0, 2)
	linear := modeltest.Attrs{"coefficients": []float32{1, 0, 0, 1}, "intercepts": []float32{0, -0.5}, "classlabels_ints": []int64{7, 9}}
	lone("ai.onnx.ml.LinearClassifier", "y,z", linear, x).Expect(t, modeltest.Ints(7, 9), mlRows(2, 1, -0.5, 0, 1.5))
	lone("ai.onnx.ml.LinearClassifier", "y,z", linear, mlRows(1, 1, 2, 3)).Refused(t, "3 features, but must have 2")

	// Each row is one class's support vector, at a squared distance of 5 from the other.
	machine := modeltest.Attrs{
		"kernel_type": "RBF", "kernel_params": []float32{0.2, 0, 0}, "support_vectors": []float32{1, 0, 0, 2}, "vectors_per_class": []int64{1, 1},
		"coefficients": []float32{1, -1}, "rho": []float32{0}, "classlabels_ints": []int64{7, 9},
	}
	const margin = 1 - 1/math.E
	lone("ai.onnx.ml.SVMClassifier", "y,z", machine, x).Expect(t, modeltest.Ints(7, 9), mlRows(2, -margin, margin, margin, -margin))
	lone("ai.onnx.ml.SVMClassifier", "y,z", withAttrs(machine, modeltest.Attrs{"prob_a": []float32{1}}), x).Refused(t, "prob_b has 0")
	calibrated := withAttrs(machine, modeltest.Attrs{"prob_a": []float32{-2}, "prob_b": []float32{0}})
	p := modeltest.Must(tensor.Data[float32](lone("ai.onnx.ml.SVMClassifier", "y,z", calibrated, x).Run(t)["z"]))
	if want := 1 / (1 + math.Exp(-2*margin)); math.Abs(float64(p[0])-want) > 0.005 || math.Abs(float64(p[0]+p[1])-1) > 1e-6 {
		t.Errorf("the probabilities are %v, and the first should be near %v", p, want)
	}
}

func TestPreprocessing(t *testing.T) {
	nan := float32(math.NaN())
	scale := modeltest.Attrs{"offset": []float32{1, 2}, "scale": []float32{3}}
	lone("ai.onnx.ml.Scaler", "y", scale, mlRows(1, 2, 4)).Expect(t, mlRows(1, 3, 6))
	lone("ai.onnx.ml.Scaler", "y", scale, mlRows(2, 2, 4)).Refused(t, "must have 2")
	lone("ai.onnx.ml.Normalizer", "y", modeltest.Attrs{"norm": "L2"}, mlRows(2, 3, -4, 0, 0)).Expect(t, mlRows(2, 0.6, -0.8, 0, 0))
	lone("ai.onnx.ml.Imputer", "y", modeltest.Attrs{"imputed_value_floats": []float32{5, 6}, "replaced_value_float": nan}, mlRows(1, 1, nan)).
		Expect(t, mlRows(1, 1, 6))
	lone("ai.onnx.ml.FeatureVectorizer", "y", modeltest.Attrs{"inputdimensions": []int64{1, 3}}, mlRows(1, 1, 2), modeltest.Ints(3, 4)).
		Expect(t, mlRows(1, 1, 3, 4, 0))
	lone("ai.onnx.ml.LabelEncoder", "y", modeltest.Attrs{"keys_floats": []float32{1, nan, 1}, "values_int64s": []int64{4, 5, 6}}, mlRows(1, nan, 1, 2)).
		Expect(t, modeltest.Of([]int64{5, 6, -1}, 1, 3))
	categories := modeltest.Attrs{"cats_strings": []string{"a", "b"}}
	lone("ai.onnx.ml.OneHotEncoder", "y", categories, wordList("b", "c")).Expect(t, mlRows(2, 0, 1, 0, 0))
	lone("ai.onnx.ml.OneHotEncoder", "y", withAttrs(categories, modeltest.Attrs{"zeros": int64(0)}), wordList("b", "c")).Refused(t, "unknown category c")
}
