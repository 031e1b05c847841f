package rnn

func (k *kernel[F]) ReleaseOperands() { k.plan.ReleaseOperands() }
