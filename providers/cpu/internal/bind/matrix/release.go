package matrix

func (k *batched) ReleaseOperands() { k.product.ReleaseOperands() }

func (k *dense) ReleaseOperands() { k.plan.ReleaseOperands() }
