package main

import "math"

// opcode is an operation on vectors of 32-bit lanes, whatever the instruction set.
type opcode int

const (
	opConstant opcode = iota
	opHeld            // stays in a register across a loop
	opLoad
	opAdd
	opSub
	opMul
	opDiv
	opMin // the second operand if it is NaN, or if the first is a held NaN
	opMax // likewise
	opSqrt
	opFloor
	opCeil
	opRound
	opMulAdd    // a·b + c, rounded once
	opMulSub    // a·b - c
	opNegMulAdd // c - a·b
	opAnd
	opOr
	opXor
	opLess // all ones or all zeros, as are the next two
	opEqual
	opUnordered
	opSelect // the second operand where the first has its sign bit set, or else the third
	opIntAdd
	opIntSub
	opIntMin
	opShiftLeft
	opShiftRight // keeps the sign
	opIntToFloat
)

// expr is a node of a formula. A node that is used twice is computed once.
type expr struct {
	op   opcode
	args []*expr
	bits uint32 // a constant's value, a shift's count, or a held value's register
	from *run   // what a load reads
}

func node(op opcode, args ...*expr) *expr { return &expr{op: op, args: args} }

func bits(value uint32) *expr    { return &expr{op: opConstant, bits: value} }
func number(value float64) *expr { return bits(math.Float32bits(float32(value))) }

func add(a, b *expr) *expr          { return node(opAdd, a, b) }
func sub(a, b *expr) *expr          { return node(opSub, a, b) }
func mul(a, b *expr) *expr          { return node(opMul, a, b) }
func div(a, b *expr) *expr          { return node(opDiv, a, b) }
func mulAdd(a, b, c *expr) *expr    { return node(opMulAdd, a, b, c) }
func negMulAdd(a, b, c *expr) *expr { return node(opNegMulAdd, a, b, c) }
func and(a, b *expr) *expr          { return node(opAnd, a, b) }
func or(a, b *expr) *expr           { return node(opOr, a, b) }
func xor(a, b *expr) *expr          { return node(opXor, a, b) }
func less(a, b *expr) *expr         { return node(opLess, a, b) }
func isNaN(x *expr) *expr           { return node(opUnordered, x, x) }
func abs(x *expr) *expr             { return and(x, bits(^uint32(signBit))) }
func sign(x *expr) *expr            { return and(x, bits(signBit)) }

const signBit = 1 << 31

func choose(condition, then, otherwise *expr) *expr {
	return node(opSelect, condition, then, otherwise)
}

func shift(op opcode, x *expr, count uint32) *expr {
	return &expr{op: op, args: []*expr{x}, bits: count}
}

// atLeast, atMost and clamp keep NaN.
func atLeast(x, low *expr) *expr { return node(opMax, low, x) }
func atMost(x, high *expr) *expr { return node(opMin, high, x) }
func clamp(x *expr, low, high float64) *expr {
	return atMost(atLeast(x, number(low)), number(high))
}

// again loads a value anew, which is cheaper than holding a register through a long formula.
func again(x *expr) *expr {
	if x.op != opLoad {
		return x
	}
	return &expr{op: opLoad, from: x.from}
}

// polynomial takes coefficients from the constant term up.
func polynomial(x *expr, coefficients ...float64) *expr {
	if len(coefficients) == 1 {
		return number(coefficients[0])
	}
	return mulAdd(polynomial(x, coefficients[1:]...), x, number(coefficients[0]))
}

// shared reports whether one register serves every vector of an unrolled loop.
func (e *expr) shared() bool { return e.op == opConstant || e.op == opHeld }

// schedule orders the computed nodes under the roots, and counts the uses of each.
func schedule(roots []*expr) (order []*expr, uses map[*expr]int) {
	uses = map[*expr]int{}
	var visit func(e *expr)
	visit = func(e *expr) {
		uses[e]++
		if uses[e] > 1 || e.shared() {
			return
		}
		// Loads go last, so that they wait in no register.
		for _, loads := range []bool{false, true} {
			for _, arg := range e.args {
				if (arg.op == opLoad) == loads {
					visit(arg)
				}
			}
		}
		order = append(order, e)
	}
	for _, root := range roots {
		visit(root)
	}
	return order, uses
}
