package conv

import (
	"unsafe"

	"github.com/ortgo/ortgo/internal/base/pool"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/gemm"
)

// tileBand is a thread's memory for some tiles. Inputs and products have a slot for each position.
type tileBand struct {
	inputs, products, scratch []float32
	slot, tiles               int
	firstChannel, endChannel  int
	pieceOffsets              []int // for a line
}

// layOut returns where a band's inputs and its scratch start, and where it ends. With whole matrices,
// the product for a position overwrites the input of the one before.
func (s *spectrum) layOut(slot, scratch int) (inputsAt, scratchAt, end int) {
	inputsAt = slot
	if s.lifetime == forABlock {
		inputsAt, scratch = s.positions*slot, max(scratch, s.positions*s.pieces*s.pitch())
	}
	scratchAt = inputsAt + s.positions*slot
	return inputsAt, scratchAt, scratchAt + scratch
}

// reserve makes room for a band in each thread.
func (s *spectrum) reserve(slot, scratch int) {
	_, _, end := s.layOut(slot, scratch)
	s.team.Reserve(4 * end)
}

func (s *spectrum) band(thread, slot, tiles, scratch int) tileBand {
	inputsAt, scratchAt, end := s.layOut(slot, scratch)
	memory := unsafe.Slice((*float32)(s.team.Local(thread)), end)
	return tileBand{inputs: memory[inputsAt:scratchAt], products: memory[:scratchAt], scratch: memory[scratchAt:], slot: slot, tiles: tiles}
}

// multiply computes a band's products, and overwrites its scratch.
func (s *spectrum) multiply(b *tileBand) {
	positions, channels := s.positions, b.endChannel-b.firstChannel
	product := gemm.Product{Watcher: s.team, M: b.tiles, StrideA: s.filter.shape.In, StrideC: channels}
	// Along a line, only the window's last tap reaches the last position.
	idle := s.across == alongLine && !tilings[s.down].fills(s.filter.shape.Taps)
	if idle {
		positions--
	}
	if s.lifetime == forABlock {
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

func (s *spectrum) run(product *gemm.Product, b *tileBand, position int) {
	s.team.Poll()
	product.TapOffsets = b.pieceOffsets
	if s.pieces > 1 && position == s.positions-1 {
		rows := product.B.K()
		product.B, product.TapOffsets = product.B.Rows(rows-rows/s.pieces, rows), b.pieceOffsets[s.pieces-1:]
	}
	product.Run()
}

// multiplyInBlocks transforms a line's weights just before it uses them, and prefetches the next block's.
func (s *spectrum) multiplyInBlocks(product *gemm.Product, b *tileBand, positions int) {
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
