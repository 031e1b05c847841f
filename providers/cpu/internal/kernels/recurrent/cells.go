package recurrent

import "github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"

// step advances every sequence that has not ended. Their projected inputs are stride apart in gates.
func (s *pass[F]) step(step int, gates []F, stride int) {
	p, width := s.plan, len(s.bias)
	hidden, weights := p.Weights.hidden, &p.Weights.directions[s.direction]
	m := product[F]{rows: s.count, a: s.h, strideA: hidden, b: &weights.state, c: gates, strideC: stride, backwards: step%2 == 1}
	if s.linearBeforeReset() {
		m.c, m.strideC = s.spare, width
		if p.Bias != nil {
			m.bias = s.stateBias()
		} else {
			m.bias = s.bias // zeros
		}
	}
	s.multiply(m)
	if p.Layer.Cell == GRU {
		for sequence := range s.count {
			s.resetGRU(gates[sequence*stride:][:width], s.spare[sequence*width:][:width], s.row(s.h, sequence))
		}
		if !p.Layer.LinearBeforeReset {
			m.a, m.strideA, m.b, m.c = s.spare, width, &weights.candidate, gates[2*hidden:]
			s.multiply(m)
		}
	}
	for sequence := range s.count {
		if step >= s.length(sequence) {
			if p.Y != nil {
				clear(s.output(step, sequence))
			}
			continue
		}
		own, h := gates[sequence*stride:][:width], s.row(s.h, sequence)
		switch p.Layer.Cell {
		case RNN:
			s.activate(0, h, own)
		case GRU:
			s.updateGRU(own, h)
		case LSTM:
			s.updateLSTM(own, h, s.row(s.c, sequence))
		}
		if p.Y != nil {
			copy(s.output(step, sequence), h)
		}
	}
}

func (s *pass[F]) function(index int) *Function {
	return &s.plan.Layer.Directions[s.direction].Functions[index]
}

func (s *pass[F]) activate(function int, dst, x []F) {
	if clip := s.plan.Layer.Clip; clip > 0 {
		vmath.Activate(vmath.Activation{Kind: vmath.ActClip, Alpha: -clip, Beta: clip}, x, x)
	}
	apply(s.function(function), dst, x)
}

// resetGRU opens the first two gates and applies the reset gate: to the recurrent product that is in
// spare, or to the state, which it leaves in spare to be multiplied.
func (s *pass[F]) resetGRU(gates, spare, h []F) {
	both, reset, candidate := gates[:2*len(h)], s.row(gates, 1), s.row(gates, 2)
	if !s.plan.Layer.LinearBeforeReset {
		s.activate(0, both, both)
		vmath.MulRuns(spare, reset, h)
		return
	}
	vmath.AddRuns(both, both, spare)
	s.activate(0, both, both)
	vmath.MulAdd(candidate, reset, s.row(spare, 2), candidate)
}

func (s *pass[F]) updateGRU(gates, h []F) {
	update, candidate := s.row(gates, 0), s.row(gates, 2)
	s.activate(1, candidate, candidate)
	vmath.SubRuns(h, h, candidate)
	vmath.MulAdd(h, h, update, candidate)
}

func (s *pass[F]) updateLSTM(gates, h, c []F) {
	input, output, forget, candidate := s.row(gates, 0), s.row(gates, 1), s.row(gates, 2), s.row(gates, 3)
	peep := func(gate []F, index int) {
		vmath.MulAdd(gate, c, s.row(s.plan.Peepholes, 3*s.direction+index), gate)
		s.activate(0, gate, gate)
	}
	if s.plan.Peepholes != nil {
		peep(input, 0)
		peep(forget, 2)
	} else {
		s.activate(0, gates, gates[:3*len(h)])
	}
	if s.plan.Layer.CoupledGates {
		vmath.ScaleShift(forget, input, -1, 1)
	}
	s.activate(1, candidate, candidate)
	vmath.MulRuns(c, c, forget)
	vmath.MulAdd(c, input, candidate, c)
	if s.plan.Peepholes != nil {
		peep(output, 1)
	}
	apply(s.function(2), h, c)
	vmath.MulRuns(h, h, output)
}
