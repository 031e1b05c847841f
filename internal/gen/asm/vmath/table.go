package main

import (
	"fmt"
	"slices"
	"strings"
)

// kernelNames has those written so far, without type or instruction set.
var kernelNames []string

// table declares the kernels' entry for the table of the vmath package, whose fields are named after them.
// It needs package math.
func table(activations []string) string {
	suffix := cpu.traits().name
	var fields, kinds strings.Builder
	for _, name := range kernelNames {
		function := name + "F32" + suffix
		title := strings.ToUpper(name[:1]) + name[1:]
		switch {
		case strings.Contains(name, "Scalar"):
		case slices.Contains(activations, name):
			fmt.Fprintf(&kinds, "Act%s: %s,\n", strings.TrimSuffix(title, "Rows"), function)
		case slices.Contains(kernelNames, name+"ScalarA"):
			fmt.Fprintf(&fields, "%s: BinaryOp{%s, %[1]sScalarAF32%[3]s, %[1]sScalarBF32%[3]s},\n", name, function, suffix)
		case name == "sin" || name == "cos":
			fmt.Fprintf(&fields, "%s: finishHuge(%s, math.%s),\n", name, function, title)
		default:
			fmt.Fprintf(&fields, "%s: %s,\n", name, function)
		}
	}
	return fmt.Sprintf("var %s = kernels[float32]{\n%sactivations: [kinds]activationKernel[float32]{\n%s},\n}\n",
		strings.ToLower(suffix), &fields, &kinds)
}
