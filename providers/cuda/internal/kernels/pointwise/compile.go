package pointwise

import (
	"slices"

	"github.com/ortgo/ortgo/tensor"
)

// Program is the launches that compute an expression. Nearly always there is one.
type Program struct {
	passes []pass
	// spills counts the tensors in scratch memory that carry values from one pass to another.
	spills int
	// wide is set if the program needs the kernel with words of 64 bits.
	wide bool
	// Divides is set if it can meet an integer division by zero.
	Divides bool
}

type pass struct {
	code    []instruction
	buffers []buffer
	slots   int
}

// buffer is what an operand of a pass stands for.
type buffer struct {
	role  role
	index int // of an input or a spill
	dtype tensor.DType
}

type role int

const (
	inputBuffer role = iota
	spillBuffer
	outputBuffer
)

type compiler struct {
	Program
	order   []*Expr // the operations, each after its arguments
	lastUse map[*Expr]int
	// inSpills has the value that each spill was last given.
	inSpills []*Expr
	output   tensor.DType
}

// Compile makes the program that stores a result as the given type.
func Compile(result *Expr, output tensor.DType) *Program {
	if result.dtype == output && (result.op == opRoundToFloat16 || result.op == opRoundToBFloat16) {
		result = result.args[0] // storing rounds
	}
	c := compiler{lastUse: map[*Expr]int{}, output: output}
	// The last operation stands for the store.
	c.schedule(operation(opLoad, output, output, result), map[*Expr]bool{})
	for first := 0; first < len(c.order); {
		// The longest pass that fits. Three arguments and one result always do.
		end := min(len(c.order), first+maxInstructions)
		a := c.assemble(first, end)
		for len(a.code) > maxInstructions || len(a.buffers) > maxOperands || a.slots > maxSlots {
			end--
			a = c.assemble(first, end)
		}
		c.passes, c.inSpills, first = append(c.passes, a.pass), a.inSpills, end
	}
	return &Program{c.passes, len(c.inSpills), c.wide, c.Divides}
}

func (c *compiler) schedule(t *Expr, seen map[*Expr]bool) {
	c.wide = c.wide || t.dtype.Size() == 8 || t.op >= opToFloat64
	if t.kind != operationExpr || seen[t] {
		return
	}
	for _, arg := range t.args {
		c.schedule(arg, seen)
	}
	for _, arg := range t.args {
		c.lastUse[arg] = len(c.order)
	}
	seen[t], c.order, c.Divides = true, append(c.order, t), c.Divides || t.op == opCheck
}

// assembler writes one pass. The accumulator has the latest result, and older ones wait in slots.
type assembler struct {
	pass
	accumulator       *Expr
	inSlots, inSpills []*Expr
}

func (c *compiler) assemble(first, end int) *assembler {
	a := &assembler{inSpills: slices.Clone(c.inSpills)}
	for at := first; at < end; at++ {
		t := c.order[at]
		if at == len(c.order)-1 {
			a.load(t.args[0])
			a.last().Store = a.operand(buffer{role: outputBuffer, dtype: c.output})
			break
		}
		a.operate(t)
		reads := func(later *Expr) bool { return slices.Contains(later.args, t) }
		if slices.ContainsFunc(c.order[min(at+2, end):end], reads) {
			a.last().Keep = uint8(c.claim(&a.inSlots, t, at+1))
		}
		if c.lastUse[t] >= end {
			// A spill changes hands only between passes, since types of different sizes lie differently in it.
			a.last().Store = a.operand(buffer{spillBuffer, c.claim(&a.inSpills, t, first), ComputeType(t.dtype)})
		}
	}
	a.slots = len(a.inSlots)
	return a
}

// claim gives a value a place whose occupant is not read by the operation at a position or after it.
func (c *compiler) claim(positions *[]*Expr, t *Expr, position int) int {
	free := slices.IndexFunc(*positions, func(occupant *Expr) bool { return c.lastUse[occupant] < position })
	if free < 0 {
		free, *positions = len(*positions), append(*positions, nil)
	}
	(*positions)[free] = t
	return free
}

func (a *assembler) operate(t *Expr) {
	if t.op == opSelect {
		a.emit(opSetPredicate, t.args[2])
	}
	switch x := t.args[0]; {
	case len(t.args) == 1:
		a.emit(t.op, x)
	case a.accumulator == t.args[1] && a.accumulator != x:
		a.emit(t.op, x)
		if !slices.Contains(commutative, t.op) {
			a.last().Swaps = 1
		}
	default:
		a.load(x)
		a.emit(t.op, t.args[1])
	}
	a.last().Type, a.accumulator = uint8(t.operates), t
}

var commutative = []opcode{opAdd, opMul, opMin, opMax, opEqual, opAnd, opOr, opXor}

func (a *assembler) load(t *Expr) {
	if a.accumulator != t {
		a.emit(opLoad, t)
		a.accumulator = t
	}
}

func (a *assembler) last() *instruction { return &a.code[len(a.code)-1] }

// emit adds an instruction that reads t. An input that is used again is loaded again, from the cache.
func (a *assembler) emit(op opcode, t *Expr) {
	now := instruction{Op: op, From: fromOperand, Keep: unused, Store: unused}
	switch slot := slices.Index(a.inSlots, t); {
	case t == a.accumulator:
		now.From = fromAccumulator
	case t.kind == constantExpr:
		now.From, now.Immediate = fromImmediate, t.bits
	case t.kind == inputExpr:
		now.Index = a.operand(buffer{inputBuffer, t.input, t.dtype})
	case slot >= 0:
		now.From, now.Index = fromSlot, uint8(slot)
	default:
		now.Index = a.operand(buffer{spillBuffer, slices.Index(a.inSpills, t), ComputeType(t.dtype)})
	}
	a.code = append(a.code, now)
}

func (a *assembler) operand(p buffer) uint8 {
	if !slices.Contains(a.buffers, p) {
		a.buffers = append(a.buffers, p)
	}
	return uint8(slices.Index(a.buffers, p))
}
