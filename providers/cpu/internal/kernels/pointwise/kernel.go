package pointwise

import (
	"sync"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
)

// Kernel is a program planned for one shape. It belongs to one goroutine, and neither planning nor
// running allocates once warm.
type Kernel struct {
	program        *Program
	root           Value // what this kernel computes: the result, unless it is a stage of another kernel
	team           *pool.Team
	count          int
	scratch        int  // bytes, for the stages
	direct         bool // one run over dense operands, on the caller
	oneInstruction bool // the same for a single instruction, which needs nothing below but single
	single         side

	operands []operand        // the output first
	strides  [][]int          // of each operand
	bases    []unsafe.Pointer // of each operand, during a run
	steps    []step

	values []planned // by Value
	tiling

	failing sync.Mutex
	failure error
}

// operand is a tensor in memory that the kernel reads or writes.
type operand struct {
	value  Value
	size   int
	access access
}

// access is how an operand lies over a tile.
type access uint8

const (
	contiguous access = iota
	constant          // one element for the whole tile
	scattered
)

// planned is what planning has worked out about a value.
type planned struct {
	needed  bool
	axes    uint64 // those it varies along, among the axes larger than 1
	operand int    // 0 if the value is not in memory
	stage   *stage
}

// place is where a step finds a tile: at an operand's offset, or in the thread's own memory.
type place struct {
	operand int // inRegister, or an index
	offset  int // of the register; for an operand, the size of an element
}

const inRegister = -1

type step struct {
	run    loop
	single side
	dst    place
	args   [3]place
}

// NewKernel returns a kernel that has yet to be planned.
func (p *Program) NewKernel() *Kernel { return p.kernelFor(Value(len(p.values) - 1)) }

func (p *Program) kernelFor(root Value) *Kernel {
	return &Kernel{program: p, root: root, values: make([]planned, root+1)}
}

// Plan prepares for an output of the given dimensions. Strides are in elements, and every input has
// one for each dimension: 0 where it is broadcast. The slices are not kept.
func (k *Kernel) Plan(team *pool.Team, dims, dst []int, src [][]int) {
	k.team, k.count, k.scratch = team, 1, 0
	for _, dim := range dims {
		k.count *= dim
	}
	if k.count == 0 {
		return
	}
	k.oneInstruction = k.count <= directElements && k.planOneInstruction(dims, dst, src)
	if k.oneInstruction {
		return
	}
	k.findOperands(dims, dst, src)
	k.direct = k.count <= directElements && k.planDirect(dims)
	if !k.direct {
		k.planTiles(dims)
	}
}

// Scratch is how many bytes of aligned memory Run needs for the present plan.
func (k *Kernel) Scratch() int { return k.scratch }

// findOperands lists what the kernel reads from memory: inputs, and the values that are smaller
// than its output, which stages of their own compute beforehand.
func (k *Kernel) findOperands(dims, dst []int, src [][]int) {
	p, values := k.program, k.values
	staging := k.count > 1 && int(k.root) > p.inputs
	for v := range values {
		value := &values[v]
		value.needed, value.operand, value.axes = false, 0, 0
		if !staging {
			continue
		}
		if v < p.inputs {
			value.axes = varyingAxes(dims, src[v])
		}
		for _, arg := range p.values[v].args {
			value.axes |= values[arg].axes
		}
	}
	k.operands = append(k.operands[:0], operand{value: k.root, size: p.values[k.root].size})
	k.strides = append(k.strides[:0], dst)
	values[k.root].needed = true
	for v := k.root; v >= 0; v-- {
		var strides []int
		switch value := &values[v]; {
		case !value.needed:
			continue
		case int(v) < p.inputs:
			strides = src[v]
		case value.axes != values[k.root].axes:
			if value.stage == nil {
				value.stage = &stage{kernel: p.kernelFor(v)}
			}
			k.scratch = value.stage.plan(k.team, value.axes, dims, dst, src, k.scratch)
			strides = value.stage.strides
		default:
			for _, arg := range p.values[v].args {
				values[arg].needed = true
			}
			continue
		}
		values[v].operand = len(k.operands)
		k.operands = append(k.operands, operand{value: v, size: p.values[v].size})
		k.strides = append(k.strides, strides)
	}
}

func varyingAxes(dims, strides []int) (axes uint64) {
	bit := uint64(1)
	for axis, dim := range dims {
		if dim > 1 {
			if strides[axis] != 0 {
				axes |= bit
			}
			bit <<= 1
		}
	}
	return axes
}

