// Package experts computes a mixture of experts. Tokens are sorted by expert, so that each chosen expert's
// weights are read once for many tokens, and the others not at all.
package experts

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/aligned"
	"github.com/ortgo/ortgo/internal/base/polled"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Projection is one matrix and bias of every expert.
type Projection interface {
	// Prepare plans for an expert and a number of rows, and returns the length of the workspace. It allocates only for a new number.
	Prepare(team *pool.Team, expert, rows int) int
	// Multiply takes the expert and as many dense rows as were last planned for.
	Multiply(expert int, out, in, workspace []float32)
}

// tallestBand is the most tokens that an expert takes at once. With so many its products no longer wait for memory.
const tallestBand = 256

// Mixture sets each row of Out to a weighted sum of Down(activation(Up(row of In))) over the row's experts.
type Mixture struct {
	Tokens, Experts, Hidden, Inner int
	Routing
	Activation Activation
	// Values is nil unless the gating is Separate.
	Up, Values, Down Projection
	In, Logits, Out  []float32
	// Shares, if not nil, replaces the softmax of the logits.
	Shares []float32

	team               *pool.Team
	workspaceLen       int
	choices            []choice // token by token
	sorted, ends, band []int    // sorted and band have indices of choices
	// These have a row for each token of the band. rows has its inputs, and later its results.
	rows, gates, values, activated, workspace []float32
}

// Prepare plans for the sizes, and returns the bytes of scratch memory that Run needs.
func (m *Mixture) Prepare(team *pool.Team) int {
	m.team, m.workspaceLen = team, 0
	team.Reserve(8 * m.Experts)
	// The routing decides the heights of the bands, so all are tried now, and none allocates in a run.
	for rows := 1; rows <= min(m.Tokens, tallestBand); rows++ {
		for _, p := range [3]Projection{m.Up, m.Values, m.Down} {
			if p != nil {
				m.workspaceLen = max(m.workspaceLen, p.Prepare(team, 0, rows))
			}
		}
	}
	return m.layOut(nil)
}

func (m *Mixture) gateWidth() int {
	if m.Activation.fused() {
		return 2 * m.Inner
	}
	return m.Inner
}

// layOut returns the size of the scratch memory, and if that is given, places the buffers in it.
func (m *Mixture) layOut(scratch unsafe.Pointer) (bytes int) {
	rows := min(m.Tokens, tallestBand)
	m.choices = carve[choice](scratch, &bytes, m.Tokens*m.Chosen)
	m.sorted, m.ends = carve[int](scratch, &bytes, m.Tokens*m.Chosen), carve[int](scratch, &bytes, m.Experts)
	m.rows, m.gates = carve[float32](scratch, &bytes, rows*m.Hidden), carve[float32](scratch, &bytes, rows*m.gateWidth())
	m.values, m.activated = carve[float32](scratch, &bytes, rows*m.Inner), carve[float32](scratch, &bytes, rows*m.Inner)
	m.workspace = carve[float32](scratch, &bytes, m.workspaceLen)
	return bytes
}

func carve[T any](memory unsafe.Pointer, offset *int, n int) []T {
	start := *offset
	*offset += aligned.Up(n * int(unsafe.Sizeof(*new(T))))
	if memory == nil || n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(memory, start)), n)
}

// Run computes the mixture. A token's results are added in the order of the experts, whatever the threads.
func (m *Mixture) Run(scratch unsafe.Pointer) {
	m.layOut(scratch)
	m.team.Split((*routingTask)(m), m.Tokens, float64(m.Tokens)*float64(m.Experts+20)*float64(m.Chosen+2))
	m.sortChoices()
	polled.Clear(m.team, m.Out)
	start := 0
	for expert, end := range m.ends {
		own, bands := m.sorted[start:end], (end-start+tallestBand-1)/tallestBand
		for band := range bands {
			from, to := pool.Span(len(own), bands, band)
			m.band = own[from:to]
			m.runBand(expert)
		}
		start = end
	}
}

func (m *Mixture) runBand(expert int) {
	rows := len(m.band)
	multiply := func(p Projection, out []float32, width int, in []float32, depth int) {
		m.team.Poll()
		p.Prepare(m.team, expert, rows)
		p.Multiply(expert, out[:rows*width], in[:rows*depth], m.workspace)
	}
	m.team.Split((*gatherTask)(m), rows, float64(rows*m.Hidden)/8)
	multiply(m.Up, m.gates, m.gateWidth(), m.rows, m.Hidden)
	if m.Values != nil {
		multiply(m.Values, m.values, m.Inner, m.rows, m.Hidden)
	}
	m.team.Split((*activationTask)(m), rows, float64(rows*m.Inner))
	multiply(m.Down, m.rows, m.Hidden, m.activated, m.Inner)
	m.team.Split((*scatterTask)(m), rows, float64(rows*m.Hidden)/8)
}

func row(matrix []float32, index, width int) []float32 { return matrix[index*width:][:width] }

type gatherTask Mixture

func (t *gatherTask) DoRange(first, end, _ int) {
	for i := first; i < end; i++ {
		copy(row(t.rows, i, t.Hidden), row(t.In, t.band[i]/t.Chosen, t.Hidden))
	}
}

type activationTask Mixture

func (t *activationTask) DoRange(first, end, _ int) {
	for i := first; i < end; i++ {
		t.Activation.apply(row(t.activated, i, t.Inner), row(t.gates, i, (*Mixture)(t).gateWidth()), row(t.values, i, t.Inner))
	}
}

type scatterTask Mixture

func (t *scatterTask) DoRange(first, end, _ int) {
	for i := first; i < end; i++ {
		vmath.Axpy(row(t.Out, t.band[i]/t.Chosen, t.Hidden), row(t.rows, i, t.Hidden), t.choices[t.band[i]].share)
	}
}
