package movement

func (p *gatherer) releaseData() { p.dst.base, p.src.base = nil, nil }

func (x *indices) releaseIndices() { x.narrow, x.wide = nil, nil }

func (k *gather) ReleaseOperands() {
	k.releaseData()
	k.releaseIndices()
}

func (k *gatherElements) ReleaseOperands() { k.releaseIndices() }

func (k *gatherND) ReleaseOperands() {
	k.releaseData()
	k.releaseIndices()
}

func (k *selection) ReleaseOperands() {
	k.releaseData()
	k.releaseIndices()
}

func (k *reverseSequence) ReleaseOperands() {
	k.releaseData()
	k.lengths = nil
}

func (k *gatherPacked) ReleaseOperands() {
	k.releaseIndices()
	k.out = nil
}

func (k *trilu) ReleaseOperands() { k.dst.base, k.src.base = nil, nil }

func (k *scatterElements) ReleaseOperands() { k.releaseIndices() }

func (k *scatterND) ReleaseOperands() { k.releaseIndices() }

func (k *tensorScatter) ReleaseOperands() { k.starts = nil }
