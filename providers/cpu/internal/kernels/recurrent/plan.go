package recurrent

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Operands are a run's dense tensors. All but X may be nil. With BatchFirst, the sequence axis comes
// first in each of those that have one.
type Operands[F vmath.Float] struct {
	X                  []F     // [step][sequence][inputs]
	Bias               []F     // [direction][input's, state's][gate·hidden]
	Peepholes          []F     // [direction][input, output, forget][hidden]
	Lengths            []int32 // of each sequence, from 0 to the number of steps
	InitialH, InitialC []F     // [direction][sequence][hidden]
	Y                  []F     // [step][direction][sequence][hidden], zero past a sequence's end
	FinalH, FinalC     []F     // [direction][sequence][hidden], zero for an empty sequence
}

// Plan runs a layer. Set its fields and Prepare; operands and weights may then be replaced by others
// of the same size. Nothing allocates once warm.
//
// Directions and groups of sequences are independent, so threads take whole passes and never wait for
// each other. Only when there are too few passes is each step's product shared out.
type Plan[F vmath.Float] struct {
	Operands[F]
	Layer        *Layer
	Weights      *Weights[F]
	Steps, Batch int
	BatchFirst   bool

	team     *pool.Team
	groups   int // of sequences
	window   int // steps whose inputs are projected at once
	together bool
	passes   []pass[F] // one for each thread
}

const (
	projectedRows = 192   // enough to pay for reading the input weights
	smallestShare = 2_000 // nanoseconds
)

// Prepare cuts up the work and reserves the team's local memory.
func (p *Plan[F]) Prepare(team *pool.Team) {
	hidden, directions, threads := p.Weights.hidden, len(p.Layer.Directions), team.Size()
	width := int(p.Layer.Cell) * hidden
	p.groups = max(min((threads+directions-1)/directions, p.Batch/gemm.TileRows()), (p.Batch+projectedRows-1)/projectedRows, 1)
	sequences := max((p.Batch+p.groups-1)/p.groups, 1)
	p.window = max(min(projectedRows/sequences, p.Steps), 1)

	step, passes := gemm.Nanoseconds(sequences, hidden, width), p.groups*directions
	whole := float64(p.Steps) * gemm.Nanoseconds(sequences, hidden+p.Weights.inputs, width)
	// With threads to spare, passes take turns if sharing out each of their products is quicker.
	shares := max(min(step/smallestShare, float64(threads)), 1)
	projection := gemm.Nanoseconds(p.Steps*sequences, p.Weights.inputs, width)
	inTurn := float64(passes) * (float64(p.Steps)*(step/shares+min(step, smallestShare)) + projection/float64(threads))
	p.together = passes > 1 && whole > smallestShare && (2*passes > threads || float64(p.Steps)*step+projection <= inTurn)

	p.passes = grown(p.passes, threads)
	for i := range p.passes {
		p.passes[i].rowOffsets = grown(p.passes[i].rowOffsets, p.window*sequences)
	}
	for i := range p.Weights.directions {
		d := &p.Weights.directions[i]
		d.input.packed.Reserve(team)
		d.state.packed.Reserve(team)
		d.candidate.packed.Reserve(team)
	}
	// See pass.carve.
	team.Reserve(sizeOf[F]()*((p.window+1)*sequences*width+width+2*sequences*hidden) + 5*aligned.Line)
}

// Run computes the layer.
func (p *Plan[F]) Run(team *pool.Team) {
	if p.Batch == 0 || p.Weights.hidden == 0 {
		return
	}
	p.team = team
	passes := p.groups * len(p.Layer.Directions)
	if p.together {
		team.Run(p, passes)
		return
	}
	for index := range passes {
		p.Do(index, 0)
	}
}

// Do makes one pass.
func (p *Plan[F]) Do(index, thread int) {
	s := &p.passes[thread]
	s.plan, s.thread, s.direction = p, thread, index/p.groups
	first, end := pool.Span(p.Batch, p.groups, index%p.groups)
	s.first, s.count = first, end-first
	s.carve(p.team.Local(thread))
	s.run()
}

// pass takes some sequences through all steps in one direction.
type pass[F vmath.Float] struct {
	plan              *Plan[F]
	thread, direction int
	first, count      int // sequences

	h, c       []F // [sequence][hidden]
	projected  []F // a row of gates for each step and sequence of the window
	spare      []F // a row of gates for each sequence
	bias       []F
	rowOffsets []int
	product    product[F]
}

func (s *pass[F]) carve(memory unsafe.Pointer) {
	take := func(n int) []F {
		taken := unsafe.Slice((*F)(memory), n)
		memory = unsafe.Add(memory, aligned.Up(n*sizeOf[F]()))
		return taken
	}
	hidden := s.plan.Weights.hidden
	width := int(s.plan.Layer.Cell) * hidden
	s.h, s.c, s.bias = take(s.count*hidden), take(s.count*hidden), take(width)
	s.projected, s.spare = take(s.plan.window*s.count*width), take(s.count*width)
}

