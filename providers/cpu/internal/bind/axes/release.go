package axes

func (k *lineKernel) ReleaseOperands() { k.iterator.ReleaseOperands() }

func (k *channelNorm[F]) ReleaseOperands() { k.images.ReleaseOperands() }
