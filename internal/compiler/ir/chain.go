package ir

// Step is one elementwise operator inside a node that stands for several. Such a node has the
// attribute "steps", a []Step whose last gives its output.
type Step struct {
	Origin Origin
	Op     string
	Attrs  Attrs
	// Args index the node's inputs and, after those, the results of the steps.
	Args []int
}

// OmittedArg stands in Args for an optional input that is not given.
const OmittedArg = -1
