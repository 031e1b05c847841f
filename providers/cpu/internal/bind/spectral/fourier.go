// Package spectral binds the Fourier transforms, their windows and filter banks, and the determinant.
// All compute in double precision.
package spectral

import (
	"math/cmplx"
	"unsafe"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/dims"
	"github.com/ortgo/ortgo/internal/base/fft"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/tensor"
)

func init() {
	for _, op := range []string{"DFT", "STFT"} {
		bind.Register(op, bind.HalvesAsFloat32, bind.ByType(0, map[tensor.DType]bind.Prepare{
			tensor.Float32: bind.Dense[fourier[float32]], tensor.Float64: bind.Dense[fourier[float64]],
		}))
	}
}

// side says where the lines of an input or output lie. They come in groups.
type side struct {
	parts, count         int // 1 or 2 numbers in each of count values
	group, member, value int // strides
}

type fourier[F float32 | float64] struct {
	call            *backend.Call
	window          *ir.Operand
	length          int
	groups, members int
	in, out         side
	inverse         bool

	paired      bool // two real values travel as one complex one
	complex     fft.Complex
	real        fft.Real
	room        int
	nanoseconds float64
}

func (k *fourier[F]) Plan(c *backend.Call) error {
	k.call, k.inverse = c, c.Flag("inverse")
	if c.Op == "STFT" {
		k.placeFrames(c)
	} else {
		k.placeLines(c)
	}
	const perValue = 16 * 14 // Bluestein's method keeps roots and two filters of up to four times the length
	if err := c.ReserveTables(limit.Product(k.length, perValue)); err != nil {
		return err
	}
	t := &k.complex
	k.complex.Team, k.real.Team = c.Team, c.Team
	k.paired = k.in.parts == 1 && k.length%2 == 0 && !k.inverse
	if k.paired {
		k.real.Plan(k.length)
		t = &k.real.Complex
	} else {
		t.Plan(k.length)
	}
	k.room, k.nanoseconds = t.BufferLength(), t.Nanoseconds()
	c.Team.Reserve(16 * k.room)
	return nil
}

func (k *fourier[F]) placeLines(c *backend.Call) {
	in, out := c.In[0].Dims, c.Out[0].Dims
	last := len(in) - 1
	axis := last - 1
	if c.In[2] != nil {
		axis = dims.ClampAxis(c.In[2].Int(0), len(in))
	}
	k.length = in[axis]
	if c.In[1] != nil {
		k.length = c.In[1].Int(0)
	} else if k.inverse {
		k.length = out[axis]
	}
	k.groups, k.members = dims.Count(in[:axis]), dims.Count(in[axis+1:last])
	k.in = side{in[last], min(in[axis], k.length), dims.Count(in[axis:]), in[last], dims.Count(in[axis+1:])}
	k.out = side{out[last], out[axis], dims.Count(out[axis:]), out[last], dims.Count(out[axis+1:])}
}

func (k *fourier[F]) placeFrames(c *backend.Call) {
	in, out := c.In[0].Dims, c.Out[0].Dims
	k.length, k.window = in[1], c.In[2]
	if c.In[3] != nil {
		k.length = c.In[3].Int(0)
	} else if k.window != nil {
		k.length = k.window.Count()
	}
	parts := dims.Count(in[2:])
	k.groups, k.members = out[0], out[1]
	k.in = side{parts, k.length, in[1] * parts, min(c.In[1].Int(0), in[1]) * parts, parts}
	k.out = side{2, out[2], dims.Count(out[1:]), 2 * out[2], 2}
}

func (k *fourier[F]) Run(c *backend.Call) error {
	lines := k.groups * k.members
	c.Team.Split(k, lines, float64(lines)*k.nanoseconds)
	return nil
}

func (k *fourier[F]) DoRange(first, end, thread int) {
	x, y, window := ir.Data[F](k.call.In[0]), ir.Data[F](k.call.Out[0]), ir.Data[F](k.window)
	buffer := unsafe.Slice((*complex128)(k.call.Team.Local(thread)), k.room)
	for line := first; line < end; line++ {
		group, member := line/k.members, line%k.members
		var signal []F
		if k.in.count > 0 {
			signal = x[group*k.in.group+member*k.in.member:]
		}
		var spectrum []complex128
		if k.paired {
			k.loadReal(unsafe.Slice((*float64)(unsafe.Pointer(&buffer[0])), k.length), signal, window)
			spectrum = k.real.Run(buffer)
		} else {
			k.load(buffer[:k.length], signal, window)
			spectrum = k.complex.Run(buffer)
		}
		k.store(y[group*k.out.group+member*k.out.member:], spectrum)
	}
}

func (k *fourier[F]) loadReal(dst []float64, signal, window []F) {
	if window != nil {
		for i, w := range window {
			dst[i] = float64(signal[i]) * float64(w)
		}
		return
	}
	for i := range k.in.count {
		k.call.Team.PollAt(i)
		dst[i] = float64(signal[i*k.in.value])
	}
	clear(dst[k.in.count:])
}

// load and store conjugate for an inverse, which makes it a forward transform.
func (k *fourier[F]) load(dst []complex128, signal, window []F) {
	for i := range k.in.count {
		k.call.Team.PollAt(i)
		re, im := float64(signal[i*k.in.value]), 0.0
		if k.in.parts == 2 {
			im = float64(signal[i*k.in.value+1])
		}
		if window != nil {
			re, im = re*float64(window[i]), im*float64(window[i])
		}
		if k.inverse {
			im = -im
		}
		dst[i] = complex(re, im)
	}
	clear(dst[k.in.count:])
	for i := 1; k.out.parts == 1 && 2*i < len(dst); i++ {
		dst[len(dst)-i] = cmplx.Conj(dst[i])
	}
}

func (k *fourier[F]) store(dst []F, spectrum []complex128) {
	re, im, step := 1.0, 1.0, k.out.value
	if k.inverse {
		re, im = 1/float64(k.length), -1/float64(k.length)
	}
	if k.out.parts == 1 {
		for i, z := range spectrum {
			k.call.Team.PollAt(i)
			dst[i*step] = F(real(z) * re)
		}
		return
	}
	for i, z := range spectrum[:min(len(spectrum), k.out.count)] {
		k.call.Team.PollAt(i)
		dst[i*step], dst[i*step+1] = F(real(z)*re), F(imag(z)*im)
	}
	for i := len(spectrum); i < k.out.count; i++ {
		k.call.Team.PollAt(i)
		z := spectrum[k.length-i]
		dst[i*step], dst[i*step+1] = F(real(z)), F(-imag(z))
	}
}
