package vmath

import (
	"math"
	"unsafe"
)

var portable = kernels{
	neg:        each(func(x float32) float32 { return -x }),
	abs:        eachWide(math.Abs),
	sqrt:       eachWide(math.Sqrt),
	reciprocal: each(func(x float32) float32 { return 1 / x }),
	floor:      eachWide(math.Floor),
	ceil:       eachWide(math.Ceil),
	round:      eachWide(math.RoundToEven),
	exp:        eachWide(math.Exp),
	log:        eachWide(math.Log),
	erf:        eachWide(math.Erf),
	sin:        eachWide(math.Sin),
	cos:        eachWide(math.Cos),
	relu:       each(func(x float32) float32 { return max(x, 0) }),
	sigmoid:    eachWide(sigmoid),
	tanh:       eachWide(math.Tanh),

	add:   pairs(func(a, b float32) float32 { return a + b }),
	sub:   pairs(func(a, b float32) float32 { return a - b }),
	mul:   pairs(func(a, b float32) float32 { return a * b }),
	div:   pairs(func(a, b float32) float32 { return a / b }),
	min:   pairs(func(a, b float32) float32 { return min(a, b) }),
	max:   pairs(func(a, b float32) float32 { return max(a, b) }),
	prelu: pairs(func(x, slope float32) float32 { return float32(leakyRelu(float64(x), float64(slope), 0)) }),

	activations: portableActivations(),

	sum:        fold(0, func(total, x float64) float64 { return total + x }),
	sumSquares: fold(0, func(total, x float64) float64 { return total + x*x }),
	sumAbs:     fold(0, func(total, x float64) float64 { return total + math.Abs(x) }),
	largest:    fold(math.Inf(-1), func(total, x float64) float64 { return max(total, x) }),
	smallest:   fold(math.Inf(1), func(total, x float64) float64 { return min(total, x) }),

	dot:        dotPortable,
	deviations: deviationsPortable,
	axpy:       axpyPortable,
	mulAdd:     mulAddPortable,
	normalise:  normalisePortable,
	expRow:     expRowPortable,

	addDeviations: addDeviationsPortable,
	normaliseEach: normaliseEachPortable,
}

// formulas define the activations.
var formulas = [kinds]func(x, alpha, beta float64) float64{
	ActNone:        func(x, _, _ float64) float64 { return x },
	ActRelu:        func(x, _, _ float64) float64 { return max(x, 0) },
	ActClip:        func(x, low, high float64) float64 { return min(max(x, low), high) },
	ActLeakyRelu:   leakyRelu,
	ActSigmoid:     func(x, _, _ float64) float64 { return sigmoid(x) },
	ActTanh:        func(x, _, _ float64) float64 { return math.Tanh(x) },
	ActHardSigmoid: hardSigmoid,
	ActHardSwish:   func(x, alpha, beta float64) float64 { return x * hardSigmoid(x, alpha, beta) },
	ActSwish:       func(x, alpha, _ float64) float64 { return x * sigmoid(alpha*x) },
	ActGelu:        func(x, _, _ float64) float64 { return x * (math.Erfc(-x/math.Sqrt2) / 2) },
	ActGeluTanh: func(x, _, _ float64) float64 {
		return x * sigmoid(2*math.Sqrt2/math.SqrtPi*(x+0.044715*x*x*x))
	},
	ActElu: func(x, alpha, _ float64) float64 {
		if x < 0 {
			return alpha * math.Expm1(x)
		}
		return x
	},
	ActSoftplus: func(x, _, _ float64) float64 { return softplus(x) },
	ActMish:     func(x, _, _ float64) float64 { return x * math.Tanh(softplus(x)) },
	ActAffine:   func(x, alpha, beta float64) float64 { return alpha*x + beta },
}

// Of computes the function of one value in double precision.
func (a Activation) Of(x float64) float64 {
	return formulas[a.Kind](x, float64(a.Alpha), float64(a.Beta))
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func softplus(x float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) }

func hardSigmoid(x, alpha, beta float64) float64 { return min(max(alpha*x+beta, 0), 1) }

func leakyRelu(x, slope, _ float64) float64 {
	if x < 0 {
		return slope * x
	}
	return x
}

func each(f func(float32) float32) Unary {
	return func(dst, x *float32, n int) {
		out := unsafe.Slice(dst, n)
		for i, v := range unsafe.Slice(x, n) {
			out[i] = f(v)
		}
	}
}

