package gemm

// ReleaseOperands drops the addresses of the last run's operands.
func (p *Product) ReleaseOperands() {
	p.A, p.C, p.Bias, p.Residual, p.UpcomingRows = nil, nil, nil, nil, nil
}
