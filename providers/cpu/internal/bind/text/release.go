package text

func (r *ragged) ReleaseOperands() { clear(r.tokens[:cap(r.tokens)]) }
