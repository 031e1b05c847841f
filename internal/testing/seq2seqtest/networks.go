// Package seq2seqtest makes the folders of tiny encoder-decoder models, whose answers can be worked out by hand.
//
// Their encoders give a table of logits. Their decoders keep it as the cross-attention cache, and look rows up in it.
package seq2seqtest

import (
	"slices"
	"strings"

	. "github.com/ortgo/ortgo/internal/testing/onnxtest"
	"github.com/ortgo/ortgo/tensor"
)

// Layout is how a decoder is exported.
type Layout int

const (
	// Merged is one file with an If, in the folder onnx.
	Merged Layout = iota
	// Separate is a file for the first tokens and another for later ones.
	Separate
	// Uncached is only the first of those.
	Uncached
)

// width is the size of the vocabulary.
const width = 64

// Fields of ONNX's messages.
const (
	nodeOutput, nodeAttribute                                  = 2, 5
	attributeName, attributeInt, attributeGraph, attributeType = 1, 3, 6, 20
	intType, graphType                                         = 2, 5
	rawData                                                    = 9
)

// nodes reads "out=Op in in; ...". Concat is along axis 2.
func nodes(text string) (g Message) {
	for node := range strings.SplitSeq(text, "; ") {
		output, call, _ := strings.Cut(node, "=")
		op, rest, _ := strings.Cut(call, " ")
		var inputs []any
		for name := range strings.FieldsSeq(rest) {
			inputs = append(inputs, name)
		}
		n := Node(op, output, inputs...)
		if op == "Concat" {
			n = n.With(nodeAttribute, Field(attributeName, "axis").With(attributeInt, 2).With(attributeType, intType))
		}
		g = g.With(Nodes, n)
	}
	return g
}

func integers(name string, values ...int64) Message {
	return Tensor(name, tensor.Int64, len(values)).With(rawData, Raw(values...))
}

func floats(name string, values []float32, dims ...any) Message {
	return Tensor(name, tensor.Float32, dims...).With(rawData, Raw(values...))
}

func encoder(text string, table Message, inputs ...any) []byte {
	return Model(nodes(text).With(Initializers, table, floats("half", []float32{0.5}), integers("one", 1), integers("first", 1, -1, width)).
		With(Inputs, inputs...).With(Outputs, Value("last_hidden_state", Type(tensor.Float32, "batch", "source", width))))
}

// decoder returns its files. It looks up the row of "input_ids", or that of "position", which it counts in its own cache.
func decoder(layout Layout, index string) map[string][]byte {
	const self, cross = "0.decoder.key", "0.encoder.key"
	const fresh = "zeros=Sub input_ids input_ids; ones=Add zeros one; marks=CastLike ones empty; fresh=Reshape marks column; "
	lookUp := "; rows=Reshape cache matrix; logits=Gather rows " + index
	first := fresh + "present." + self + "=Identity fresh; present." + cross + "=Reshape encoder_hidden_states heads; cache=Identity present." + cross +
		"; count=CumSum ones axis; position=Sub count one" + lookUp
	later := fresh + "present." + self + "=Concat past_key_values." + self + " fresh; cache=Identity past_key_values." + cross +
		"; sum=ReduceSum present." + self + "; total=CastLike sum one; count=Reshape total cell; position=Sub count one" + lookUp

	caches := func(prefix string) []any {
		return []any{Value(prefix+self, Type(tensor.Float32, "batch", 1, "past", 1)), Value(prefix+cross, Type(tensor.Float32, "batch", 1, "source", width))}
	}
	logits := Value("logits", Type(tensor.Float32, "batch", "tokens", width))
	hidden := Value("encoder_hidden_states", Type(tensor.Float32, "batch", "source", width))
	file := func(g Message, inputs, presents []any) []byte {
		return Model(g.With(Initializers, integers("one", 1), integers("column", 1, 1, -1, 1), integers("heads", 1, 1, -1, width), integers("matrix", -1, width),
			integers("cell", 1, 1), Tensor("axis", tensor.Int64).With(rawData, Raw[int64](1)), floats("empty", nil, 0, 1, 1, width)).
			With(Inputs, Value("input_ids", Type(tensor.Int64, "batch", "tokens"))).With(Inputs, inputs...).With(Outputs, logits).With(Outputs, presents...))
	}
	if layout == Merged {
		branch := func(name, text string) Message {
			text = strings.NewReplacer("present.", "new.", "logits", "result").Replace(text)
			g := nodes(text).With(Outputs, Value("result", Type(tensor.Float32, "batch", "tokens", width))).With(Outputs, caches("new.")...)
			return Field(attributeName, name).With(attributeGraph, g).With(attributeType, graphType)
		}
		choice := Node("If", "logits", "use_cache_branch").With(nodeOutput, "present."+self, "present."+cross).
			With(nodeAttribute, branch("then_branch", later+"; present."+cross+"=Identity empty"), branch("else_branch", first))
		inputs := slices.Concat(caches("past_key_values."), []any{hidden, Value("use_cache_branch", Type(tensor.Bool, 1))})
		return map[string][]byte{"decoder_model_merged.onnx": file(Field(Nodes, choice), inputs, caches("present."))}
	}
	files := map[string][]byte{"decoder_model.onnx": file(nodes(first), []any{hidden}, caches("present."))}
	if layout == Separate {
		files["decoder_with_past_model.onnx"] = file(nodes(later), caches("past_key_values."), caches("present.")[:1])
	}
	return files
}
