package main

import "math"

// Every polynomial here is a minimax fit, with coefficients rounded to float32 one at a time. Its
// comment gives the range and the largest relative error of the function that it yields.

// rounder pushes the fraction out of a float32 and leaves the nearest integer in the low bits.
const rounder = 3 << 22

// splitPower writes 2^(k·x) as 2^n · 2^fraction, with the fraction in [-1/2, 1/2]. The power is n with
// the given bias in place of float32's 127: zero at n = -bias and infinite at n = 255 - bias, which are
// the limits of the range. Callers choose the bias that flushes a result before it would be denormal.
func splitPower(x *expr, k, bias float64) (fraction, power *expr) {
	offset := number(rounder + bias)
	if k == 1 {
		rounded := add(x, offset)
		return sub(x, sub(rounded, offset)), shift(opShiftLeft, rounded, 23)
	}
	rounded := mulAdd(x, number(k), offset)
	return node(opMulSub, x, number(k), sub(rounded, offset)), shift(opShiftLeft, rounded, 23)
}

// unbiased scales coefficients to make up for the bias of a power.
func unbiased(bias float64, coefficients ...float64) []float64 {
	for i := range coefficients {
		coefficients[i] = math.Ldexp(coefficients[i], 127-int(bias))
	}
	return coefficients
}

// exp2Factors returns two factors of 2^(k·x). [-1/2, 1/2]: 9e-8.
func exp2Factors(x *expr, k, bias float64) (mantissa, power *expr) {
	fraction, power := splitPower(x, k, bias)
	return polynomial(fraction, unbiased(bias, 1, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269406)...), power
}

// With flushBias, exp is zero from flushPoint down, and never denormal.
const (
	flushBias  = 126
	flushPoint = -flushBias * math.Ln2
)

// expNonPositive is exp where x is at most zero.
func expNonPositive(x *expr) *expr {
	return mul(exp2Factors(atLeast(x, number(flushPoint)), math.Log2E, flushBias))
}

// exp takes away multiples of ln 2 in two parts, to stay within an ulp for large arguments too.
func exp(x *expr) *expr {
	x = clamp(x, flushPoint, (255-flushBias)*math.Ln2)
	offset := number(rounder + flushBias)
	rounded := mulAdd(x, number(math.Log2E), offset)
	rest := reduce(x, sub(rounded, offset), math.Ln2, 2)
	// [-0.347, 0.347]: 3e-9.
	series := unbiased(flushBias, 1, 1, 0.49999994, 0.16666521, 0.04166828, 0.0083686905, 0.0013819513)
	return mul(polynomial(rest, series...), shift(opShiftLeft, rounded, 23))
}

// reduce is x - n·period, with the period held in several float32 parts.
func reduce(x, n *expr, period float64, parts int) *expr {
	for range parts {
		x = negMulAdd(n, number(period), x)
		period -= float64(float32(period))
	}
	return x
}

// expm1 is exp(k·x) - 1 where k·x is in [-80, 0].
func expm1(x *expr, k float64) *expr {
	fraction, power := splitPower(x, k*math.Log2E, 127)
	// [-1/2, 1/2]: 1e-8.
	series := polynomial(fraction, 0.6931472, 0.24022649, 0.055503674, 0.009618309, 0.0013387388, 0.0001538284)
	return mulAdd(mul(series, fraction), power, sub(power, number(1)))
}

// onePlusExp2 is 1 + 2^(k·x) for negative k. It is infinite before its reciprocal would be denormal.
func onePlusExp2(x *expr, k float64) *expr {
	const bias = 129
	mantissa, power := exp2Factors(clamp(x, (255-bias)/k, -bias/k), k, bias)
	return mulAdd(mantissa, power, number(1))
}

func sigmoid(x *expr) *expr { return div(number(1), onePlusExp2(x, -math.Log2E)) }

func swish(x, alpha *expr) *expr { return div(again(x), onePlusExp2(mul(x, alpha), -math.Log2E)) }

func tanh(x *expr) *expr {
	e := expm1(atMost(abs(x), number(10)), -2)
	return or(abs(div(e, add(e, number(2)))), sign(again(x)))
}

// gelu fits the logarithm of the normal distribution's tail, so that one formula serves all x and
// the negative side suffers no cancellation. Its absolute error is 2e-8, and its relative error
// passes 1e-3 only beyond 5.
func gelu(x *expr) *expr {
	const vanishes = 10.52 // where the fit reaches -flushBias
	distance := node(opIntMin, abs(x), number(vanishes))
	logarithm := polynomial(distance,
		-1, -1.1511066, -0.45919108, -0.052563157, 0.0071812193, -0.00024240073, -0.00013665546, 2.7854303e-05, -1.7956944e-06)
	tail := mul(exp2Factors(logarithm, 1, flushBias))
	x = again(x)
	return mul(choose(x, tail, sub(number(1), tail)), x)
}

