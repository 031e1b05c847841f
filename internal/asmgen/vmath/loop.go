package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// kernel is a function being written. It allocates vector registers itself, because how far a loop
// is unrolled depends on how many are left.
type kernel struct {
	free []VecPhysical
}

func newKernel(name, signature string) *kernel {
	TEXT(name+"F32"+suffix, NOSPLIT, signature)
	Pragma("noescape")
	labels, kernelNames = 0, append(kernelNames, name)
	return &kernel{free: slices.Clone(vectors)}
}

func (k *kernel) take() VecPhysical {
	register := k.free[0]
	k.free = k.free[1:]
	return register
}

func (k *kernel) release(registers ...VecPhysical) { k.free = slices.Concat(registers, k.free) }

func (k *kernel) hold(fill func(VecPhysical)) *expr {
	register := k.take()
	fill(register)
	return &expr{op: opHeld, bits: uint32(slices.Index(vectors, register))}
}

func (e *expr) register() VecPhysical { return vectors[e.bits] }

func address(c gotypes.Component) Mem {
	resolved, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

// scalar spreads a float32 in memory over all lanes.
func (k *kernel) scalar(at Mem) *expr {
	return k.hold(func(register VecPhysical) { broadcast(register, at) })
}

func (k *kernel) parameter(name string) *expr { return k.scalar(address(Param(name))) }

func integer(name string) Register { return Load(Param(name), GP64()) }

// run is a pointer parameter that loops step through.
type run struct{ base Register }

func pointer(name string) *run { return &run{integer(name)} }

func (r *run) load() *expr { return &expr{op: opLoad, from: r} }

// branch emits one version of the code for a run that is given, and one for nil.
func (r *run) branch(emit func(given bool)) {
	missing, done := newLabel("missing"), newLabel("done")
	TESTQ(r.base, r.base)
	JZ(LabelRef(missing))
	emit(true)
	JMP(LabelRef(done))
	Label(missing)
	emit(false)
	Label(done)
}

// total is a reduction in progress, one for each lane.
type total struct {
	*expr
	combine  opcode
	identity float64
}

func (k *kernel) total(combine opcode, identity float64) *total {
	held := k.hold(func(register VecPhysical) { loadConstant(register, number(identity).bits) })
	return &total{held, combine, identity}
}

// finish leaves the result in every lane.
func (k *kernel) finish(t *total) { acrossLanes(t.combine, t.register(), k.free[0]) }

func (t *total) returnAs(result int) { storeFirstLane(address(ReturnIndex(result)), t.register()) }

// effect is what a loop does with a formula's value: it stores it, or adds it to a total.
type effect struct {
	value *expr
	to    *run
	into  *total
}

func (r *run) store(value *expr) effect     { return effect{value: value, to: r} }
func (t *total) include(value *expr) effect { return effect{value: value, into: t} }

const widestUnroll = 4

// loop applies the effects to n elements: several vectors at a time, then one, then a part of one.
// All three run the same instructions, so an element's bits do not depend on its place.
func (k *kernel) loop(n Register, effects ...effect) {
	index, left := GP64(), GP64()
	XORL(index.As32(), index.As32())
	MOVQ(n, left)
	for _, unroll := range slices.Compact([]int{k.unroll(effects), 1}) {
		top, end := newLabel("loop"), newLabel("end")
		CMPQ(left, U8(unroll*lanes))
		JL(LabelRef(end))
		Label(top)
		(&pass{kernel: k, index: index, unroll: unroll}).emit(effects)
		ADDQ(U8(unroll*lanes), index)
		SUBQ(U8(unroll*lanes), left)
		CMPQ(left, U8(unroll*lanes))
		JGE(LabelRef(top))
		Label(end)
	}
	end := newLabel("end")
	TESTQ(left, left)
	JLE(LabelRef(end))
	mask := k.take()
	loadTailMask(mask, left)
	(&pass{kernel: k, index: index, unroll: 1, mask: mask, left: left}).emit(effects)
	k.release(mask)
	Label(end)
}

// unroll is how many vectors can be in flight without running out of registers.
func (k *kernel) unroll(effects []effect) int {
	var roots []*expr
	for _, e := range effects {
		roots = append(roots, e.value)
	}
	order, uses := schedule(roots)
	unroll, live := widestUnroll, 0
	for _, e := range order {
		before, constants := live, 0
		for _, arg := range e.args {
			if arg.op == opConstant {
				constants++
			} else if uses[arg]--; uses[arg] == 0 && !arg.shared() {
				live--
			}
		}
		live++
		unroll = min(unroll, (len(k.free)-constants)/max(before, live))
	}
	return unroll
}

// pass is one copy of a loop's body. It emits each operation for all its vectors before the next.
type pass struct {
	*kernel
	index  Register
	unroll int
	mask   VecPhysical // in the tail only
	left   Register

	uses   map[*expr]int
	values map[*expr][]VecPhysical
}

func (p *pass) at(r *run, vector int) Mem {
	return Mem{Base: r.base, Index: p.index, Scale: 4, Disp: vector * vectorBytes}
}

func (p *pass) emit(effects []effect) {
	roots := make([]*expr, len(effects))
	for i, e := range effects {
		roots[i] = e.value
		if e.into != nil && p.mask != nil {
			mask := &expr{op: opHeld, bits: uint32(slices.Index(vectors, p.mask))}
			roots[i] = choose(mask, e.value, number(e.into.identity))
		}
	}
	var order []*expr
	order, p.uses = schedule(roots)
	p.values = map[*expr][]VecPhysical{}
	for _, e := range order {
		p.compute(e)
	}
	for i, e := range effects {
		if e.to != nil {
			p.store(e.to, p.values[roots[i]])
		} else {
			p.accumulate(e.into, p.values[roots[i]]...)
		}
		if p.uses[roots[i]]--; p.uses[roots[i]] == 0 {
			p.release(p.values[roots[i]]...)
		}
	}
}

func (p *pass) compute(e *expr) {
	var target []VecPhysical // the registers of an operand that is not needed again
	var spent []VecPhysical
	operands := make([][]VecPhysical, len(e.args))
	for i, arg := range e.args {
		switch arg.op {
		case opConstant:
			register := p.take()
			loadConstant(register, arg.bits)
			operands[i], spent = slices.Repeat([]VecPhysical{register}, p.unroll), append(spent, register)
		case opHeld:
			operands[i] = slices.Repeat([]VecPhysical{arg.register()}, p.unroll)
		default:
			operands[i] = p.values[arg]
			if p.uses[arg]--; p.uses[arg] == 0 {
				target, spent = operands[i], append(spent, target...)
			}
		}
	}
	for len(target) < p.unroll {
		target = append(target, p.take())
	}
	for vector, dst := range target {
		switch {
		case e.op == opLoad && p.mask != nil:
			loadTail(dst, p.mask, p.at(e.from, vector))
		case e.op == opLoad:
			loadVector(dst, p.at(e.from, vector))
		default:
			in := make([]VecPhysical, len(operands))
			for i := range in {
				in[i] = operands[i][vector]
			}
			instruction(e, dst, in)
		}
	}
	p.values[e] = target
	p.release(spent...)
}

func (p *pass) store(to *run, values []VecPhysical) {
	if p.mask != nil {
		storeTail(p.at(to, 0), values[0], p.free[0], p.left)
		return
	}
	for vector, value := range values {
		storeVector(p.at(to, vector), value)
	}
}

// accumulate combines the vectors in pairs first, so that only one operation waits for the last pass.
func (k *kernel) accumulate(t *total, values ...VecPhysical) {
	var spent []VecPhysical
	for values = slices.Clone(values); len(values) > 1; values = values[2:] {
		pair := k.take()
		instruction(node(t.combine), pair, values[:2])
		values, spent = append(values, pair), append(spent, pair)
	}
	instruction(node(t.combine), t.register(), []VecPhysical{t.register(), values[0]})
	k.release(spent...)
}
