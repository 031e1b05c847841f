package inspect

import "github.com/ortgo/ortgo/session"

// reportVersion rises when a field of the JSON report changes its meaning or goes away.
const reportVersion = 1

// Report is what a file says, and what a session makes of it. The second part is empty if the model does not load.
type Report struct {
	Version  int       `json:"version"`
	Model    string    `json:"model"`
	Loads    bool      `json:"loads"`
	Problems []Problem `json:"problems"`

	IRVersion       int               `json:"ir_version"`
	Opsets          map[string]int    `json:"opsets"`
	Producer        string            `json:"producer"`
	ProducerVersion string            `json:"producer_version"`
	Graph           string            `json:"graph"`
	Domain          string            `json:"domain"`
	ModelVersion    int64             `json:"model_version"`
	Doc             string            `json:"doc"`
	Metadata        map[string]string `json:"metadata"`
	Inputs          []Value           `json:"inputs"`
	Outputs         []Value           `json:"outputs"`
	Parameters      Parameters        `json:"parameters"`
	Operators       []Operator        `json:"operators"`

	Fates     *Fates   `json:"nodes,omitempty"`
	Placement []Count  `json:"placement,omitempty"`
	Fusions   []Fusion `json:"fusions,omitempty"`
	Steps     []Step   `json:"steps,omitempty"`
	Memory    *Memory  `json:"memory,omitempty"`
}

// Problem is a reason why the model does not load.
type Problem struct {
	// Kind is "damaged", "unsupported", "attribute" or, for what stopped the load of a model that has none of those, "load".
	Kind string `json:"kind"`
	// Part is the first of Count parts that have the problem.
	Part    string `json:"part"`
	Count   int    `json:"count"`
	Message string `json:"message"`
}

// Value is an input or an output.
type Value struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// DType and Shape are a tensor's. A dimension is a number, a name or nil.
	DType string `json:"dtype,omitempty"`
	Shape []any  `json:"shape,omitzero"`
}

// Amount is the size of some tensors, as a file holds them.
type Amount struct {
	Tensors  int   `json:"tensors"`
	Elements int64 `json:"elements"`
	Bytes    int64 `json:"bytes"`
}

// Parameters are the constants of a model.
type Parameters struct {
	Amount
	Types map[string]Amount `json:"types"`
}

// Operator counts the nodes of one operator as they are written: those of a function once, however often it is called.
type Operator struct {
	Op          string `json:"op"`
	Nodes       int    `json:"nodes"`
	InSubgraphs int    `json:"in_subgraphs"`
	InFunctions int    `json:"in_functions"`
	// Function marks the calls of one of the model's own.
	Function  bool `json:"function"`
	Supported bool `json:"supported"`
}

// Fates says what became of the nodes, once functions were inlined.
type Fates struct {
	InSteps int `json:"in_steps"`
	Folded  int `json:"folded"`
	Dropped int `json:"dropped"`
}

// Kind says what a step costs.
type Kind string

// The kinds, in the order in which they are listed.
const (
	Compute  Kind = "compute"
	Transfer Kind = "transfer"
	View     Kind = "view"
	Shape    Kind = "shape"
)

var kinds = []Kind{Compute, Transfer, View, Shape}

// Placement is an operator, and where and how it runs.
type Placement struct {
	Provider string `json:"provider"`
	Kind     Kind   `json:"kind"`
	Op       string `json:"op"`
}

// Count is how many steps have one placement.
type Count struct {
	Placement
	Steps int `json:"steps"`
}

// Fusion counts the steps of one operator that stand for the same several nodes each.
type Fusion struct {
	Op    string   `json:"op"`
	Of    []string `json:"of"`
	Steps int      `json:"steps"`
}

// Step is one step after optimisation.
type Step struct {
	Placement
	Node  string `json:"node"`
	Depth int    `json:"depth"`
	// Of lists the model's nodes that the step stands for.
	Of []Node `json:"of"`
}

// Node is a node of the model.
type Node struct {
	Name string `json:"name"`
	Op   string `json:"op"`
}

// Memory is the plan for one set of inputs.
type Memory struct {
	Inputs     []Value         `json:"inputs"`
	Bytes      int64           `json:"arena_bytes"`
	LowerBound int64           `json:"arena_lower_bound_bytes"`
	Arenas     []session.Arena `json:"arenas"`
}
