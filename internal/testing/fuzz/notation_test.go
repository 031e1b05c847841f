package fuzz

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/ortgo/ortgo/graph"
	mt "github.com/ortgo/ortgo/internal/testing/modeltest"
	"github.com/ortgo/ortgo/tensor"
)

var (
	tensorWord = regexp.MustCompile(`^(\w+)\[([\d,]*)\](?:=(.*))?$`)
	domains    = strings.NewReplacer("ms.", "com.microsoft.", "ml.", "ai.onnx.ml.")
	typeNames  = map[string]tensor.DType{
		"f": tensor.Float32, "d": tensor.Float64, "h": tensor.Float16, "i": tensor.Int64, "i32": tensor.Int32, "i8": tensor.Int8,
		"u8": tensor.Uint8, "i4": tensor.Int4, "b": tensor.Bool, "s": tensor.String,
	}
)

// parse reads a model from a line. Nodes are separated by ";", and each is an operator and then words:
//
//	f[2,3] i[2]=4,5  an input, with its type, dimensions and perhaps elements
//	$0 $1.2 x03 -    the first output of node 0, the third of node 1, input 3 again, and an omitted input
//	name=value       an attribute: 1, 1.5, text, a list in brackets, a tensor, or one of the bodies in braces
//	>2 @11           the number of outputs, and the opset of the operator's domain
func parse(line string) *trial {
	c, opsets := mt.Case{Inputs: mt.Tensors{}}, map[string]int{}
	for k, text := range strings.Split(line, ";") {
		words := strings.Fields(text)
		if !strings.HasPrefix(words[0], "ai.") {
			words[0] = domains.Replace(words[0])
		}
		n := mt.Node(words[0], "", fmt.Sprint("$", k), mt.Attrs{})
		for _, word := range words[1:] {
			switch name, value, _ := strings.Cut(word, "="); {
			case tensorWord.MatchString(word):
				name = fmt.Sprintf("x%02d", len(c.Inputs))
				c.Inputs[name], n.Inputs = parseTensor(word), append(n.Inputs, name)
			case word == "-":
				n.Inputs = append(n.Inputs, "")
			case word[0] == '$' || word[0] == 'x':
				n.Inputs = append(n.Inputs, word)
			case word[0] == '@':
				opsets[n.Domain] = parseInt(word[1:])
			case word[0] == '>':
				for len(n.Outputs) < parseInt(word[1:]) {
					n.Outputs = append(n.Outputs, fmt.Sprint("$", k, ".", len(n.Outputs)))
				}
			default:
				n.Attributes[name] = parseAttribute(value)
			}
		}
		c.Nodes = append(c.Nodes, n)
	}
	t := trialOf(line, c)
	for domain, version := range opsets {
		t.model.Opsets[domain] = version
	}
	t.weightsFrom = 1
	return t
}

func parseInt(text string) int { return mt.Must(strconv.Atoi(text)) }

func parseInt64(text string) int64 { return mt.Must(strconv.ParseInt(text, 0, 64)) }

func parseFloat(text string) float32 { return float32(mt.Must(strconv.ParseFloat(text, 32))) }

func parseList[T any](text string, parseOne func(string) T) []T {
	list := []T{}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		list = append(list, parseOne(word))
	}
	return list
}

func parseTensor(word string) *tensor.Tensor {
	parts := tensorWord.FindStringSubmatch(word)
	t := filled(typeNames[parts[1]], parseList(parts[2], parseInt))
	if given := parseList(parts[3], strings.Clone); len(given) > 0 {
		for i := range t.Shape().Len() {
			switch text := given[i%len(given)]; {
			case t.DType() == tensor.String:
				mt.Must(tensor.Data[string](t))[i] = text
			case isFloat(t.DType()):
				set(t, i, 0, float64(parseFloat(text)))
			default:
				set(t, i, parseInt64(text), 0)
			}
		}
	}
	return t
}

func parseAttribute(text string) any {
	inner, isList := strings.CutPrefix(strings.TrimSuffix(text, "]"), "[")
	first, _, _ := strings.Cut(inner, ",")
	_, notInt := strconv.ParseInt(first, 0, 64)
	_, notFloat := strconv.ParseFloat(first, 32)
	switch {
	case tensorWord.MatchString(text):
		return parseTensor(text)
	case bodies[text] != nil:
		return bodies[text]
	case isList && (notInt == nil || inner == ""):
		return parseList(inner, parseInt64)
	case isList && notFloat == nil:
		return parseList(inner, parseFloat)
	case isList:
		return parseList(inner, strings.Clone)
	case notInt == nil:
		return parseInt64(text)
	case notFloat == nil:
		return parseFloat(text)
	}
	return text
}

var bodies = map[string]*graph.Graph{
	"{negate}": mt.Graph("", "y", mt.Node("Neg", "x01", "y", nil)),
	"{join}":   mt.Graph("", "y", mt.Node("Concat", "x01,x01", "y", mt.Attrs{"axis": int64(0)})),
	"{map}":    mt.Graph("a", "y", mt.Node("Tanh", "a", "y", nil)),
	"{scan}":   mt.Graph("a,b", "y,z", mt.Node("Add", "a,b", "y", nil), mt.Node("Neg", "y", "z", nil)),
	"{loop}": mt.Graph("i,go,a", "again,y,z",
		mt.Node("Identity", "go", "again", nil), mt.Node("Add", "a,a", "y", nil), mt.Node("Neg", "y", "z", nil)),
}
