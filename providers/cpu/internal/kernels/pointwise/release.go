package pointwise

// ReleaseOperands drops the addresses of the last run's operands.
func (k *Kernel) ReleaseOperands() {
	clear(k.bases[:cap(k.bases)])
	for i := range k.values {
		if stage := k.values[i].stage; stage != nil {
			stage.kernel.ReleaseOperands()
		}
	}
}
