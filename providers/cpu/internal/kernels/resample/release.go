package resample

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Plan[T]) ReleaseOperands() {
	for i := range p.passes {
		p.passes[i].src, p.passes[i].dst = nil, nil
	}
}
