package lines

// ReleaseOperands drops the addresses of the last run's operands.
func (w *Iterator) ReleaseOperands() {
	for i := range w.operands {
		role := w.operands[i].role
		w.data[role] = nil
		for j := range w.blocks {
			w.blocks[j].views[role].base = nil
		}
	}
}
