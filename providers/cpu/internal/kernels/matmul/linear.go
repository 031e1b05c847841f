package matmul

import (
	"math"
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// LinearAttention runs a recurrence on a Depth×Width state for each head of the values. Its slices are dense,
// with the axes (batch, tokens, heads, size), and the states have (batch, heads, Depth, Width).
type LinearAttention struct {
	Entries, Tokens, Heads, Depth, Width int
	// KeyHeads divides Heads. QueryHeads does too, or is a multiple, and Out has as many heads as the larger.
	QueryHeads, KeyHeads int
	Q, K, V, Out, State  []float32
	// States, if not empty, gets the state after each token, by (batch, tokens, heads, Depth, Width).
	States []float32
	// Past is nil for a state of zeros.
	Past []float32
	// Decay, if not nil, has logarithms of factors for the state, for each head or each row of each.
	Decay []float32
	// Beta, if not nil, has the rate of the delta rule, for each token or each head of each.
	Beta  []float32
	Scale float32

	team *pool.Team
}

// Prepare plans for the sizes.
func (l *LinearAttention) Prepare(team *pool.Team) {
	l.team = team
	team.Reserve(4 * l.Width)
}

// Run computes the outputs and the last state.
func (l *LinearAttention) Run() {
	l.team.Split(l, l.Entries*l.Heads, float64(len(l.State))*float64(1+l.Tokens*(3+l.group()))/8)
}

// group counts the outputs of one state.
func (l *LinearAttention) group() int { return max(l.QueryHeads/l.Heads, 1) }

// DoRange runs the recurrence of some heads.
func (l *LinearAttention) DoRange(first, end, thread int) {
	update, size := unsafe.Slice((*float32)(l.team.Local(thread)), l.Width), l.Depth*l.Width
	for i := first; i < end; i++ {
		state := l.State[i*size:][:size]
		clear(state)
		if l.Past != nil {
			copy(state, l.Past[i*size:])
		}
		for t := range l.Tokens {
			l.team.Poll()
			l.step(state, update, i/l.Heads*l.Tokens+t, i%l.Heads)
		}
	}
}

func (l *LinearAttention) step(state, update []float32, token, head int) {
	at, tokens := token*l.Heads+head, l.Entries*l.Tokens
	key, rows := l.K[at/(l.Heads/l.KeyHeads)*l.Depth:][:l.Depth], matrix[float32]{unsafe.SliceData(state), l.Width, 1}
	if each := len(l.Decay) / (tokens * l.Heads); each > 0 {
		size := len(state) / each
		for i, decay := range l.Decay[at*each:][:each] {
			vmath.ScaleShift(state[i*size:], state[i*size:][:size], float32(math.Exp(float64(decay))), 0)
		}
	}
	copy(update, l.V[at*l.Width:])
	rate := float32(1)
	if l.Beta != nil {
		addRowProduct(update, key, rows, -1)
		rate = l.Beta[token]
		if len(l.Beta) > tokens {
			rate = l.Beta[at]
		}
	}
	for i, k := range key {
		vmath.Axpy(state[i*l.Width:], update, rate*k)
	}
	group, sharing := l.group(), max(l.Heads/l.QueryHeads, 1)
	for h := at * group; h < (at+1)*group; h++ {
		out := l.Out[h*l.Width:][:l.Width]
		clear(out)
		addRowProduct(out, l.Q[h/sharing*l.Depth:][:l.Depth], rows, l.Scale)
	}
	if len(l.States) > 0 {
		copy(l.States[at*len(state):], state)
	}
}
