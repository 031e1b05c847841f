package schema

// Qualify joins a domain and an operator's name as ir.Node.Op does.
func Qualify(domain, op string) string {
	if IsDefault(domain) {
		return op
	}
	return domain + "." + op
}

// IsDefault reports whether a domain is ONNX's main one.
func IsDefault(domain string) bool { return domain == "" || domain == "ai.onnx" }

// OpsetOf returns the opset of a domain, and whether the model imports it.
func OpsetOf(opsets map[string]int, domain string) (int, bool) {
	if !IsDefault(domain) {
		v, ok := opsets[domain]
		return v, ok
	}
	if v, ok := opsets[""]; ok {
		return v, true
	}
	v, ok := opsets["ai.onnx"]
	return v, ok
}