// directElements is the most that is run without tiles.
const directElements = 1024

// wholeAccess is how an operand lies over the whole output, taken in row-major order.
func (k *Kernel) wholeAccess(dims, strides []int) access {
	dense, single, span := true, true, 1
	for axis := len(dims) - 1; span < k.count; axis-- {
		if dims[axis] > 1 {
			dense, single = dense && strides[axis] == span, single && strides[axis] == 0
			span *= dims[axis]
		}
	}
	switch {
	case dense:
		return contiguous
	case single:
		return constant
	}
	return scattered
}

// planOneInstruction is planDirect for one instruction. Arithmetic on shapes comes here at every step of a decoder.
func (k *Kernel) planOneInstruction(dims, dst []int, src [][]int) bool {
	args := k.program.values[k.root].args
	if int(k.root) != k.program.inputs || len(args) == 0 || k.wholeAccess(dims, dst) != contiguous {
		return false
	}
	k.single = neither
	for i, arg := range args {
		switch access := k.wholeAccess(dims, src[arg]); {
		case access == constant && len(args) == 2 && k.single == neither:
			k.single = left + side(i)
		case access != contiguous:
			return false
		}
	}
	return true
}

// planDirect succeeds if every operand is row-major, or a single element where a loop can take one.
func (k *Kernel) planDirect(dims []int) bool {
	for i, strides := range k.strides {
		k.operands[i].access = k.wholeAccess(dims, strides)
		if k.operands[i].access == scattered || k.operands[0].access != contiguous {
			return false
		}
	}
	k.capacity, k.loads = aligned.Up(k.count), k.loads[:0]
	k.planSteps()
	k.team.Reserve(k.registersEnd)
	return len(k.loads) == 0
}

// planSteps lists the instructions to run on each tile, and the operands to load into registers first.
func (k *Kernel) planSteps() {
	p := k.program
	k.steps, k.registersEnd = k.steps[:0], p.registerBytes*k.capacity
	for v := Value(p.inputs); v <= k.root; v++ {
		if !k.values[v].needed || k.values[v].operand != 0 {
			continue
		}
		in := &p.values[v]
		s := step{run: in.run, dst: place{inRegister, in.offset * k.capacity}}
		if v == k.root && k.operands[0].access == contiguous {
			s.dst = place{0, in.size}
		}
		for i, arg := range in.args {
			at := k.values[arg].operand
			switch {
			case at == 0:
				s.args[i] = place{inRegister, p.values[arg].offset * k.capacity}
			case k.operands[at].access == constant && len(in.args) == 2 && s.single == neither:
				s.single = left + side(i)
				fallthrough
			case k.operands[at].access == contiguous:
				s.args[i] = place{at, k.operands[at].size}
			default:
				s.args[i] = place{inRegister, k.loadedAt(at)}
			}
		}
		k.steps = append(k.steps, s)
	}
}

// Run computes the output. Each pointer is to the element whose indices are all 0. The output may
// share memory with an input only if both have the same element size and the same strides.
func (k *Kernel) Run(dst unsafe.Pointer, src []unsafe.Pointer, scratch unsafe.Pointer) error {
	if k.count == 0 {
		return nil
	}
	if k.oneInstruction {
		in := &k.program.values[k.root]
		last := len(in.args) - 1
		return in.run(dst, src[in.args[0]], src[in.args[min(1, last)]], src[in.args[last]], k.count, k.single)
	}
	k.bases = append(k.bases[:0], dst)
	for _, operand := range k.operands[1:] {
		if int(operand.value) < k.program.inputs {
			k.bases = append(k.bases, src[operand.value])
			continue
		}
		stage := k.values[operand.value].stage
		result := unsafe.Add(scratch, stage.result)
		if err := stage.kernel.Run(result, src, unsafe.Add(scratch, stage.scratch)); err != nil {
			return err
		}
		k.bases = append(k.bases, result)
	}
	if k.direct {
		return k.runDirect()
	}
	return k.runTiles()
}

func (k *Kernel) runDirect() error {
	registers := k.team.Local(0)
	at := func(p place) unsafe.Pointer {
		if p.operand == inRegister {
			return unsafe.Add(registers, p.offset)
		}
		return k.bases[p.operand]
	}
	for i := range k.steps {
		s := &k.steps[i]
		if err := s.run(at(s.dst), at(s.args[0]), at(s.args[1]), at(s.args[2]), k.count, s.single); err != nil {
			return err
		}
	}
	return nil
}

func abs(x int) int { return max(x, -x) }
