package tensor

// Value is what a model takes or returns: a *Tensor, a Sequence, a Map or an Optional.
type Value interface{ isValue() }

// Sequence is a list of tensors of one element type, or of maps.
type Sequence []Value

// Map is an ONNX map. A classifier that ends in ZipMap returns a Sequence with a
// Map[int64, float32] or a Map[string, float32] for each row.
type Map[K int64 | string, V int64 | float32 | float64 | string] map[K]V

// Optional is a value that may be absent, in which case Value is nil.
type Optional struct{ Value Value }

func (*Tensor) isValue()   {}
func (Sequence) isValue()  {}
func (Map[K, V]) isValue() {}
func (Optional) isValue()  {}