func geluTanh(x *expr) *expr {
	cubic := mul(mulAdd(mul(x, number(0.044715)), x, number(1)), x)
	return div(again(x), onePlusExp2(cubic, -2*math.Sqrt2/math.SqrtPi*math.Log2E))
}

func erf(x *expr) *expr {
	// [0.92, 4]: 2e-9.
	logarithm := polynomial(atMost(abs(x), number(4)),
		-0.0002986603, -1.6268225, -0.91938, -0.1498333, 0.03201326, -0.0043767598, 0.00028125854)
	mantissa, power := exp2Factors(logarithm, 1, 127)
	far := or(negMulAdd(mantissa, power, number(1)), sign(again(x)))
	x = again(x)
	square := mul(x, x)
	// [0, 0.92]: 5e-8.
	near := mul(polynomial(square, 1.1283791, -0.37612233, 0.112792835, -0.026681092, 0.0048758322, -0.0005429303), x)
	return choose(less(number(0.85), square), far, near)
}

func log(x *expr) *expr {
	// A denormal's bits, read as an integer, are 2^149 times its value.
	tiny := less(x, number(0x1p-126))
	normal := choose(tiny, node(opIntToFloat, x), x)
	exponent := shift(opShiftRight, node(opIntSub, normal, number(math.Sqrt2/2)), 23)
	f := sub(node(opIntSub, normal, shift(opShiftLeft, exponent, 23)), number(1))
	// [-0.293, 0.414]: 3e-8.
	series := polynomial(f, -0.4999999, 0.33333948, -0.25001782, 0.19962135, -0.16570063, 0.14917144, -0.1431008, 0.08739753)
	y := mulAdd(sub(node(opIntToFloat, exponent), and(tiny, number(149))), number(math.Ln2), mulAdd(mul(series, f), f, f))
	x = again(x)
	y = choose(node(opEqual, x, number(0)), number(math.Inf(-1)), y)
	return or(choose(less(x, number(math.Inf(1))), y, x), less(x, number(0)))
}

// sineLimit is the magnitude above which the sine and cosine kernels return their argument.
const sineLimit = 1e5

// sine computes sin(x + quarters·π/2).
func sine(x *expr, quarters uint32) *expr {
	rounded := mulAdd(x, number(2/math.Pi), number(rounder))
	rest := reduce(x, sub(rounded, number(rounder)), math.Pi/2, 3)
	square := mul(rest, rest)
	// [-0.8, 0.8]: 4e-9 and 2e-10.
	odd := mul(polynomial(square, 1, -0.16666654, 0.008332098, -0.00019506023), rest)
	even := polynomial(square, 1, -0.5, 0.041666646, -0.0013887291, 2.4428646e-05)
	quadrant := node(opIntAdd, rounded, bits(quarters))
	y := xor(choose(shift(opShiftLeft, quadrant, 31), even, odd), sign(shift(opShiftLeft, quadrant, 30)))
	x = again(x)
	return choose(less(abs(x), number(sineLimit)), y, x)
}

// atan takes the reciprocal of a magnitude above 1, whose angle is the complement.
func atan(x *expr) *expr {
	size := abs(x)
	steep := less(number(1), size)
	t := choose(steep, div(number(1), size), size)
	// [0, 1]: 2e-8.
	angle := mul(polynomial(mul(t, t),
		1, -0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652, 0.0029203598), t)
	return or(choose(steep, sub(number(math.Pi/2), angle), angle), sign(again(x)))
}

func softplus(x *expr) *expr {
	e := expNonPositive(or(x, bits(signBit)))
	// log(1 + e)/e on [0, 1]: 3e-8.
	series := polynomial(e, 1, -0.49999648, 0.3332133, -0.24857217, 0.19153848, -0.13754188, 0.07920883, -0.0300683, 0.0053654225)
	return mulAdd(series, e, relu(again(x)))
}

// mish uses tanh(log(1 + e)) = n/(n + 2), where n is e·(e + 2).
func mish(x *expr) *expr {
	e := expNonPositive(atMost(x, number(20)))
	n := mul(e, add(e, number(2)))
	return mul(div(n, add(n, number(2))), again(x))
}

func elu(x, alpha *expr) *expr {
	negative := mul(expm1(clamp(x, -20, 0), 1), alpha)
	x = again(x)
	return choose(less(x, number(0)), negative, x)
}

func relu(x *expr) *expr { return atLeast(x, number(0)) }

func leakyRelu(x, slope *expr) *expr { return choose(less(x, number(0)), mul(x, slope), x) }

func hardSigmoid(x, alpha, beta *expr) *expr { return clamp(mulAdd(x, alpha, beta), 0, 1) }

func minimum(a, b *expr) *expr { return or(node(opMin, a, b), isNaN(a)) }
func maximum(a, b *expr) *expr { return or(node(opMax, a, b), isNaN(a)) }
