// Package cublas multiplies matrices with cuBLASLt, if that is installed and willing.
package cublas

import (
	"errors"

	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/library"
	"github.com/ortgo/ortgo/providers/cuda/internal/native"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
)

// Problem is Y = Epilogue(Alpha·A·B) for each member of a batch, where A is Rows×Depth and B is Depth×Columns.
// The members share the bias.
type Problem struct {
	Half                        bool
	Rows, Columns, Depth, Batch int
	A, B, Y, Residual           Strides
	Alpha                       float32
	Epilogue                    library.Epilogue
}

// Strides are in elements. That of an axis of size 1 does not matter.
type Strides struct{ Row, Column, Batch int }

// Product is one kernel's use of the library. It implements library.Call.
type Product struct {
	handle      *handle
	entry       *library.Entry[*plan]
	shape       shape
	alpha, beta float32
	finish      library.Finish
}

// Plan reports whether the library takes the problem.
func (m *Product) Plan(q *gpu.Queue, p *Problem) bool {
	mode := library.ModeOf(q.Session, p.Half)
	fuses, admitted := Library.Admitted(q, mode)
	return admitted && m.plan(q, mode, fuses, p) == nil
}

var errUnsuited = errors.New("the product does not suit cuBLASLt")

func (m *Product) plan(q *gpu.Queue, mode library.Mode, fuses library.Fusion, p *Problem) (err error) {
	m.Release()
	s, ok := p.shape(mode)
	if !ok {
		return errUnsuited
	}
	count := p.Batch * p.Rows * p.Columns
	var rest library.Epilogue
	switch fusion := p.Epilogue.Fusion(); {
	case fusion == library.Identity:
	case fusion&fuses == library.Relu:
		s.epilogue |= epilogueRelu
	case fusion&fuses == library.GeluTanh:
		s.epilogue |= epilogueGelu
	case p.Depth < library.ShallowestFinished || count > library.MostElements || s.d.span(s.batch) != count:
		return errUnsuited
	default:
		rest.Activation = p.Epilogue.Activation
	}
	m.handle, err = handleOf(q)
	if err != nil {
		return err
	}
	m.finish.Plan(mode, rest, count, p.Columns)
	m.entry, m.shape, m.alpha, m.beta = m.handle.plans.Take(s), s, p.Alpha, 0
	if p.Epilogue.Residual {
		m.beta = 1
	}
	return m.entry.Err
}

// shape asks for Yᵀ = Bᵀ·Aᵀ, since the library stores matrices by columns and gives each row a bias.
func (p *Problem) shape(mode library.Mode) (s shape, ok bool) {
	// The library may put the batch on an axis of the grid. With Alpha 0 it would not read the factors' NaNs.
	if min(p.Rows, p.Columns, p.Depth, p.Batch) < 1 || p.Batch > gpu.MostBlocksYZ || p.Alpha == 0 {
		return s, false
	}
	s = shape{
		mode: mode, batch: p.Batch,
		a: p.transpose(p.B, p.Depth, p.Columns), b: p.transpose(p.A, p.Rows, p.Depth), d: p.transpose(p.Y, p.Rows, p.Columns),
	}
	s.c = s.d
	if p.Epilogue.Residual {
		s.c = p.transpose(p.Residual, p.Rows, p.Columns)
	}
	if p.Epilogue.Bias {
		s.epilogue = epilogueBias
	}
	return s, s.a.valid() && s.b.valid() && s.c.valid() && s.d.valid() && !s.c.transposed && !s.d.transposed
}

// transpose describes the transpose of a matrix. The layout is not valid if neither axis is contiguous.
func (p *Problem) transpose(s Strides, rows, columns int) (l layout) {
	switch {
	case s.Column == 1 || columns == 1 && (s.Row != 0 || rows == 1):
		l = layout{rows: columns, columns: rows, columnStep: s.Row}
	case s.Row == 1 || rows == 1:
		l = layout{rows: rows, columns: columns, columnStep: s.Column, transposed: true}
	}
	if l.columns == 1 {
		l.columnStep = l.rows
	}
	if p.Batch > 1 {
		l.batchStep = s.Batch
	}
	return l
}

func (l layout) valid() bool {
	return l.rows > 0 && l.columnStep >= l.rows && l.batchStep >= 0 && l.span(1) <= library.MostElements
}

// span counts the elements from the first to the last.
func (l layout) span(batch int) int {
	return (batch-1)*l.batchStep + (l.columns-1)*l.columnStep + l.rows
}

func (m *Product) workspace() int { return int(m.entry.Plan.choice.workspace) }

func (m *Product) Scratch() int { return library.ScratchFor(m.workspace()) }

func (m *Product) OnePass() bool { return !m.finish.Needed() }

func (m *Product) Release() {
	m.entry.Release()
	m.entry = nil
}

// Run may fail for these operands alone, and then leaves rubbish in Y.
func (m *Product) Run(q *gpu.Queue, o library.Operands, scratch param.Pointer) error {
	if !o.Aligned(alignment) {
		return errUnsuited
	}
	h, p, c := m.handle, m.entry.Plan, o.Y
	h.alpha, h.beta = m.alpha, m.beta
	if m.beta != 0 {
		c = o.Residual
	}
	if m.shape.epilogue&epilogueBias != 0 {
		set(h, setOperation, p.operation, operationBias, uint64(o.Bias))
	}
	m.entry.Running(q)
	h.Do(matmul, h.handle, p.operation, native.Address(&h.alpha), uintptr(o.B), p.layouts[0], uintptr(o.A), p.layouts[1],
		native.Address(&h.beta), uintptr(c), p.layouts[2], uintptr(o.Y), p.layouts[3], native.Address(&p.choice.algorithm),
		library.Workspace(scratch, m.workspace()), uintptr(m.workspace()), q.Stream)
	if err := h.Failure(); err != nil {
		return err
	}
	return m.finish.Run(q, o)
}

const trialRows, trialColumns, trialDepth = 40, 64, 96

// Library is cuBLASLt.
var Library = &library.Library{Name: "cuBLASLt", Load: load, Trial: library.Trial{
	A: trialRows * trialDepth, B: trialColumns * trialDepth, Rows: trialRows, Columns: trialColumns,
	Sum: func(a, b []float64, row, column int) (sum float64) {
		for k := range trialDepth {
			sum += a[row*trialDepth+k] * b[column*trialDepth+k]
		}
		return sum
	},
	Plan: func(q *gpu.Queue, mode library.Mode, e library.Epilogue) (library.Call, error) {
		m, result := new(Product), Strides{Row: trialColumns, Column: 1}
		return m, m.plan(q, mode, library.Relu|library.GeluTanh, &Problem{
			Rows: trialRows, Columns: trialColumns, Depth: trialDepth, Batch: 1, Alpha: 1, Epilogue: e,
			A: Strides{Row: trialDepth, Column: 1}, B: Strides{Row: 1, Column: trialDepth}, Y: result, Residual: result,
		})
	},
}}
