package classical

func (k *ensemble[T]) ReleaseOperands() { k.plan.ReleaseOperands() }
