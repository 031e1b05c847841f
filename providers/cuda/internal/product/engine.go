package product

import (
	"github.com/ortgo/ortgo/providers/cuda/internal/cublas"
	"github.com/ortgo/ortgo/providers/cuda/internal/gpu"
	"github.com/ortgo/ortgo/providers/cuda/internal/library"
	"github.com/ortgo/ortgo/providers/cuda/internal/param"
)

// Engine runs a Problem with a library if one takes it, and with Tiles if not. The residual may not be Y.
type Engine struct {
	tiles  Tiles
	cublas cublas.Product
	call   library.Call
	// Settled says that no other library need be asked.
	Settled bool
}

// fewestBatchedRows keeps attention over a growing cache from asking a library about a new shape at each token.
const fewestBatchedRows = 16

// Plan is as that of Tiles.
func (e *Engine) Plan(q *gpu.Queue, p *Problem) (scratch int, err error) {
	// A few rows only wait for B to come from memory.
	e.call, e.Settled = nil, p.Rows.Size <= thinRows || len(p.Batch) > 0 && p.Rows.Size < fewestBatchedRows
	scratch, err = e.tiles.Plan(q, p)
	if err != nil || e.Settled {
		return scratch, err
	}
	if plain, ok := p.forCublas(); ok && e.cublas.Plan(q, &plain) {
		e.Settled, scratch = e.cublas.OnePass(), max(scratch, e.Prefer(&e.cublas))
	}
	return scratch, nil
}

// Prefer hands the problem to a library until the next Plan, and returns the scratch memory which that needs.
func (e *Engine) Prefer(call library.Call) int {
	e.call = call
	return call.Scratch()
}

// Epilogue is what follows the sums.
func (p *Problem) Epilogue() library.Epilogue {
	return library.Epilogue{Bias: p.HasBias, Residual: p.HasResidual, Activation: p.Activation}
}

func (p *Problem) forCublas() (_ cublas.Problem, ok bool) {
	rows, columns, batch := p.Rows, p.Columns, Axis{Size: 1}
	if len(p.Batch) > 0 {
		batch = p.Batch[0]
	}
	sharedBias := !p.HasBias || rows.Bias == 0 && batch.Bias == 0 && (columns.Bias == 1 || columns.Size == 1)
	return cublas.Problem{
		Half: p.Half, Rows: rows.Size, Columns: columns.Size, Depth: p.Depth.Size, Batch: batch.Size,
		A:        cublas.Strides{Row: rows.A, Column: p.Depth.A, Batch: batch.A},
		B:        cublas.Strides{Row: p.Depth.B, Column: columns.B, Batch: batch.B},
		Y:        cublas.Strides{Row: rows.Y, Column: columns.Y, Batch: batch.Y},
		Residual: cublas.Strides{Row: rows.Residual, Column: columns.Residual, Batch: batch.Residual},
		Alpha:    p.Alpha, Epilogue: p.Epilogue(),
	}, p.Window == nil && len(p.Batch) <= 1 && sharedBias
}

// Run puts the product on the queue.
func (e *Engine) Run(q *gpu.Queue, o Operands, scratch param.Pointer) error {
	if e.call != nil && e.call.Run(q, library.Operands(o), scratch) == nil {
		return nil
	}
	return e.tiles.Run(q, o, scratch)
}
