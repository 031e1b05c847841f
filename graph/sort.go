package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// maxDepth bounds the nesting of subgraphs, whatever the Limits, and so stops a graph that contains itself.
const maxDepth = 1000

// Sorted returns the nodes in an order in which they can run, keeping the given order where it can.
// It fails on a cycle or on a value that is defined twice, here or in a subgraph. It also returns
// the names that the graph reads but does not define, which must come from a graph around it.
func (g *Graph) Sorted() (nodes []*Node, free []string, err error) {
	if g == nil {
		return nil, nil, invalid{errors.New("the graph is nil")}
	}
	nodes, free, err = sorter{}.sort(g, 0)
	if err != nil && !errors.As(err, new(*LimitError)) {
		err = invalid{err}
	}
	return nodes, free, err
}

// A sorter remembers the subgraphs that it has met, since a graph that is built in code may use one many times.
type sorter map[*Graph]*visit

type visit struct {
	free []string
	done bool
}

func (s sorter) sort(g *Graph, depth int) ([]*Node, []string, error) {
	if depth > maxDepth {
		return nil, nil, fmt.Errorf("subgraphs are nested too deep: %w", &LimitError{Limit: "Depth", Max: maxDepth, Needed: maxDepth + 1})
	}
	producers, err := g.producers()
	if err != nil {
		return nil, nil, err
	}
	free := map[string]bool{}
	needs := make([][]int, len(g.Nodes))
	for i, n := range g.Nodes {
		reads, err := s.reads(n, depth)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range reads {
			if producer, defined := producers[name]; !defined && name != "" {
				free[name] = true
			} else if defined && producer != noNode {
				needs[i] = append(needs[i], producer)
			}
		}
	}
	for _, output := range g.Outputs {
		if _, defined := producers[output.Name]; !defined {
			free[output.Name] = true
		}
	}
	nodes, err := inOrder(g.Nodes, needs)
	return nodes, slices.Sorted(maps.Keys(free)), err
}

// noNode is the producer of inputs and initializers.
const noNode = -1

func (g *Graph) producers() (map[string]int, error) {
	producers := make(map[string]int, len(g.Nodes)+len(g.Initializers))
	for _, input := range g.Inputs {
		if _, taken := producers[input.Name]; taken {
			return nil, fmt.Errorf("input %q is listed twice", input.Name)
		}
		producers[input.Name] = noNode
	}
	for name := range g.Initializers {
		producers[name] = noNode
	}
	for i, n := range g.Nodes {
		if n == nil {
			return nil, fmt.Errorf("node %d is nil", i)
		}
		for _, name := range n.Outputs {
			if _, taken := producers[name]; taken && name != "" {
				return nil, fmt.Errorf("%v: value %q is defined twice", n, name)
			}
			producers[name] = i
		}
	}
	delete(producers, "")
	return producers, nil
}

// reads lists the node's inputs and what its subgraphs take from outside.
func (s sorter) reads(n *Node, depth int) ([]string, error) {
	var captured []string
	for _, attribute := range n.Attributes {
		sub, _ := attribute.(*Graph)
		if sub == nil {
			continue
		}
		met := s[sub]
		if met == nil {
			met = &visit{}
			s[sub] = met
			var err error
			_, met.free, err = s.sort(sub, depth+1)
			if err != nil {
				return nil, fmt.Errorf("%v: %w", n, err)
			}
			met.done = true
		}
		if !met.done {
			return nil, fmt.Errorf("%v: its subgraph contains itself", n)
		}
		captured = append(captured, met.free...)
	}
	slices.Sort(captured)
	return append(slices.Clip(n.Inputs), slices.Compact(captured)...), nil
}

// inOrder is a depth-first search with its own stack, since a chain of nodes can be very long.
func inOrder(nodes []*Node, needs [][]int) ([]*Node, error) {
	const unseen, open, placed = 0, 1, 2
	state := make([]uint8, len(nodes))
	sorted := make([]*Node, 0, len(nodes))
	var stack []int
	for start := range nodes {
		if state[start] == unseen {
			stack, state[start] = append(stack, start), open
		}
		for len(stack) > 0 {
			top := stack[len(stack)-1]
			if len(needs[top]) == 0 {
				stack, state[top] = stack[:len(stack)-1], placed
				sorted = append(sorted, nodes[top])
				continue
			}
			next := needs[top][0]
			needs[top] = needs[top][1:]
			switch state[next] {
			case open:
				return nil, fmt.Errorf("%v depends on its own output: the graph has a cycle", nodes[next])
			case unseen:
				stack, state[next] = append(stack, next), open
			}
		}
	}
	return sorted, nil
}
