package nbits

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Plan) ReleaseOperands() {
	p.In, p.Out, p.Bias = nil, nil, nil
	p.layer.ReleaseOperands()
}
