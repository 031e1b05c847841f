// Package cublas multiplies matrices with cuBLASLt, if that is installed and willing.
package cublas

import (
	"errors"

	"github.com/ortgo/ortgo/providers/cuda/internal/driver/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/driver/native"
	"github.com/ortgo/ortgo/providers/cuda/internal/kernels/param"
	"github.com/ortgo/ortgo/providers/cuda/internal/libraries"
)

// Problem is Y = Epilogue(Alpha·A·B) for each matrix of a batch, where A is Rows×Depth and B is Depth×Columns.
// The matrices share the bias.
type Problem struct {
	Half                        bool
	Rows, Columns, Depth, Batch int
	A, B, Y, Residual           Strides
	Alpha                       float32
	Epilogue                    libraries.Epilogue
}

// Strides are in elements. That of an axis of size 1 does not matter.
type Strides struct{ Row, Column, Batch int }

// GEMM is one kernel's use of the library. It implements libraries.Call.
type GEMM struct {
	handle       *handle
	entry        *libraries.Entry[*plan]
	shape        shape
	alpha, beta  float32
	epiloguePass libraries.EpiloguePass
}

// Plan reports whether the library takes the problem.
func (m *GEMM) Plan(q *gpu.Queue, p *Problem) bool {
	mode := libraries.ModeOf(q.Session, p.Half)
	fuses, usable := Library.Usable(q, mode)
	return usable && m.plan(q, mode, fuses, p) == nil
}

var errUnsuited = errors.New("the product does not suit cuBLASLt")

func (m *GEMM) plan(q *gpu.Queue, mode libraries.Mode, fuses libraries.Fusion, p *Problem) (err error) {
	m.Release()
	s, ok := p.shape(mode)
	if !ok {
		return errUnsuited
	}
	count := p.Batch * p.Rows * p.Columns
	var rest libraries.Epilogue
	switch fusion := p.Epilogue.Fusion(); {
	case fusion == libraries.Identity:
	case fusion&fuses == libraries.Relu:
		s.epilogue |= epilogueRelu
	case fusion&fuses == libraries.GeluTanh:
		s.epilogue |= epilogueGelu
	case p.Depth < libraries.MinUnfusedDepth || count > libraries.MaxElements || s.d.span(s.batch) != count:
		return errUnsuited
	default:
		rest.Activation = p.Epilogue.Activation
	}
	m.handle, err = handleOf(q)
	if err != nil {
		return err
	}
	m.epiloguePass.Plan(mode, rest, count, p.Columns)
	m.entry, m.shape, m.alpha, m.beta = m.handle.plans.Acquire(s), s, p.Alpha, 0
	if p.Epilogue.Residual {
		m.beta = 1
	}
	return m.entry.Err
}

// shape asks for Yᵀ = Bᵀ·Aᵀ, since the library stores matrices by columns and gives each row a bias.
func (p *Problem) shape(mode libraries.Mode) (s shape, ok bool) {
	// The library may put the batch on an axis of the grid. With Alpha 0 it would not read the operands' NaNs.
	if min(p.Rows, p.Columns, p.Depth, p.Batch) < 1 || p.Batch > gpu.MaxBlocksYZ || p.Alpha == 0 {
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
	return l.rows > 0 && l.columnStep >= l.rows && l.batchStep >= 0 && l.span(1) <= libraries.MaxElements
}

// span counts the elements from the first to the last.
func (l layout) span(batch int) int {
	return (batch-1)*l.batchStep + (l.columns-1)*l.columnStep + l.rows
}

func (m *GEMM) workspace() int { return int(m.entry.Plan.choice.workspace) }

func (m *GEMM) Scratch() int { return libraries.ScratchFor(m.workspace()) }

func (m *GEMM) OnePass() bool { return !m.epiloguePass.Needed() }

func (m *GEMM) Release() {
	m.entry.Release()
	m.entry = nil
}

// Run may fail for these operands alone, and then leaves rubbish in Y.
func (m *GEMM) Run(q *gpu.Queue, o libraries.Operands, scratch param.Pointer) error {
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
		libraries.Workspace(scratch, m.workspace()), uintptr(m.workspace()), q.Stream)
	if err := h.Failure(); err != nil {
		return err
	}
	return m.epiloguePass.Run(q, o)
}

const testRows, testColumns, testDepth = 40, 64, 96

// Library is cuBLASLt.
var Library = &libraries.Library{Name: "cuBLASLt", Load: load, SelfTest: libraries.SelfTest{
	A: testRows * testDepth, B: testColumns * testDepth, Rows: testRows, Columns: testColumns,
	Sum: func(a, b []float64, row, column int) (sum float64) {
		for k := range testDepth {
			sum += a[row*testDepth+k] * b[column*testDepth+k]
		}
		return sum
	},
	Plan: func(q *gpu.Queue, mode libraries.Mode, e libraries.Epilogue) (libraries.Call, error) {
		m, result := new(GEMM), Strides{Row: testColumns, Column: 1}
		return m, m.plan(q, mode, libraries.Relu|libraries.GeluTanh, &Problem{
			Rows: testRows, Columns: testColumns, Depth: testDepth, Batch: 1, Alpha: 1, Epilogue: e,
			A: Strides{Row: testDepth, Column: 1}, B: Strides{Row: 1, Column: testDepth}, Y: result, Residual: result,
		})
	},
}}
