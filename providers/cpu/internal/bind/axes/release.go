package axes

func (k *walker) ReleaseOperands() { k.walk.ReleaseOperands() }

func (k *channelNorm[F]) ReleaseOperands() { k.images.ReleaseOperands() }
