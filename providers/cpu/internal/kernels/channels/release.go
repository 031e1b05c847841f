package channels

// ReleaseOperands drops the addresses of the last run's operands.
func (m *Norm[F]) ReleaseOperands() { m.x, m.y = nil, nil }
