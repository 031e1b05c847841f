package classical

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/svm"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// distances subtracts before it squares: expanding the square would cancel for rows that are close.
// It reads the second matrix by columns, so that its runs are long however few the features are.
type distances[T vmath.Float] struct{ call *backend.Call }

// distanceRun is how many distances are summed at once, in the first-level cache.
const distanceRun = 1024

var byColumns = []int{1, 0}

func (k *distances[T]) Plan(c *backend.Call) error {
	c.Require(0, nil)
	c.Require(1, byColumns)
	c.Team.Reserve(distanceRun * c.Out[0].DType.Size())
	k.call = c
	return nil
}

func (k *distances[T]) Run(c *backend.Call) error {
	c.Team.Split(k, c.Out[0].Dims[0], 0.15*float64(c.Out[0].Count())*float64(c.In[0].Dims[1]))
	return nil
}

func (k *distances[T]) DoRange(first, end, thread int) {
	c := k.call
	a, b, out := ir.Data[T](c.In[0]), ir.Data[T](c.In[1]), ir.Data[T](c.Out[0])
	features, others := c.In[0].Dims[1], c.Out[0].Dims[1]
	for start := 0; start < others; start += distanceRun {
		gaps := unsafe.Slice((*T)(c.Team.Local(thread)), min(distanceRun, others-start))
		for row := first; row < end; row++ {
			c.Team.Poll()
			sums := out[row*others+start:][:len(gaps)]
			clear(sums)
			for feature, x := range a[row*features:][:features] {
				vmath.ScaleShift(gaps, b[feature*others+start:][:len(gaps)], 1, -x)
				vmath.MulAdd(sums, gaps, gaps, sums)
			}
		}
	}
}

type oneVsOne struct {
	*svm.Classifier
	call *backend.Call
	work []svm.Work // for each thread
}

func prepareOneVsOne(n *ir.Node) (backend.Binding, error) {
	model := &svm.Classifier{
		Starts: []int{0}, Coefficients: n.Floats("coefficients"),
		Intercepts: n.Floats("rho"), Slopes: n.Floats("prob_a"), Offsets: n.Floats("prob_b"),
	}
	for class, count := range n.Ints("vectors_per_class") {
		model.Starts = append(model.Starts, model.Starts[class]+count)
	}
	return backend.Binding{New: func() backend.Kernel { return &oneVsOne{Classifier: model} }}, nil
}

func (k *oneVsOne) Plan(c *backend.Call) error {
	if err := c.ReserveTables(limit.Product(c.Team.Size(), len(k.Intercepts)+2*len(k.Starts), 24)); err != nil {
		return err
	}
	for k.call = c; len(k.work) < c.Team.Size(); {
		k.work = append(k.work, k.NewWork())
	}
	return nil
}

func (k *oneVsOne) Run(c *backend.Call) error {
	rows := c.In[0].Dims[0]
	c.Team.Split(k, rows, float64(rows)*float64(len(k.Coefficients)/8+20*len(k.Intercepts)+100*len(k.Slopes)))
	return nil
}

func (k *oneVsOne) DoRange(first, end, thread int) {
	c := k.call
	kernel, winners, scores := ir.Data[float32](c.In[0]), ir.Data[int64](c.Out[0]), ir.Data[float32](c.Out[1])
	vectors, width := c.In[0].Dims[1], c.Out[1].Dims[1]
	for row := first; row < end; row++ {
		c.Team.Poll()
		winners[row] = int64(k.Classify(&k.work[thread], scores[row*width:][:width], kernel[row*vectors:][:vectors]))
	}
}