func (s *pass[F]) run() {
	p := s.plan
	reverse := p.Layer.Directions[s.direction].Reverse
	s.begin()
	for done := 0; done < p.Steps; done += p.window {
		steps, from := min(p.window, p.Steps-done), done
		if reverse {
			from = p.Steps - done - steps
		}
		stepStride, sequenceStride := s.project(from, steps)
		for i := range steps {
			step := i
			if reverse {
				step = steps - 1 - i
			}
			p.team.Poll()
			s.step(from+step, s.projected[step*stepStride:], sequenceStride)
		}
	}
	s.end(p.FinalH, s.h)
	s.end(p.FinalC, s.c)
}

func (s *pass[F]) row(of []F, sequence int) []F {
	hidden := s.plan.Weights.hidden
	return of[sequence*hidden:][:hidden]
}

// state is a sequence's row in an initial or final state.
func (s *pass[F]) state(of []F, sequence int) []F {
	if p := s.plan; p.BatchFirst {
		return s.row(of, (s.first+sequence)*len(p.Layer.Directions)+s.direction)
	}
	return s.row(of, s.direction*s.plan.Batch+s.first+sequence)
}

func (s *pass[F]) output(step, sequence int) []F {
	p, directions := s.plan, len(s.plan.Layer.Directions)
	if p.BatchFirst {
		return s.row(p.Y, ((s.first+sequence)*p.Steps+step)*directions+s.direction)
	}
	return s.row(p.Y, (step*directions+s.direction)*p.Batch+s.first+sequence)
}

func (s *pass[F]) length(sequence int) int {
	if s.plan.Lengths == nil {
		return s.plan.Steps
	}
	return int(s.plan.Lengths[s.first+sequence])
}

func (s *pass[F]) begin() {
	p, width := s.plan, len(s.bias)
	clear(s.h)
	clear(s.c)
	clear(s.bias)
	for sequence := range s.count {
		if p.InitialH != nil {
			copy(s.row(s.h, sequence), s.state(p.InitialH, sequence))
		}
		if p.InitialC != nil {
			copy(s.row(s.c, sequence), s.state(p.InitialC, sequence))
		}
	}
	if p.Bias != nil {
		copy(s.bias, p.Bias[2*s.direction*width:])
		if !s.linearBeforeReset() {
			vmath.AddRuns(s.bias, s.bias, s.stateBias())
		}
	}
}

func (s *pass[F]) stateBias() []F { return s.plan.Bias[(2*s.direction+1)*len(s.bias):][:len(s.bias)] }

func (s *pass[F]) linearBeforeReset() bool {
	return s.plan.Layer.Cell == GRU && s.plan.Layer.LinearBeforeReset
}

func (s *pass[F]) end(final, state []F) {
	for sequence := 0; final != nil && sequence < s.count; sequence++ {
		if s.length(sequence) == 0 {
			clear(s.row(state, sequence))
		}
		copy(s.state(final, sequence), s.row(state, sequence))
	}
}

// project multiplies a window of inputs by their weights, in the order that they lie in memory.
func (s *pass[F]) project(from, steps int) (stepStride, sequenceStride int) {
	p, width := s.plan, len(s.bias)
	offsets := s.rowOffsets[:steps*s.count]
	stepStride, sequenceStride = s.count, 1
	inputStep, inputSequence := p.Batch, 1
	if p.BatchFirst {
		stepStride, sequenceStride, inputStep, inputSequence = 1, steps, 1, p.Steps
	}
	for step := range steps {
		for sequence := range s.count {
			offsets[step*stepStride+sequence*sequenceStride] = ((from+step)*inputStep + (s.first+sequence)*inputSequence) * p.Weights.inputs
		}
	}
	s.multiply(product[F]{
		rows: len(offsets), a: p.X, rowOffsets: offsets, b: &p.Weights.directions[s.direction].input,
		bias: s.bias, c: s.projected, strideC: width,
	})
	return stepStride * width, sequenceStride * width
}

func (s *pass[F]) multiply(m product[F]) {
	s.product = m
	s.product.shares, s.product.team = 1, s.plan.team
	if team := s.plan.team; !s.plan.together && team.Size() > 1 {
		worth := int(gemm.Nanoseconds(m.rows, m.b.k, m.b.n) / smallestShare)
		if shares := min(worth, team.Size(), m.b.n/gemm.PanelWidth()); shares > 1 {
			s.product.shares = shares
			team.Run(&s.product, shares)
			return
		}
	}
	s.product.Do(0, s.thread)
}
