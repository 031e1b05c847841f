package conv

import (
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/stencil"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/vmath"
)

// Prologue is an input that is never stored whole: Activation(parts·Scale + Shift), with the parts joined
// along the channels. Each band of it is made in the cache, just before it is multiplied.
type Prologue struct {
	Parts        []Part
	Scale, Shift []float32 // by channel; both or neither
	Activation   vmath.Activation
}

// Part is a dense tensor with the channels innermost.
type Part struct {
	Data     []float32
	Channels int
}

// prologueElements of a band are made at a time, so that the parts meet in the first-level cache.
const prologueElements = 6 << 10

func (in *Prologue) read(band []float32, firstPixel, pixels, channels int) {
	step := max(prologueElements/channels/6, 4) * 6
	for pixel := 0; pixel < pixels; pixel += step {
		channel := 0
		for _, part := range in.Parts {
			if part.Channels > 0 {
				to := stencil.Rows{Data: band[pixel*channels+channel:], Pixel: channels}
				source := stencil.Rows{Data: part.Data[(firstPixel+pixel)*part.Channels:], Pixel: part.Channels}
				stencil.Affine(to, source, min(step, pixels-pixel), part.Channels, from(in.Scale, channel), from(in.Shift, channel), in.Activation)
				channel += part.Channels
			}
		}
	}
}
