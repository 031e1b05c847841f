package sampling

func (k *resize[T]) ReleaseOperands() {
	k.plan.ReleaseOperands()
	clear(k.strings)
}
