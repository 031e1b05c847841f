package channels

// ReleaseOperands drops the addresses of the last run's operands.
func (m *Images[F]) ReleaseOperands() { m.x, m.y = nil, nil }
