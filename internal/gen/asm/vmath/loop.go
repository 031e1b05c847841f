package main

import "slices"

// kernel is a function being written. It allocates vector registers itself, because how far a loop
// is unrolled depends on how many are left.
type kernel struct {
	free []vector
}

func newKernel(name, signature string) *kernel {
	cpu.begin(name+"F32"+cpu.traits().name, signature)
	labels, kernelNames = 0, append(kernelNames, name)
	k := new(kernel)
	for v := range vector(cpu.traits().vectors) {
		k.free = append(k.free, v)
	}
	return k
}

func (k *kernel) take() vector {
	v := k.free[0]
	k.free = k.free[1:]
	return v
}

func (k *kernel) release(registers ...vector) { k.free = slices.Concat(registers, k.free) }

func (k *kernel) hold(fill func(vector)) *expr {
	v := k.take()
	fill(v)
	return &expr{op: opHeld, bits: uint32(v)}
}

func (e *expr) register() vector { return vector(e.bits) }

// scalar spreads a float32 in memory over all lanes.
func (k *kernel) scalar(at register) *expr {
	return k.hold(func(v vector) { cpu.broadcast(v, at) })
}

func (k *kernel) parameter(name string) *expr {
	return k.hold(func(v vector) { cpu.broadcastParameter(v, name) })
}

func integer(name string) register { return cpu.integer(name) }

// run is a pointer parameter that loops step through.
type run struct{ base register }

func pointer(name string) *run { return &run{integer(name)} }

func (r *run) load() *expr { return &expr{op: opLoad, from: r} }

// branch emits one version of the code for a run that is given, and one for nil.
func (r *run) branch(emit func(given bool)) {
	missing, done := newLabel("missing"), newLabel("done")
	cpu.jumpIfZero(r.base, missing)
	emit(true)
	cpu.jump(done)
	cpu.label(missing)
	emit(false)
	cpu.label(done)
}

// total is a reduction in progress, one for each lane.
type total struct {
	*expr
	combine  opcode
	identity float64
}

func (k *kernel) total(combine opcode, identity float64) *total {
	held := k.hold(func(v vector) { cpu.loadConstant(v, number(identity).bits) })
	return &total{held, combine, identity}
}

// finish leaves the result in every lane.
func (k *kernel) finish(t *total) { cpu.acrossLanes(t.combine, t.register(), k.free[0]) }

func (t *total) returnAs(result int) { cpu.returnFirstLane(result, t.register()) }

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
func (k *kernel) loop(n register, effects ...effect) {
	index, left, lanes := cpu.newZero(), cpu.newRegister(), cpu.traits().lanes
	cpu.set(left, n)
	for _, unroll := range slices.Compact([]int{k.unroll(effects), 1}) {
		top, end := newLabel("loop"), newLabel("end")
		cpu.jumpIfBelow(left, unroll*lanes, end)
		cpu.label(top)
		(&pass{kernel: k, index: index, unroll: unroll}).emit(effects)
		cpu.increase(index, unroll*lanes)
		cpu.increase(left, -unroll*lanes)
		cpu.jumpUnlessBelow(left, unroll*lanes, top)
		cpu.label(end)
	}
	end := newLabel("end")
	cpu.jumpUnlessPositive(left, end)
	mask := k.take()
	cpu.loadTailMask(mask, left)
	(&pass{kernel: k, index: index, unroll: 1, mask: mask, left: left}).emit(effects)
	k.release(mask)
	cpu.label(end)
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
				continue
			}
			uses[arg]--
			if uses[arg] == 0 && !arg.shared() {
				live--
			}
		}
		live++
		if e.keepsFactors() {
			before++
		}
		unroll = min(unroll, (len(k.free)-constants)/max(before, live))
	}
	return unroll
}

// keepsFactors reports whether an operation's result cannot take the register of its first two operands.
func (e *expr) keepsFactors() bool {
	return cpu.traits().accumulates && (e.op == opMulAdd || e.op == opMulSub || e.op == opNegMulAdd)
}

// pass is one copy of a loop's body. It emits each operation for all its vectors before the next.
type pass struct {
	*kernel
	index  register
	unroll int
	mask   vector   // in the tail only
	left   register // likewise

	uses   map[*expr]int
	values map[*expr][]vector
}

func (p *pass) at(r *run) place { return place{r.base, p.index} }

func (p *pass) emit(effects []effect) {
	roots := make([]*expr, len(effects))
	for i, e := range effects {
		roots[i] = e.value
		if e.into != nil && p.left != nil {
			mask := &expr{op: opHeld, bits: uint32(p.mask)}
			roots[i] = choose(mask, e.value, number(e.into.identity))
		}
	}
	var order []*expr
	order, p.uses = schedule(roots)
	p.values = map[*expr][]vector{}
	for _, e := range order {
		p.compute(e)
	}
	for i, e := range effects {
		if e.to != nil {
			p.store(e.to, p.values[roots[i]])
		} else {
			p.accumulate(e.into, p.values[roots[i]]...)
		}
		p.uses[roots[i]]--
		if p.uses[roots[i]] == 0 {
			p.release(p.values[roots[i]]...)
		}
	}
}

func (p *pass) compute(e *expr) {
	var target []vector // the registers of an operand that is not needed again
	var spent []vector
	operands := make([][]vector, len(e.args))
	for i, arg := range e.args {
		switch arg.op {
		case opConstant:
			v := p.take()
			cpu.loadConstant(v, arg.bits)
			operands[i], spent = slices.Repeat([]vector{v}, p.unroll), append(spent, v)
		case opHeld:
			operands[i] = slices.Repeat([]vector{arg.register()}, p.unroll)
		default:
			operands[i] = p.values[arg]
			p.uses[arg]--
			if p.uses[arg] == 0 && i < 2 && e.keepsFactors() {
				spent = append(spent, operands[i]...)
			} else if p.uses[arg] == 0 {
				target, spent = operands[i], append(spent, target...)
			}
		}
	}
	for len(target) < p.unroll {
		target = append(target, p.take())
	}
	switch {
	case e.op == opLoad && p.left != nil:
		cpu.loadTail(target[0], p.mask, p.at(e.from), p.left)
	case e.op == opLoad:
		cpu.load(target, p.at(e.from))
	default:
		for v, dst := range target {
			in := make([]vector, len(operands))
			for i := range in {
				in[i] = operands[i][v]
			}
			cpu.instruction(e, dst, in)
		}
	}
	p.values[e] = target
	p.release(spent...)
}

func (p *pass) store(to *run, values []vector) {
	if p.left != nil {
		cpu.storeTail(p.at(to), values[0], p.free[0], p.left)
		return
	}
	cpu.store(p.at(to), values)
}

// accumulate combines the vectors in pairs first, so that only one operation waits for the last pass.
func (k *kernel) accumulate(t *total, values ...vector) {
	var spent []vector
	for values = slices.Clone(values); len(values) > 1; values = values[2:] {
		pair := k.take()
		cpu.instruction(node(t.combine), pair, values[:2])
		values, spent = append(values, pair), append(spent, pair)
	}
	cpu.instruction(node(t.combine), t.register(), []vector{t.register(), values[0]})
	k.release(spent...)
}