func eachWide(f func(float64) float64) Unary {
	return each(func(x float32) float32 { return float32(f(float64(x))) })
}

func pairs(f func(a, b float32) float32) BinaryOp {
	return BinaryOp{
		Vectors: func(dst, a, b *float32, n int) {
			out, right := unsafe.Slice(dst, n), unsafe.Slice(b, n)
			for i, left := range unsafe.Slice(a, n) {
				out[i] = f(left, right[i])
			}
		},
		ScalarA: func(dst, a, b *float32, n int) {
			out, left := unsafe.Slice(dst, n), *a
			for i, right := range unsafe.Slice(b, n) {
				out[i] = f(left, right)
			}
		},
		ScalarB: func(dst, a, b *float32, n int) {
			out, right := unsafe.Slice(dst, n), *b
			for i, left := range unsafe.Slice(a, n) {
				out[i] = f(left, right)
			}
		},
	}
}

func portableActivations() (all [kinds]activationKernel) {
	for kind, f := range formulas {
		all[kind] = func(dst, x *float32, rows, columns, stride int, alpha, beta float32) {
			if rows == 0 || columns == 0 {
				return
			}
			span := (rows-1)*stride + columns
			out, in := unsafe.Slice(dst, span), unsafe.Slice(x, span)
			for row := range rows {
				for i := row * stride; i < row*stride+columns; i++ {
					out[i] = float32(f(float64(in[i]), float64(alpha), float64(beta)))
				}
			}
		}
	}
	return all
}

func fold(initial float64, f func(total, x float64) float64) func(*float32, int) float32 {
	return func(x *float32, n int) float32 {
		total := initial
		for _, v := range unsafe.Slice(x, n) {
			total = f(total, float64(v))
		}
		return float32(total)
	}
}

func dotPortable(a, b *float32, n int) float32 {
	total, right := 0.0, unsafe.Slice(b, n)
	for i, left := range unsafe.Slice(a, n) {
		total += float64(left) * float64(right[i])
	}
	return float32(total)
}

func deviationsPortable(x *float32, n int, centre float32) (sum, squares float32) {
	var first, second float64
	for _, v := range unsafe.Slice(x, n) {
		d := float64(v - centre)
		first, second = first+d, second+d*d
	}
	return float32(first), float32(second)
}

func axpyPortable(y, x *float32, n int, alpha float32) {
	out := unsafe.Slice(y, n)
	for i, v := range unsafe.Slice(x, n) {
		out[i] += alpha * v
	}
}

func mulAddPortable(dst, a, b, c *float32, n int) {
	out, factor, term := unsafe.Slice(dst, n), unsafe.Slice(b, n), unsafe.Slice(c, n)
	for i, v := range unsafe.Slice(a, n) {
		out[i] = v*factor[i] + term[i]
	}
}

func normalisePortable(dst, x, scale, bias *float32, n int, centre, factor float32) {
	out := unsafe.Slice(dst, n)
	for i, v := range unsafe.Slice(x, n) {
		v = (v - centre) * factor
		if scale != nil {
			v *= unsafe.Slice(scale, n)[i]
		}
		if bias != nil {
			v += unsafe.Slice(bias, n)[i]
		}
		out[i] = v
	}
}

func addDeviationsPortable(sums, squares, x, centres *float32, n int) {
	first, second, centre := unsafe.Slice(sums, n), unsafe.Slice(squares, n), unsafe.Slice(centres, n)
	for i, v := range unsafe.Slice(x, n) {
		d := v - centre[i]
		first[i] += d
		second[i] += d * d
	}
}

func normaliseEachPortable(dst, x, centres, scale, bias *float32, n int) {
	out, centre := unsafe.Slice(dst, n), unsafe.Slice(centres, n)
	factor, term := unsafe.Slice(scale, n), unsafe.Slice(bias, n)
	for i, v := range unsafe.Slice(x, n) {
		out[i] = (v-centre[i])*factor[i] + term[i]
	}
}

func expRowPortable(dst, x, mask *float32, n int, scale float32) (sum, peak float32) {
	out := unsafe.Slice(dst, n)
	peak = float32(math.Inf(-1))
	for i, v := range unsafe.Slice(x, n) {
		v *= scale
		if mask != nil {
			v += unsafe.Slice(mask, n)[i]
		}
		out[i], peak = v, max(peak, v)
	}
	total := 0.0
	for i, v := range out {
		e := math.Exp(float64(v - peak))
		out[i], total = float32(e), total+e
	}
	return float32(total), peak
}
