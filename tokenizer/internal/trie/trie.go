// Package trie maps strings to numbers with a double array, in which a step by one byte is one load.
package trie

import "slices"

// Root is the node of the empty string, and None is no node and no value.
const (
	Root int32 = 0
	None int32 = -1
)

// The child of a node by the byte b is at its base + b, if that cell names the node as its parent.
type node struct{ base, parent, value int32 }

// Trie is immutable.
type Trie struct{ nodes []node }

// Step gives the child of from by b, or None.
func (t *Trie) Step(from int32, b byte) int32 {
	to := t.nodes[from].base + int32(b)
	if uint(to) >= uint(len(t.nodes)) || t.nodes[to].parent != from {
		return None
	}
	return to
}

// Walk steps by each byte of s, and may start at None.
func (t *Trie) Walk(from int32, s string) int32 {
	for i := 0; i < len(s) && from != None; i++ {
		from = t.Step(from, s[i])
	}
	return from
}

// Value gives the value of the key that ends at a node, or None.
func (t *Trie) Value(at int32) int32 {
	if at == None {
		return None
	}
	return t.nodes[at].value
}

// Get gives the value of key, or None.
func (t *Trie) Get(key string) int32 { return t.Value(t.Walk(Root, key)) }

// Longest gives the value and the length of the longest key that starts s, read from a node,
// leaving out the values that are marked in banned. The value is None if there is no such key.
func (t *Trie) Longest(from int32, s string, banned []bool) (value int32, length int) {
	value = None
	for i := range len(s) {
		from = t.Step(from, s[i])
		if from == None {
			break
		}
		v := t.nodes[from].value
		if v != None && (int(v) >= len(banned) || !banned[v]) {
			value, length = v, i+1
		}
	}
	return value, length
}

const free = -2

// New maps each key to its value. Of equal keys the last counts.
func New(keys []string, values []int32) *Trie {
	// A group is the keys below a node. Each is its index, under its next byte plus one, or under 0 if it ends here.
	type group struct {
		node  int32
		depth int
		keys  []uint64
	}
	all, size := make([]uint64, len(keys)), 0
	for i, key := range keys {
		all[i] = uint64(i)
		size += len(key)
	}
	b := builder{nodes: append(make([]node, 0, size/3+1), node{parent: None, value: None})}
	stack := []group{{Root, 0, all}}
	var labels []int32
	for len(stack) > 0 {
		g := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		for i, k := range g.keys {
			g.keys[i] = uint64(uint32(k))
			key := keys[uint32(k)]
			if g.depth < len(key) {
				g.keys[i] |= (uint64(key[g.depth]) + 1) << 32
			}
		}
		slices.Sort(g.keys)
		labels = labels[:0]
		first := len(stack)
		for rest := g.keys; len(rest) > 0; {
			label, n := rest[0]>>32, 1
			for n < len(rest) && rest[n]>>32 == label {
				n++
			}
			if label == 0 {
				b.nodes[g.node].value = values[rest[n-1]]
			} else {
				labels = append(labels, int32(label-1))
				stack = append(stack, group{depth: g.depth + 1, keys: rest[:n]})
			}
			rest = rest[n:]
		}
		if len(labels) > 0 {
			base := b.place(g.node, labels)
			for i, label := range labels {
				stack[first+i].node = base + label
			}
		}
	}
	return &Trie{b.nodes}
}

type builder struct {
	nodes     []node
	firstFree int32
}

// place finds cells for a node's children. Only children, which most are, fill the gaps that the others leave.
func (b *builder) place(parent int32, labels []int32) int32 {
	for b.taken(b.firstFree) {
		b.firstFree++
	}
	base := b.firstFree - labels[0]
	if len(labels) > 1 {
		base = max(base, int32(len(b.nodes))-64-labels[0])
		for slices.ContainsFunc(labels, func(label int32) bool { return b.taken(base + label) }) {
			base++
		}
	}
	for int(base+labels[len(labels)-1]) >= len(b.nodes) {
		b.nodes = append(b.nodes, node{parent: free, value: None})
	}
	for _, label := range labels {
		b.nodes[base+label].parent = parent
	}
	b.nodes[parent].base = base
	return base
}

func (b *builder) taken(cell int32) bool {
	return int(cell) < len(b.nodes) && b.nodes[cell].parent != free
}
