// Package pointwise evaluates an expression of elementwise operations over strided and broadcast
// operands in one pass.
//
// A Builder compiles the expression into a Program, once. A Kernel plans the program for a shape and
// runs it tile by tile: an operand that is contiguous over a tile is read where it lies, any other
// is first moved into a register, and intermediate values never leave the cache.
package pointwise

import (
	"fmt"
	"slices"
	"unsafe"

	"github.com/ortgo/ortgo/internal/opspec/formula/primitive"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/convert"
	"github.com/ortgo/ortgo/tensor"
)

// Value is an input of a program, or the result of one of its instructions.
type Value = primitive.Value

// side says which operand of a binary loop points to a single element, to be used for all n.
type side uint8

const (
	neither side = iota
	left
	right
)

// A loop computes n contiguous elements. Its dst may be the very same run as an operand.
type loop func(dst, a, b, c unsafe.Pointer, n int, single side) error

type instruction struct {
	dtype  tensor.DType
	size   int // of an element, in bytes
	run    loop
	stream loop // like run, but writes past the cache; may be nil
	args   []Value
	cost   float64 // nanoseconds per element
	offset int     // where its register starts, in bytes per element of a tile
}

// Program is a compiled expression. It is immutable, and many kernels may share it.
type Program struct {
	values        []instruction // the inputs first, without loops, and the result last
	inputs        int
	registerBytes int  // for each element of a tile
	text          bool // strings may not be put in registers, which the collector does not scan
}

// Type is the element type of the result.
func (p *Program) Type() tensor.DType { return p.values[len(p.values)-1].dtype }

// Builder compiles a Program. It keeps the first error for Finish.
type Builder struct {
	program Program
	err     error
}

// NewBuilder starts a program whose inputs, of the given types, are the values 0, 1 and so on.
func NewBuilder(inputs ...tensor.DType) *Builder {
	b := &Builder{program: Program{inputs: len(inputs)}}
	for _, dtype := range inputs {
		b.emit(dtype, nil, 0)
	}
	return b
}

// Type is the element type of a value.
func (b *Builder) Type(v Value) tensor.DType { return b.program.values[v].dtype }

func (b *Builder) emit(dtype tensor.DType, run loop, cost float64, args ...Value) Value {
	b.program.text = b.program.text || dtype == tensor.String
	b.program.values = append(b.program.values, instruction{dtype: dtype, size: dtype.Size(), run: run, cost: cost, args: args})
	return Value(len(b.program.values) - 1)
}

func (b *Builder) fail(err error) Value {
	if b.err == nil {
		b.err = err
	}
	return 0
}

// Constant is a number of the given type. It varies along no axis, so a run computes it once.
func (b *Builder) Constant(value float64, dtype tensor.DType) Value {
	fill := func(dst, _, _, _ unsafe.Pointer, n int, _ side) error {
		out := unsafe.Slice((*float64)(dst), n)
		for i := range out {
			out[i] = value
		}
		return nil
	}
	return b.Cast(b.emit(tensor.Float64, fill, costVector), dtype, convert.Rules{})
}

// Cast converts a value to another type.
func (b *Builder) Cast(x Value, to tensor.DType, rules convert.Rules) Value {
	from := b.Type(x)
	if from == to {
		return x
	}
	if from == tensor.String {
		parse, err := convert.Parser(to, rules)
		if err != nil {
			return b.fail(err)
		}
		return b.emit(to, func(dst, a, _, _ unsafe.Pointer, n int, _ side) error { return parse(dst, a, n) }, costMathCall, x)
	}
	if convert.PassesThroughFloat32(from, to) {
		return b.Cast(b.Cast(x, tensor.Float32, rules), to, rules)
	}
	f, err := convert.Between(from, to, rules)
	if err != nil {
		return b.fail(err)
	}
	cost := costScalar
	if from == tensor.Float32 || to == tensor.Float32 {
		cost = costVector
	}
	result := b.emit(to, conversionLoop(f), cost, x)
	if streaming := convert.Streaming(from, to); streaming != nil {
		b.program.values[result].stream = conversionLoop(streaming)
	}
	return result
}

func conversionLoop(f convert.Func) loop {
	return func(dst, a, _, _ unsafe.Pointer, n int, _ side) error {
		f(dst, a, n)
		return nil
	}
}

// Reinterpret reads the bits of a value as another type of the same size.
func (b *Builder) Reinterpret(x Value, to tensor.DType) Value {
	from := b.Type(x)
	if from != to && (from == tensor.String || to == tensor.String || from.Size() != to.Size()) {
		return b.fail(fmt.Errorf("the bits of %v cannot be read as %v", from, to))
	}
	return b.emit(to, copyLoop(from), costVector, x)
}

// Finish returns the program that computes a value. The builder must not be used again.
func (b *Builder) Finish(result Value) (*Program, error) {
	p := &b.program
	if int(result) < p.inputs || int(result) != len(p.values)-1 {
		b.Reinterpret(result, b.Type(result))
	}
	if slices.ContainsFunc(p.values[p.inputs:len(p.values)-1], func(v instruction) bool { return v.dtype == tensor.String }) {
		b.fail(fmt.Errorf("an intermediate value cannot be a %v", tensor.String))
	}
	if b.err != nil {
		return nil, b.err
	}
	p.allocateRegisters()
	return p, nil
}

// allocateRegisters gives each instruction the register of a dead value of its size, if there is one.
func (p *Program) allocateRegisters() {
	lastUse := make([]int, len(p.values))
	for i, v := range p.values {
		for _, arg := range v.args {
			lastUse[arg] = i
		}
	}
	free := map[int][]int{}
	for i := p.inputs; i < len(p.values); i++ {
		v := &p.values[i]
		for at, arg := range v.args {
			if dead := p.values[arg]; int(arg) >= p.inputs && lastUse[arg] == i && slices.Index(v.args, arg) == at {
				free[dead.size] = append(free[dead.size], dead.offset)
			}
		}
		if dead := free[v.size]; len(dead) > 0 {
			v.offset, free[v.size] = dead[len(dead)-1], dead[:len(dead)-1]
		} else {
			v.offset = p.registerBytes
			p.registerBytes += v.size
		}
	}
}
