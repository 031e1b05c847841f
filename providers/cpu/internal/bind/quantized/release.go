package quantized

func (k *matMulNBits) ReleaseOperands() { k.plan.ReleaseOperands() }

func (k *dynamic) ReleaseOperands() { k.floats, k.bytes = nil, nil }

func (k *linear) ReleaseOperands() { k.scales = nil }

func (p *product) ReleaseOperands() {
	p.plan.ReleaseOperands()
	if p.packer != nil {
		p.packer.ReleaseOperands()
	}
}
