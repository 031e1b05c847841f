package elementwise

func (k *kernel) ReleaseOperands() {
	clear(k.src)
	k.engine.ReleaseOperands()
}
