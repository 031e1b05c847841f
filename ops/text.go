package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/internal/compiler/schema"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	texts, number, numbers := schema.Optional[[]string](), schema.Required[int](), schema.Required[[]int]()
	schema.Register(
		schema.Def{Op: "StringConcat", Since: 20, Batch: schema.AnyAxis, Sig: "string string -> string", Shape: stringConcatShape},
		schema.Def{Op: "StringSplit", Since: 20, Sig: "string -> string int64", Attrs: schema.Attrs{"delimiter": "", "maxsplit": -1}},
		schema.Def{Op: "RegexFullMatch", Since: 20, Batch: schema.AnyAxis, Sig: "string -> bool", Attrs: schema.Attrs{"pattern": schema.Required[string]()}, Shape: likeInput},
		schema.Def{Op: "StringNormalizer", Since: 10, Sig: "string -> string", Attrs: schema.Attrs{
			"case_change_action": schema.OneOf("NONE", "LOWER", "UPPER"), "is_case_sensitive": 0, "locale": "", "stopwords": texts,
		}},
		schema.Def{Op: "TfIdfVectorizer", Since: 9, Batch: schema.FirstAxis, Sig: "string|index -> float32", Check: checkTfIdf, Shape: tfIdfShape, Attrs: schema.Attrs{
			"mode": schema.OneOf("TF", "IDF", "TFIDF"), "min_gram_length": number, "max_gram_length": number, "max_skip_count": number,
			"ngram_counts": numbers, "ngram_indexes": numbers, "weights": schema.Optional[[]float32](),
			"pool_strings": texts, "pool_int64s": schema.Optional[[]int64](),
		}},
		schema.Def{Op: "com.microsoft.Tokenizer", Since: 1, Sig: "string -> string", Check: checkTokenizer, Attrs: schema.Attrs{
			"mark": number, "mincharnum": number, "pad_value": schema.Required[string](), "separators": texts, "tokenexp": "",
		}},
		schema.Def{Op: "com.microsoft.MurmurHash3", Since: 1, Batch: schema.AnyAxis,
			Sig: "string|index|uint32|uint64|float32|float64 -> _", Check: checkMurmurHash, Shape: likeInput,
			Attrs: schema.Attrs{"seed": int64(0), "positive": schema.OneOf(1, 0)}},
	)
}

func stringConcatShape(c *ir.Call) (err error) {
	c.Out[0].Dims, err = dims.Broadcast(c.Out[0].Dims, c.In[0].Dims, c.In[1].Dims)
	return err
}

// checkTfIdf makes sure that the pool is whole n-grams, each with an index. Entry i of ngram_counts is
// where those of length i+1 start.
func checkTfIdf(n *ir.Node) error {
	if shortest, longest := n.Int("min_gram_length"), n.Int("max_gram_length"); shortest < 1 || longest < shortest || n.Int("max_skip_count") < 0 {
		return fmt.Errorf("it cannot count n-grams of lengths %d to %d that skip up to %d", shortest, longest, n.Int("max_skip_count"))
	}
	items, others := len(n.Texts("pool_strings")), len(ir.Attr[[]int64](n, "pool_int64s"))
	if n.In[0].DType() != tensor.String {
		items, others = others, items
	}
	if items == 0 || others != 0 {
		return fmt.Errorf("it must have one pool, for an input of %v", n.In[0].DType())
	}
	starts, indexes, grams := n.Ints("ngram_counts"), n.Ints("ngram_indexes"), 0
	for i, start := range slices.Backward(starts) {
		if start < 0 || start > items || (items-start)%(i+1) != 0 {
			return fmt.Errorf("ngram_counts %v does not cut the pool into whole n-grams", starts)
		}
		grams, items = grams+(items-start)/(i+1), start
	}
	if grams == 0 || len(indexes) != grams || slices.Min(indexes) < 0 {
		return fmt.Errorf("ngram_indexes must give a place to each of %d n-grams", grams)
	}
	if weights := len(n.Floats("weights")); weights != 0 && weights != grams {
		return fmt.Errorf("it has %d weights for %d n-grams", weights, grams)
	}
	n.Attrs["width"] = slices.Max(indexes) + 1
	return nil
}

func tfIdfShape(c *ir.Call) error {
	switch in := c.In[0]; in.Rank() {
	case 0, 1:
		c.Out[0].SetDims(c.Int("width"))
	case 2:
		c.Out[0].SetDims(in.Dims[0], c.Int("width"))
	default:
		return errors.New("the input must be a vector or a matrix")
	}
	return nil
}

func checkTokenizer(n *ir.Node) error {
	separators := n.Texts("separators")
	switch {
	case (len(separators) == 0) == (n.Text("tokenexp") == ""):
		return errors.New("it must have either separators or tokenexp")
	case n.Int("mincharnum") < 1 || n.Int("mincharnum") > 1 && slices.Equal(separators, []string{""}):
		return fmt.Errorf("mincharnum %d is out of range", n.Int("mincharnum"))
	}
	return nil
}

func checkMurmurHash(n *ir.Node) error {
	n.Out[0].Type.DType = tensor.Int32
	if n.Flag("positive") {
		n.Out[0].Type.DType = tensor.Uint32
	}
	return nil
}
