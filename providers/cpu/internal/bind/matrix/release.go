package matrix

func (k *batched) ReleaseOperands() { k.product.ReleaseOperands() }

func (k *dense) ReleaseOperands() { k.plan.ReleaseOperands() }

func (k *grouped[F]) ReleaseOperands() { k.product.ReleaseOperands() }
