package raster

import "image"

// chroma gives the colour planes of an image at full resolution. It interpolates halved planes as
// libjpeg does. Package image repeats their samples, which leaves steps along coloured edges.
type chroma struct {
	m                *image.YCbCr
	halvedX, halvedY bool
	// bias is added to the sixteenths of even and of odd columns, so that halves round up and down in turn.
	bias   [2]int
	cb, cr []uint8
}

func newChroma(m *image.YCbCr) *chroma {
	c := &chroma{m: m, bias: [2]int{8, 7}}
	// Go's chroma offsets round towards zero, so negative coordinates do not pair up evenly.
	if ratio := m.SubsampleRatio; m.Rect.Min.X >= 0 && m.Rect.Min.Y >= 0 {
		c.halvedX = ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio422
		c.halvedY = ratio == image.YCbCrSubsampleRatio420 || ratio == image.YCbCrSubsampleRatio440
	}
	if !c.halvedY {
		c.bias = [2]int{4, 8}
	}
	return c
}

// row returns n samples of each plane from (x, y) on. They last until the next call.
func (c *chroma) row(x, y, n int) (cb, cr []uint8) {
	m := c.m
	near := m.COffset(x, y)
	if m.SubsampleRatio == image.YCbCrSubsampleRatio444 {
		return m.Cb[near:][:n], m.Cr[near:][:n]
	}
	if len(c.cb) < n+2 {
		c.cb, c.cr = make([]uint8, n+2), make([]uint8, n+2)
	}
	far := 0 // from a sample to the second nearest in its column
	if c.halvedY {
		far = m.COffset(x, min(max(y+2*(y&1)-1, m.Rect.Min.Y), m.Rect.Max.Y-1)) - near
	}
	if !c.halvedX {
		for i, bias := 0, 1+y&1; i < n; i++ {
			at := m.COffset(x+i, y)
			c.cb[i] = uint8((3*int(m.Cb[at]) + int(m.Cb[at+far]) + bias) >> 2)
			c.cr[i] = uint8((3*int(m.Cr[at]) + int(m.Cr[at+far]) + bias) >> 2)
		}
		return c.cb[:n], c.cr[:n]
	}
	origin := m.Rect.Min.X / 2
	start, width := m.COffset(m.Rect.Min.X, y), (m.Rect.Max.X+1)/2-origin
	from, to := x/2-origin, (x+n+1)/2-origin
	c.double(c.cb, m.Cb[start:][:width], m.Cb[start+far:][:width], from, to)
	c.double(c.cr, m.Cr[start:][:width], m.Cr[start+far:][:width], from, to)
	return c.cb[x&1:][:n], c.cr[x&1:][:n]
}

// double writes two samples for each of a row's from one index up to another.
func (c *chroma) double(dst, near, far []uint8, from, to int) {
	last := len(near) - 1
	for _, i := range [...]int{0, last} { // a sample at the edge is its own neighbour
		if i >= from && i < to {
			left, right := max(i-1, 0), min(i+1, last)
			nearby, farther := [3]uint8{near[left], near[i], near[right]}, [3]uint8{far[left], far[i], far[right]}
			upsample(first(dst[2*(i-from):], 2), &nearby[0], &farther[0], 1, c.bias[0], c.bias[1])
		}
	}
	inner := max(from, 1)
	if n := min(to, last) - inner; n > 0 {
		kernelsFor(n).upsample(first(dst[2*(inner-from):], 2*n), first(near[inner-1:], n+2), first(far[inner-1:], n+2), n, c.bias[0], c.bias[1])
	}
}
