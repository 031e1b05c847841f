package stencil

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Plan) ReleaseOperands() { p.In, p.Out, p.Bias, p.Residual = nil, nil, nil, nil }
