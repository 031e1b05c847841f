// Package text binds the operators on strings. They allocate only for strings that no input contains,
// and inside regular expressions.
package text

import (
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	for op, prepare := range map[string]bind.Prepare{
		"StringConcat":              bind.Strided[concat],
		"StringSplit":               bind.Dense[split],
		"StringNormalizer":          prepareNormalizer,
		"RegexFullMatch":            checkPatterns(prepareFullMatch),
		"TfIdfVectorizer":           prepareTfIdf,
		"com.microsoft.Tokenizer":   checkPatterns(prepareTokenizer),
		"com.microsoft.MurmurHash3": bind.Simple(murmurHash),
	} {
		bind.Register(op, bind.Exact, prepare)
	}
}

type concat struct{ stretched [2]ir.Operand }

func (k *concat) Plan(c *backend.Call) error {
	for i, in := range c.In {
		s := &k.stretched[i]
		s.Buffer, s.Offset, s.DType, s.Dims = in.Buffer, in.Offset, in.DType, c.Out[0].Dims
		s.Strides = dims.BroadcastStrides(s.Strides, in.Dims, in.Strides, s.Rank())
	}
	return nil
}

func (k *concat) Run(c *backend.Call) error {
	for i, in := range c.In {
		k.stretched[i].Buffer, k.stretched[i].Offset = in.Buffer, in.Offset
	}
	out := ir.Data[string](c.Out[0])
	var bytes int64
	for i := range out {
		bytes += int64(len(*(*string)(k.stretched[0].At(i)))) + int64(len(*(*string)(k.stretched[1].At(i))))
	}
	if err := c.ReserveHeap(bytes); err != nil {
		return err
	}
	for i := range out {
		c.Team.Poll()
		out[i] = *(*string)(k.stretched[0].At(i)) + *(*string)(k.stretched[1].At(i))
	}
	return nil
}

func prepareFullMatch(n *ir.Node) (backend.Binding, error) {
	pattern, err := compileLongest(n.Text("pattern"))
	if err != nil {
		return backend.Binding{}, err
	}
	// Anchors make the search quick.
	anchored, err := enclose(`\A`, pattern.String(), `\z`)
	if err != nil {
		return backend.Binding{}, err
	}
	return bind.Simple(func(c *backend.Call) error {
		out := ir.Data[bool](c.Out[0])
		for i, s := range ir.Data[string](c.In[0]) {
			out[i] = matches(c.Team, anchored, s)
		}
		return nil
	})(n)
}

func compileLongest(pattern string) (*regexp.Regexp, error) {
	compiled, err := regexp.Compile(pattern)
	if err == nil {
		compiled.Longest()
	}
	return compiled, err
}

type normalizer struct {
	// fold gives the form in which a word is looked for among the stop words.
	fold, change func(string) string
	stopWords    map[string]bool
	kept         []string
	shape        []int
}

func prepareNormalizer(n *ir.Node) (backend.Binding, error) {
	same, lower, upper := func(s string) string { return s }, strings.ToLower, strings.ToUpper
	// Letters map one to one, and only these languages pair them differently.
	if locale := strings.ToLower(n.Text("locale")); strings.HasPrefix(locale, "tr") || strings.HasPrefix(locale, "az") {
		lower = func(s string) string { return strings.ToLowerSpecial(unicode.TurkishCase, s) }
		upper = func(s string) string { return strings.ToUpperSpecial(unicode.TurkishCase, s) }
	}
	shared := normalizer{fold: lower, stopWords: map[string]bool{}}
	shared.change = map[string]func(string) string{"NONE": same, "LOWER": lower, "UPPER": upper}[n.Text("case_change_action")]
	if n.Flag("is_case_sensitive") || len(n.Texts("stopwords")) == 0 {
		shared.fold = same
	}
	for _, word := range n.Texts("stopwords") {
		shared.stopWords[shared.fold(word)] = true
	}
	return backend.Binding{New: func() backend.Kernel { return new(shared) }}, nil
}

func (*normalizer) Plan(c *backend.Call) error {
	if in := c.In[0]; in.Rank() != 1 && (in.Rank() != 2 || in.Dims[0] != 1) {
		return errors.New("the input must be a vector or a single row")
	}
	return nil
}

func (k *normalizer) Run(c *backend.Call) error {
	if err := c.ReserveTables(limit.Product(c.In[0].Count(), 2*tensor.String.Size())); err != nil {
		return err
	}
	if c.Text("case_change_action") != "NONE" {
		if err := c.ReserveHeap(textBytes(c.In[0]) * 3 / 2); err != nil { // a letter of two bytes may become one of three
			return err
		}
	}
	k.kept = k.kept[:0]
	for i, word := range ir.Data[string](c.In[0]) {
		c.Team.Poll()
		if err := checkEncoding(i, word); err != nil {
			return err
		}
		if !k.stopWords[k.fold(word)] {
			k.kept = append(k.kept, k.change(word))
		}
	}
	if len(k.kept) == 0 {
		k.kept = append(k.kept, "")
	}
	k.shape = append(append(k.shape[:0], c.In[0].Dims[:c.In[0].Rank()-1]...), len(k.kept))
	if err := c.Resize(0, k.shape...); err != nil {
		return err
	}
	copy(ir.Data[string](c.Out[0]), k.kept)
	return nil
}

func textBytes(o *ir.Operand) (bytes int64) {
	for _, s := range ir.Data[string](o) {
		bytes += int64(len(s))
	}
	return bytes
}

func checkEncoding(index int, s string) error {
	if !utf8.ValidString(s) {
		return fmt.Errorf("element %d is not UTF-8", index)
	}
	return nil
}

func murmurHash(c *backend.Call) error {
	in, out, seed := c.In[0], ir.Data[uint32](c.Out[0]), uint32(ir.Attr[int64](c.Node, "seed"))
	for i := range out {
		c.Team.Poll()
		if in.DType == tensor.String {
			out[i] = murmur32(*(*string)(in.At(i)), seed)
		} else {
			out[i] = murmur32(unsafe.String((*byte)(in.At(i)), in.DType.Size()), seed)
		}
	}
	return nil
}

// murmur32 is Austin Appleby's MurmurHash3, in its x86_32 variant.
func murmur32(data string, hash uint32) uint32 {
	for start := 0; start < len(data); start += 4 {
		var word uint32
		for i := min(start+4, len(data)) - 1; i >= start; i-- {
			word = word<<8 | uint32(data[i])
		}
		hash ^= bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593
		if start+4 <= len(data) {
			hash = bits.RotateLeft32(hash, 13)*5 + 0xe6546b64
		}
	}
	hash ^= uint32(len(data))
	hash = (hash ^ hash>>16) * 0x85ebca6b
	hash = (hash ^ hash>>13) * 0xc2b2ae35
	return hash ^ hash>>16
}
