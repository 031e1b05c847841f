package movement

func (p *gatherer) release() { p.dst.base, p.src.base = nil, nil }

func (x *indices) release() { x.narrow, x.wide = nil, nil }

func (k *gather) ReleaseOperands() {
	k.gatherer.release()
	k.indices.release()
}

func (k *gatherElements) ReleaseOperands() { k.indices.release() }

func (k *gatherND) ReleaseOperands() {
	k.gatherer.release()
	k.indices.release()
}

func (k *selection) ReleaseOperands() {
	k.gatherer.release()
	k.indices.release()
}

func (k *reverseSequence) ReleaseOperands() {
	k.gatherer.release()
	k.lengths = nil
}

func (k *gatherPacked) ReleaseOperands() {
	k.indices.release()
	k.out = nil
}

func (k *trilu) ReleaseOperands() { k.dst.base, k.src.base = nil, nil }

func (k *scatterElements) ReleaseOperands() { k.indices.release() }

func (k *scatterND) ReleaseOperands() { k.indices.release() }

func (k *tensorScatter) ReleaseOperands() { k.starts = nil }
