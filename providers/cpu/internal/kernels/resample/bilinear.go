package resample

import (
	"github.com/ortgo/ortgo/internal/base/pool"
)

const (
	// Batch is the most points that Bilinear takes at once.
	Batch   = 128
	corners = 4
)

// Bilinear samples an image at a batch of points. Each has exactly four taps, so that vector kernels can sum them.
// It belongs to one thread.
type Bilinear[F Float] struct {
	Edge          Edge
	Height, Width int // neither is 0
	// Planar says that channels lie in planes, in the image and the output. Otherwise they are innermost.
	Planar bool

	count   int
	index   [corners * Batch]int32
	weights [corners * Batch]F
	outside [Batch]uint8 // the points that touch no pixel
	missed  int
	taps    Taps
}

// Reserve makes the room that Locate needs.
func (b *Bilinear[F]) Reserve() { b.taps.Reserve(Batch / 4) }

// pair is two weighted pixels along one axis.
type pair struct {
	first, second int32
	near, far     float64
}

// atEdge finds the taps of any place. A lone pixel is taken twice at half its weight, since a weight of 0
// would let an infinite neighbour through. The weights are 0 only if there is no pixel.
func (b *Bilinear[F]) atEdge(x float64, n int) pair {
	if whole := int32(x); float64(whole) == x && x >= 0 && x < float64(n) {
		return pair{whole, whole, 0.5, 0.5}
	}
	t := &b.taps
	Sampler{Edge: b.Edge}.At(t, x, n)
	switch len(t.Index) {
	case 0:
		return pair{}
	case 1:
		return pair{t.Index[0], t.Index[0], t.Weights[0] / 2, t.Weights[0] / 2}
	}
	return pair{t.Index[0], t.Index[1], t.Weights[0], t.Weights[1]}
}

// Locate takes the x and y of each point, whose pixel along an axis is coordinate·scale + shift.
func (b *Bilinear[F]) Locate(grid []F, scale, shift [2]float64) {
	b.count, b.missed = len(grid)/2, 0
	width, right, bottom := int32(b.Width), float64(b.Width-1), float64(b.Height-1)
	// Planes are summed a block of points at a time, so each tap has a vector of them.
	perLane, perTap := corners, 1
	if b.Planar {
		perLane, perTap = 1, lanes
	}
	for i := range b.count {
		x, y := (float64(grid[2*i])+1)*scale[0]+shift[0], (float64(grid[2*i+1])+1)*scale[1]+shift[1]
		column, row := int32(x), int32(y)
		dx, dy := x-float64(column), y-float64(row)
		across, down := pair{column, column + 1, 1 - dx, dx}, pair{row, row + 1, 1 - dy, dy}
		if !(x > 0 && x < right && dx > 0 && y > 0 && y < bottom && dy > 0) {
			across, down = b.atEdge(x, b.Width), b.atEdge(y, b.Height)
			if across.near == 0 || down.near == 0 {
				b.outside[b.missed] = uint8(i)
				b.missed++
			}
		}
		const mask = corners*Batch - 1 // changes nothing, and spares the checks of bounds
		at := i&^(lanes-1)*corners + i&(lanes-1)*perLane
		upper, lower := down.first*width, down.second*width
		b.index[at&mask], b.weights[at&mask] = upper+across.first, F(down.near*across.near)
		at += perTap
		b.index[at&mask], b.weights[at&mask] = upper+across.second, F(down.near*across.far)
		at += perTap
		b.index[at&mask], b.weights[at&mask] = lower+across.first, F(down.far*across.near)
		at += perTap
		b.index[at&mask], b.weights[at&mask] = lower+across.second, F(down.far*across.far)
	}
}

// Plane samples one channel of a Planar image at the points.
func (b *Bilinear[F]) Plane(k *Kernels[F], dst, plane []F) {
	done := 0
	if k.mixFar != nil && b.count >= lanes {
		done = b.count &^ (lanes - 1)
		k.mixFar(&dst[0], &plane[0], &b.index[0], &b.weights[0], done/lanes, corners)
	}
	for ; done < b.count; done += lanes {
		k.mix(dst[done:min(done+lanes, b.count)], plane, b.index[done*corners:][:lanes*corners], b.weights[done*corners:])
	}
	for _, point := range b.outside[:b.missed] {
		dst[point] = 0
	}
}

// Pixels samples all channels of an image that is not Planar at the points.
func (b *Bilinear[F]) Pixels(team *pool.Team, k *Kernels[F], dst, image []F, channels int) {
	if channels <= spanLength/corners {
		k.blend(dst, image, b.index[:], b.weights[:], b.count, corners, channels, channels)
	} else {
		for i := range b.count {
			team.Poll()
			k.Blend(team, dst[i*channels:][:channels], image, b.index[i*corners:][:corners], b.weights[i*corners:], channels)
		}
	}
	for _, point := range b.outside[:b.missed] {
		clear(dst[int(point)*channels:][:channels])
	}
}
