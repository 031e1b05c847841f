package recurrent

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Plan[F]) ReleaseOperands() {
	p.Operands = Operands[F]{}
	for i := range p.passes {
		last := &p.passes[i].product
		last.a, last.bias, last.c = nil, nil, nil
	}
}
