package conv

func (o *Operands) release() { o.In, o.Out, o.Bias, o.Residual = nil, nil, nil, nil }

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Plan) ReleaseOperands() {
	p.release()
	p.product.ReleaseOperands()
	p.stencil.ReleaseOperands()
	for i := range p.fewOutputs.stencils {
		p.fewOutputs.stencils[i].ReleaseOperands()
	}
	if p.Prologue != nil {
		for i := range p.Prologue.Parts {
			p.Prologue.Parts[i].Data = nil
		}
	}
}

// ReleaseOperands drops the addresses of the last run's operands.
func (p *SeparablePlan) ReleaseOperands() {
	for i := range p.Layers {
		p.Layers[i].ReleaseOperands()
	}
}

// ReleaseOperands drops the addresses of the last run's operands.
func (p *TransposedPlan) ReleaseOperands() {
	p.release()
	for _, phase := range p.phases[:cap(p.phases)] {
		if phase != nil {
			phase.ReleaseOperands()
		}
	}
}
