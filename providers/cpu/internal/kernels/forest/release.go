package forest

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Plan[T]) ReleaseOperands() {
	p.x, p.out = nil, nil
	for i := range p.threads {
		p.threads[i].keys.x = nil
	}
}
