package sliding

func (k *convKernel) ReleaseOperands() {
	k.forward.ReleaseOperands()
	k.transposed.ReleaseOperands()
}

func (k *separableKernel) ReleaseOperands() { k.plan.ReleaseOperands() }

func (k *stencilPool) ReleaseOperands() {
	k.stencil.ReleaseOperands()
	k.planes.sliding.ReleaseOperands()
	k.planes.iterator.ReleaseOperands()
}

func (k *joinedKernel) ReleaseOperands() {
	for _, part := range k.parts {
		if part.conv != nil {
			part.conv.ReleaseOperands()
		}
	}
}
