package qgemm

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Plan) ReleaseOperands() {
	p.Data, p.Out, p.Addend, p.source, p.job.data, p.input.data = nil, nil, nil, nil, nil, nil
}

// ReleaseOperands drops the weights that a cancelled Pack was reading.
func (p *Packer) ReleaseOperands() { p.source = Source{} }
