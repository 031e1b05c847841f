package fft

import (
	"github.com/ortgo/ortgo/internal/base/pool"
)

// stockham is Stockham's transform, which goes back and forth between two buffers and needs no reordering.
// A pass of radix r takes s interleaved transforms of length r·m to r·s of length m.
type stockham struct {
	watcher *pool.Team
	n       int
	radices []int
	roots   []complex128 // of unity, all n
}

// plan reports whether the length has only small factors.
func (p *stockham) plan(n int) bool {
	p.n, p.radices = n, p.radices[:0]
	rest := n
	for ; rest%4 == 0; rest /= 4 {
		p.radices = append(p.radices, 4)
	}
	for radix := 2; radix <= largestRadix; radix++ {
		for ; rest%radix == 0; rest /= radix {
			p.radices = append(p.radices, radix)
		}
	}
	if rest > 1 {
		return false
	}
	p.roots = sized(p.roots, n)
	for k := range p.roots {
		p.watcher.PollAt(k)
		p.roots[k] = twiddle(int64(k), int64(n))
	}
	return true
}

// run overwrites both buffers, and returns the one with the result.
func (p *stockham) run(x, y []complex128) []complex128 {
	s := 1
	for _, radix := range p.radices {
		switch radix {
		case 2:
			radix2(p.watcher, y, x, p.roots, s)
		case 3:
			radix3(p.watcher, y, x, p.roots, s)
		case 4:
			radix4(p.watcher, y, x, p.roots, s)
		case 5:
			radix5(p.watcher, y, x, p.roots, s)
		default:
			anyRadix(p.watcher, y, x, p.roots, s, radix)
		}
		x, y, s = y, x, s*radix
	}
	return x
}

func scaled(z complex128, by float64) complex128 { return complex(real(z)*by, imag(z)*by) }

// timesMinusI multiplies by -i.
func timesMinusI(z complex128) complex128 { return complex(imag(z), -real(z)) }

func radix2(watcher *pool.Team, y, x, roots []complex128, s int) {
	part := len(x) / 2
	for at := 0; at < part; at += s {
		for q := at; q < at+s; q++ {
			watcher.PollAt(q)
			a, b := x[q], x[q+part]
			y[at+q], y[at+q+s] = a+b, (a-b)*roots[at]
		}
	}
}

func radix3(watcher *pool.Team, y, x, roots []complex128, s int) {
	part := len(x) / 3
	sin := -imag(roots[part])
	for at := 0; at < part; at += s {
		w1, w2 := roots[at], roots[2*at]
		for q := at; q < at+s; q++ {
			watcher.PollAt(q)
			a, b, c, o := x[q], x[q+part], x[q+2*part], 2*at+q
			even, odd := a-scaled(b+c, 0.5), timesMinusI(scaled(b-c, sin))
			y[o], y[o+s], y[o+2*s] = a+(b+c), (even+odd)*w1, (even-odd)*w2
		}
	}
}

func radix4(watcher *pool.Team, y, x, roots []complex128, s int) {
	part := len(x) / 4
	x0, x1, x2, x3 := x[:part], x[part:][:part], x[2*part:][:part], x[3*part:][:part]
	for q, at := 0, 0; q < part; q++ {
		watcher.PollAt(q)
		if q == at+s {
			at = q
		}
		sumAC, lessAC, sumBD, lessBD := x0[q]+x2[q], x0[q]-x2[q], x1[q]+x3[q], timesMinusI(x1[q]-x3[q])
		o := 3*at + q
		y[o] = sumAC + sumBD
		y[o+s] = (lessAC + lessBD) * roots[at]
		y[o+2*s] = (sumAC - sumBD) * roots[2*at]
		y[o+3*s] = (lessAC - lessBD) * roots[3*at]
	}
}

func radix5(watcher *pool.Team, y, x, roots []complex128, s int) {
	part := len(x) / 5
	cos1, sin1, cos2, sin2 := real(roots[part]), -imag(roots[part]), real(roots[2*part]), -imag(roots[2*part])
	for at := 0; at < part; at += s {
		for q := at; q < at+s; q++ {
			watcher.PollAt(q)
			a, b, c, d, e, o := x[q], x[q+part], x[q+2*part], x[q+3*part], x[q+4*part], 4*at+q
			sumBE, lessBE, sumCD, lessCD := b+e, timesMinusI(b-e), c+d, timesMinusI(c-d)
			y[o] = a + sumBE + sumCD
			even, odd := a+scaled(sumBE, cos1)+scaled(sumCD, cos2), scaled(lessBE, sin1)+scaled(lessCD, sin2)
			y[o+s], y[o+4*s] = (even+odd)*roots[at], (even-odd)*roots[4*at]
			even, odd = a+scaled(sumBE, cos2)+scaled(sumCD, cos1), scaled(lessBE, sin2)-scaled(lessCD, sin1)
			y[o+2*s], y[o+3*s] = (even+odd)*roots[2*at], (even-odd)*roots[3*at]
		}
	}
}

func anyRadix(watcher *pool.Team, y, x, roots []complex128, s, radix int) {
	part := len(x) / radix
	for at := 0; at < part; at += s {
		for q := at; q < at+s; q++ {
			watcher.PollAt(q)
			for k := range radix {
				sum, turn := x[q], 0
				for j := 1; j < radix; j++ {
					turn += k * part
					if turn >= len(x) {
						turn -= len(x)
					}
					sum += x[q+j*part] * roots[turn]
				}
				y[(radix-1)*at+q+k*s] = sum * roots[k*at]
			}
		}
	}
}
