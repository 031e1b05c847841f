package main

import "github.com/ortgo/ortgo/internal/gen/asm/arm64"

type neon struct {
	arm64.File
	stem              string
	constants, cursor arm64.R
}

func newNEON(stem string) *neon {
	m := &neon{stem: stem}
	m.Declare(`import "math"`)
	return m
}

// scratch is the one vector register that loops do not allocate.
const scratch arm64.V = 31

func (*neon) traits() traits {
	return traits{name: "NEON", lanes: arm64.VectorBytes / 4, vectors: int(scratch), accumulates: true}
}

func (m *neon) begin(name, signature string) {
	m.Function(name, signature, "")
	m.constants, m.cursor = m.Constants(m.Register()), m.Register()
}

func (m *neon) leave() { m.Go("RET") }

func (m *neon) write(table string) {
	m.Declare("%s", table)
	m.Write(m.stem, "vmath")
}

func (m *neon) integer(parameter string) register { return m.Integer(parameter) }
func (m *neon) newRegister() register             { return m.Register() }
func (m *neon) newZero() register                 { return m.Get("ZR", m.Register()) }
func (m *neon) set(to, from register)             { m.Go("MOVD", from, to) }
func (m *neon) increase(r register, by int)       { m.Go("ADD", by, r) }
func (m *neon) skip(to, from, elements register)  { m.Go("ADD", elements.(arm64.R).Times(4), from, to) }

func (m *neon) label(name string)                               { m.Place(arm64.Label(name)) }
func (m *neon) jump(label string)                               { m.Go("B", label) }
func (m *neon) jumpIfZero(r register, label string)             { m.Go("CBZ", r, label) }
func (m *neon) jumpIfBelow(r register, limit int, label string) { m.compare(r, limit, "BLT", label) }
func (m *neon) jumpUnlessBelow(r register, limit int, label string) {
	m.compare(r, limit, "BGE", label)
}
func (m *neon) jumpUnlessPositive(r register, label string) { m.compare(r, 0, "BLE", label) }

func (m *neon) compare(r register, limit int, branch, label string) {
	m.Go("CMP", limit, r)
	m.Go(branch, label)
}

func (m *neon) countDown(r register, label string) {
	m.Go("SUBS", 1, r)
	m.Go("BLT", label)
}

func (m *neon) broadcastParameter(dst vector, name string) {
	m.Broadcast(m.Parameter(name), arm64.V(dst))
}
func (m *neon) broadcast(dst vector, at register) { m.Broadcast(at.(arm64.R).At(0), arm64.V(dst)) }

func (m *neon) loadConstant(dst vector, value uint32) {
	if value == 0 {
		m.Clear(arm64.V(dst))
	} else {
		m.Splat(m.constants, value, arm64.V(dst))
	}
}

func (m *neon) at(p place) arm64.Mem {
	m.skip(m.cursor, p.base, p.index)
	return m.cursor.At(0)
}

func armVectors(list []vector) []arm64.V {
	converted := make([]arm64.V, len(list))
	for i, v := range list {
		converted[i] = arm64.V(v)
	}
	return converted
}

func (m *neon) load(dst []vector, from place)   { m.Load(m.at(from), armVectors(dst)...) }
func (m *neon) store(to place, values []vector) { m.Store(m.at(to), armVectors(values)...) }

func (m *neon) loadTailMask(dst vector, count register) {
	const set = 1<<32 - 1
	m.LoadPart(m.constants.At(m.Constant([4]uint32{set, set, set, set})), count.(arm64.R), arm64.V(dst))
}

func (m *neon) loadTail(dst, _ vector, from place, count register) {
	m.LoadPart(m.at(from), count.(arm64.R), arm64.V(dst))
}

func (m *neon) storeTail(to place, value, _ vector, count register) {
	m.StorePart(m.at(to), count.(arm64.R), arm64.V(value))
}

func (m *neon) storeFirstLane(at register, value vector) {
	m.Go("FMOVS", arm64.V(value), at.(arm64.R).At(0))
}
func (m *neon) returnFirstLane(result int, value vector) {
	m.Go("FMOVS", arm64.V(value), m.Result(result))
}

var neonForms = map[opcode]*arm64.Form{
	opAdd: arm64.FADD, opSub: arm64.FSUB, opMul: arm64.FMUL, opDiv: arm64.FDIV, opMin: arm64.FMIN, opMax: arm64.FMAX,
	opSqrt: arm64.FSQRT, opFloor: arm64.FRINTM, opCeil: arm64.FRINTP, opRound: arm64.FRINTN,
	opMulAdd: arm64.FMLA, opMulSub: arm64.FMLA, opNegMulAdd: arm64.FMLS,
	opAnd: arm64.AND, opOr: arm64.ORR, opXor: arm64.EOR, opEqual: arm64.FCMEQ,
	opIntAdd: arm64.ADD, opIntSub: arm64.SUB, opIntMin: arm64.SMIN,
	opShiftLeft: arm64.SHL, opShiftRight: arm64.SSHR, opIntToFloat: arm64.SCVTF,
}

func (m *neon) instruction(e *expr, result vector, operands []vector) {
	form, dst, in := neonForms[e.op], arm64.V(result), armVectors(operands)
	switch e.op {
	case opSqrt, opFloor, opCeil, opRound, opIntToFloat:
		m.Do(form, dst, in[0])
	case opShiftLeft, opShiftRight:
		m.Do(form, dst, in[0], int(e.bits))
	case opLess:
		m.Do(arm64.FCMGT, dst, in[1], in[0])
	case opUnordered:
		if in[0] != in[1] {
			panic("unordered takes one value twice")
		}
		m.Do(arm64.FCMEQ, dst, in[0], in[0])
		m.Do(arm64.MVN, dst, dst)
	case opSelect:
		if !e.args[0].isMask() {
			m.Do(arm64.CMLTZero, scratch, in[0])
			in[0] = scratch
		}
		m.choose(dst, in[0], in[1], in[2])
	case opMulAdd, opNegMulAdd:
		m.Move(dst, in[2])
		m.Do(form, dst, in[0], in[1])
	case opMulSub:
		m.Do(arm64.FNEG, dst, in[2])
		m.Do(form, dst, in[0], in[1])
	case opMin, opMax:
		m.extreme(e, dst, in[0], in[1])
	default:
		m.Do(form, dst, in[0], in[1])
	}
}

// isMask reports whether every lane is sure to be all ones or all zeros.
func (e *expr) isMask() bool {
	return e.op == opLess || e.op == opEqual || e.op == opUnordered || e.op == opOr && e.args[0].isMask() && e.args[1].isMask()
}

func (m *neon) choose(dst, mask, then, otherwise arm64.V) {
	switch dst {
	case mask:
		m.Do(arm64.BSL, dst, then, otherwise)
	case then:
		m.Do(arm64.BIF, dst, otherwise, mask)
	default:
		m.Move(dst, otherwise)
		m.Do(arm64.BIT, dst, then, mask)
	}
}

// extreme passes on a NaN in either operand, unless the first is a parameter: a bound of NaN does nothing.
func (m *neon) extreme(e *expr, dst, first, second arm64.V) {
	switch {
	case len(e.args) == 0 || e.args[0].op != opHeld:
		m.Do(neonForms[e.op], dst, first, second)
		return
	case e.op == opMax:
		m.Do(arm64.FCMGT, scratch, first, second)
	default:
		m.Do(arm64.FCMGT, scratch, second, first)
	}
	m.choose(dst, scratch, first, second)
}

func (m *neon) acrossLanes(op opcode, combined, _ vector) {
	m.Fold(neonForms[op], arm64.V(combined), scratch)
}
