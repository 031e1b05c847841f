package spectral

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
)

func init() { bind.Register("Det", bind.FloatsAsFloat64, bind.Dense[determinants]) }

type determinants struct {
	call *backend.Call
	n    int
}

func (k *determinants) Plan(c *backend.Call) error {
	k.call, k.n = c, c.In[0].Dims[c.In[0].Rank()-1]
	c.Team.Reserve(8 * k.n * k.n)
	return nil
}

func (k *determinants) Run(c *backend.Call) error {
	c.Team.Split(k, c.Out[0].Count(), float64(c.In[0].Count())*float64(3+k.n/4))
	return nil
}

func (k *determinants) DoRange(first, end, thread int) {
	x, y := ir.Data[float64](k.call.In[0]), ir.Data[float64](k.call.Out[0])
	matrix := unsafe.Slice((*float64)(k.call.Team.Local(thread)), k.n*k.n)
	for i := first; i < end; i++ {
		copy(matrix, x[i*len(matrix):])
		y[i] = eliminate(k.call.Team.Meter(), matrix, k.n)
	}
}

// eliminate returns the determinant, by Gaussian elimination with partial pivoting.
func eliminate(meter pool.Meter, m []float64, n int) float64 {
	det := 1.0
	for column := range n {
		row := func(i int) []float64 { return m[i*n+column : (i+1)*n] }
		meter.Advance(5 * n)
		if raisePivot(row, column, n) {
			det = -det
		}
		pivot := row(column)
		det *= pivot[0]
		for i := column + 1; i < n && pivot[0] != 0; i++ {
			meter.Advance(len(pivot))
			below := row(i)
			factor := below[0] / pivot[0]
			for j, x := range pivot {
				below[j] -= factor * x
			}
		}
	}
	return det
}
