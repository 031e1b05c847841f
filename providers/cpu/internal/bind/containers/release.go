package containers

func (k *insert) ReleaseOperands() { k.last = nil }
