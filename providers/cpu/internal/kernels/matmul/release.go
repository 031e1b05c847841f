package matmul

func release(stacks ...*Stack) {
	for _, s := range stacks {
		s.Data = nil
	}
}

// ReleaseOperands drops the addresses of the last run's operands.
func (a *Attention[F]) ReleaseOperands() {
	release(&a.Q, &a.K, &a.V, &a.Out, &a.Mask, &a.Flags, &a.Scores, &a.Lengths, &a.Offsets, &a.Sinks)
	for i := range a.held {
		a.held[i].keys.release()
		a.held[i].values.release()
	}
}

func (o *operand[F]) release() {
	o.source.first = nil
	o.product.ReleaseOperands()
}

// ReleaseOperands drops the addresses of the last run's operands.
func (l *LinearAttention) ReleaseOperands() {
	l.Q, l.K, l.V, l.Out, l.State, l.States, l.Past, l.Decay, l.Beta = nil, nil, nil, nil, nil, nil, nil, nil, nil
}

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Product) ReleaseOperands() {
	release(&p.A, &p.B, &p.C)
	p.whole.ReleaseOperands()
	p.packer.from.first = nil
}

// ReleaseOperands drops the addresses of the last run's operands.
func (r *Rotation) ReleaseOperands() { release(&r.X, &r.Cosines, &r.Sines, &r.Out) }
