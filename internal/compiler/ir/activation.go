package ir

// Activation is a function of one value that a fused node applies to its result. The zero value is the identity.
type Activation struct {
	// Op is the operator that it stands for, or "GeluTanh" for Gelu's approximation.
	Op string
	// Alpha and Beta are that operator's attributes, or Clip's bounds.
	Alpha, Beta float32
}
