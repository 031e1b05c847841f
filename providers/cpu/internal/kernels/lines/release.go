package lines

// ReleaseOperands drops the addresses of the last run's operands.
func (w *Iterator) ReleaseOperands() {
	clear(w.data[:])
	for i := range w.blocks {
		for j := range w.blocks[i].views {
			w.blocks[i].views[j].base = nil
		}
	}
}
