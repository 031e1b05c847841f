package spectral

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

func init() { bind.Register("com.microsoft.Inverse", bind.FloatsAsFloat64, bind.Dense[inverses]) }

type inverses struct {
	call *backend.Call
	n    int
	// singular is one more than the index of a matrix that has no inverse, or 0.
	singular atomic.Int64
}

func (k *inverses) Plan(c *backend.Call) error {
	k.call, k.n = c, c.In[0].Dims[c.In[0].Rank()-1]
	c.Team.Reserve(16 * k.n * k.n)
	return nil
}

func (k *inverses) Run(c *backend.Call) error {
	k.singular.Store(0)
	c.Team.Split(k, c.Out[0].Count()/(k.n*k.n), float64(c.In[0].Count())*float64(10+k.n))
	if found := k.singular.Load(); found > 0 {
		return fmt.Errorf("matrix %d is singular", found-1)
	}
	return nil
}

func (k *inverses) DoRange(first, end, thread int) {
	x, y, n := ir.Data[float64](k.call.In[0]), ir.Data[float64](k.call.Out[0]), k.n
	augmented := unsafe.Slice((*float64)(k.call.Team.Local(thread)), 2*n*n)
	for i := first; i < end; i++ {
		bind.Clear(k.call, augmented)
		for row := range n {
			copy(augmented[2*n*row:], x[(i*n+row)*n:][:n])
			augmented[2*n*row+n+row] = 1
		}
		if !reduce(k.call.Team.Meter(), augmented, n) {
			k.singular.Store(int64(i) + 1)
			return
		}
		for row := range n {
			copy(y[(i*n+row)*n:][:n], augmented[2*n*row+n:])
		}
	}
}

// reduce turns the left half of n rows into the identity, by Gauss-Jordan elimination. It fails at a pivot of 0.
func reduce(meter pool.Meter, m []float64, n int) bool {
	for column := range n {
		row := func(i int) []float64 { return m[2*n*i+column : 2*n*(i+1)] }
		raisePivot(row, column, n)
		pivot := row(column)
		if pivot[0] == 0 {
			return false
		}
		vmath.ScaleShift(pivot, pivot, 1/pivot[0], 0)
		for i := range n {
			meter.Advance(10 + n)
			if i != column {
				vmath.Axpy(row(i), pivot, -row(i)[0])
			}
		}
	}
	return true
}

// raisePivot swaps a row with the one at or below it that starts with the largest magnitude, and reports whether they differ.
func raisePivot(row func(int) []float64, top, end int) bool {
	best := top
	for i := top + 1; i < end; i++ {
		if x := row(i)[0]; math.Abs(x) > math.Abs(row(best)[0]) || math.IsNaN(x) {
			best = i
		}
	}
	upper, lower := row(top), row(best)
	for j := range upper {
		upper[j], lower[j] = lower[j], upper[j]
	}
	return best != top
}
