package conv

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
)

// tileBand is a thread's memory for some tiles. Inputs and products have a slot for each position.
type tileBand struct {
	inputs, products, scratch []float32
	squares                   []float32 // for measuring the input's range
	wide                      []bool    // the tiles, or blocks along a line, that are computed directly
	thread, slot, tiles       int
	firstChannel, endChannel  int
	pieceOffsets              []int // for a line
}

// bandLayout says where the parts of a tileBand lie, in elements.
type bandLayout struct{ slot, inputsAt, scratchAt, squaresAt, wideAt, end int }

// reserve makes room for a band in each thread. With whole matrices, the product for a position overwrites the input of the one before.
func (s *transformedFilter) reserve(slot, scratch, squares, marks int) {
	l := bandLayout{slot: slot, inputsAt: slot}
	if s.lifetime == perBlock {
		l.inputsAt, scratch = s.positions*slot, max(scratch, s.positions*s.pieces*s.pitch())
	}
	l.scratchAt = l.inputsAt + s.positions*slot
	l.squaresAt = l.scratchAt + scratch
	l.wideAt = l.squaresAt + squares
	l.end = l.wideAt + ceilDiv(marks, 4)
	s.bandLayout = l
	s.team.Reserve(4 * l.end)
}

func (s *transformedFilter) band(thread, tiles, marks int) tileBand {
	memory := unsafe.Slice((*float32)(s.team.Local(thread)), s.end)
	return tileBand{
		inputs: memory[s.inputsAt:s.scratchAt], products: memory[:s.scratchAt], scratch: memory[s.scratchAt:s.squaresAt],
		squares: memory[s.squaresAt:s.wideAt], wide: unsafe.Slice((*bool)(unsafe.Pointer(&memory[s.wideAt])), marks),
		thread: thread, slot: s.slot, tiles: tiles,
	}
}

// multiply computes a band's products, and overwrites its scratch.
func (s *transformedFilter) multiply(b *tileBand) {
	positions, channels := s.positions, b.endChannel-b.firstChannel
	product := gemm.Product{Team: s.team, Thread: b.thread, M: b.tiles, StrideA: s.filter.shape.In, StrideC: channels}
	// Along a line, only the window's last tap reaches the last position.
	idle := s.across == alongLine && !tilings[s.down].fills(s.filter.shape.Taps)
	if idle {
		positions--
	}
	if s.lifetime == perBlock {
		s.multiplyInBlocks(&product, b, positions)
	} else {
		next := s.matrix(0).Columns(b.firstChannel, b.endChannel)
		for position := range positions {
			product.A, product.B, product.C = b.inputs[position*b.slot:], next, b.products[position*b.slot:]
			next = s.matrix((position+1)%positions).Columns(b.firstChannel, b.endChannel)
			product.Upcoming = next.Data()
			s.run(&product, b, position)
		}
	}
	if idle {
		clear(b.products[positions*b.slot:][:b.tiles*channels])
	}
}

func (s *transformedFilter) run(product *gemm.Product, b *tileBand, position int) {
	s.team.Poll()
	product.TapOffsets = b.pieceOffsets
	if s.pieces > 1 && position == s.positions-1 {
		rows := product.B.K()
		product.B, product.TapOffsets = product.B.Rows(rows-rows/s.pieces, rows), b.pieceOffsets[s.pieces-1:]
	}
	product.Run()
}

// multiplyInBlocks transforms a line's weights just before it uses them, and prefetches the next block's.
func (s *transformedFilter) multiplyInBlocks(product *gemm.Product, b *tileBand, positions int) {
	in, width, stride := s.filter.shape.In, gemm.PanelWidth(), s.pieces*s.pitch()
	parts := max(positions/s.filter.shape.Taps, 1) // of a tap, to prefetch at an even pace
	for channel := 0; channel < in; channel += s.depth {
		for column := b.firstChannel; column < b.endChannel; column += width {
			this := block{column / width, channel, min(s.depth, in-channel)}
			next := this
			if column+width < b.endChannel {
				next.panel++
			} else if rest := in - channel - s.depth; rest > 0 {
				next = block{b.firstChannel / width, channel + s.depth, min(s.depth, rest)}
			}
			s.transformRow(b.scratch, stride, this.channels*width, nil, this, 0)
			for position := range positions {
				product.A = b.inputs[position*b.slot+channel:]
				product.B = gemm.PackedIn(b.scratch[position*stride:], s.pieces*this.channels, min(width, b.endChannel-column))
				product.C, product.Upcoming = b.products[position*b.slot+column-b.firstChannel:], nil
				if channel > 0 {
					product.Residual, product.StrideResidual = product.C, product.StrideC
				}
				if tap := position / parts; tap < s.filter.shape.Taps {
					ahead := s.plain(next, tap)
					first, end := pool.Span(len(ahead), parts, position%parts)
					product.Upcoming = ahead[first:end]
				}
				s.run(product, b, position)
			}
		}
	}
}
