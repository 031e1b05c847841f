// The operations on a thread's elements. A word holds the bits of a float or a double, or an integer
// extended to the word's width. float16 and bfloat16 are held as the floats that they equal.
#pragma once

#include "../param/common.cuh"
#include "params.cuh"

template <class Word> constexpr bool is_wide = sizeof(Word) == 8;

DEVICE uint32_t bits_of(float x) { return __float_as_uint(x); }
DEVICE uint64_t bits_of(double x) { return __double_as_longlong(x); }
DEVICE uint32_t bits_of(bool x) { return x; }
DEVICE uint32_t bits_of(uint32_t x) { return x; }
DEVICE uint64_t bits_of(uint64_t x) { return x; }

template <class T> DEVICE T value_of(uint64_t bits) { return T(bits); }
template <> DEVICE float value_of<float>(uint64_t bits) { return __uint_as_float(uint32_t(bits)); }
template <> DEVICE double value_of<double>(uint64_t bits) { return __longlong_as_double(bits); }

DEVICE int32_t as_signed(uint32_t x) { return x; }
DEVICE int64_t as_signed(uint64_t x) { return x; }

DEVICE bool is_signed(Type type) { return type == Int8 || type == Int16 || type == Int32 || type == Int64; }

DEVICE int size_of(Type type) {
  constexpr unsigned ones = 1 << Uint8 | 1 << Int8 | 1 << Bool, twos = 1 << Uint16 | 1 << Int16 | 1 << Float16 | 1 << BFloat16,
                     fours = 1 << Uint32 | 1 << Int32 | 1 << Float32;
  return fours >> type & 1 ? 4 : twos >> type & 1 ? 2 : ones >> type & 1 ? 1 : 8;
}

DEVICE uint32_t round_to_bfloat16(float x) {
  uint32_t bits = bits_of(x);
  return (x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000;
}

// round_to_odd keeps in the last bit whether anything was lost, so that rounding again does no harm.
DEVICE uint32_t round_to_odd(double x) {
  float nearest = float(x);
  if (nearest == x || x != x) return bits_of(nearest);
  return (bits_of(nearest) - (fabs(double(nearest)) > fabs(x))) | 1;
}

// each sets x to f(x, y). It has the code for only Batch elements, and rotates the others past it,
// since an array that is indexed at run time cannot stay in registers.
template <class T, int Batch, class Word, int N, class F> DEVICE void each(Word (&x)[N], Word (&y)[N], F f) {
#pragma unroll 1
  for (int done = 0; done < N; done += Batch) {
    Word results[Batch];
#pragma unroll
    for (int i = 0; i < Batch; i++) results[i] = Word(bits_of(f(value_of<T>(x[i]), value_of<T>(y[i]))));
#pragma unroll
    for (int i = Batch; i < N; i++) x[i - Batch] = x[i], y[i - Batch] = y[i];
#pragma unroll
    for (int i = 0; i < Batch; i++) x[N - Batch + i] = results[i];
  }
}

template <class Word, int N> DEVICE void assign(Word (&x)[N], const Word (&y)[N]) {
#pragma unroll
  for (int i = 0; i < N; i++) x[i] = y[i];
}

// map sets both x and y to f(y).
template <class T, int Batch, class Word, int N, class F> DEVICE void map(Word (&x)[N], Word (&y)[N], F f) {
  each<T, Batch>(y, y, [=](T a, T) { return f(a); });
  assign(x, y);
}

// wrap cuts words to an integer type, and extends them again.
template <class Word, int N> DEVICE void wrap(Type type, Word (&x)[N]) {
  int bits = 8 * size_of(type);
  if (bits >= 8 * int(sizeof(Word))) return;
  Word mask = (Word(1) << bits) - 1, sign = Word(is_signed(type)) << (bits - 1);
#pragma unroll
  for (int i = 0; i < N; i++) x[i] = ((x[i] & mask) ^ sign) - sign;
}

#define BINARY(op, batch, result) \
  case op: each<T, batch>(x, y, [=](T a, T b) { return result; }); break
#define UNARY(op, batch, result) \
  case op: map<T, batch>(x, y, [=](T a) { return result; }); break

template <class T> DEVICE T quotient(T a, T b, bool signs) {
  bool minus_a = signs && as_signed(a) < 0, minus_b = signs && as_signed(b) < 0;
  T magnitude = b == 0 ? 0 : (minus_a ? 0 - a : a) / (minus_b ? 0 - b : b);
  return minus_a != minus_b ? 0 - magnitude : magnitude;
}

// integer_power wraps around like multiplication, and truncates a negative power like division.
template <class T> DEVICE T integer_power(T base, T exponent, bool signs) {
  if (signs && as_signed(exponent) < 0) {
    if (base + 1 > 2) return 0;
    exponent &= 1;
  }
  T result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}

template <class T, int N> DEVICE void integer_operation(opcode op, Type type, T (&x)[N], T (&y)[N]) {
  constexpr T last_bit = 8 * sizeof(T) - 1;
  bool signs = is_signed(type);
  T bias = T(signs) << last_bit; // which puts signed numbers in unsigned order
  if (op == opToFloat32 && signs) return map<T, N>(x, y, [](T a) { return float(as_signed(a)); });
  if (op == opToFloat32) return map<T, N>(x, y, [](T a) { return float(a); });
  if constexpr (is_wide<T>) {
    if (op == opToFloat64) return map<T, 1>(x, y, [=](T a) { return signs ? double(as_signed(a)) : double(a); });
  }
  switch (op) {
    BINARY(opAdd, N, a + b);
    BINARY(opSub, N, a - b);
    BINARY(opMul, N, a * b);
    BINARY(opMin, N, (a ^ bias) < (b ^ bias) ? a : b);
    BINARY(opMax, N, (a ^ bias) > (b ^ bias) ? a : b);
    BINARY(opEqual, N, a == b);
    BINARY(opLess, N, (a ^ bias) < (b ^ bias));
    BINARY(opLessOrEqual, N, (a ^ bias) <= (b ^ bias));
    BINARY(opAnd, N, a & b);
    BINARY(opOr, N, a | b);
    BINARY(opXor, N, a ^ b);
    BINARY(opShiftLeft, vectorLength, b > last_bit ? 0 : a << b);
    BINARY(opShiftRight, vectorLength, signs ? T(as_signed(a) >> (b > last_bit ? last_bit : b)) : b > last_bit ? 0 : a >> b);
    BINARY(opDiv, 1, quotient(a, b, signs));
    BINARY(opPow, 1, integer_power(a, b, signs));
  }
  wrap(type, x);
}

// CUDA's pow can miss a whole result by a bit, so that 3 to the power 1 would be cut to the integer 2.
template <class T> DEVICE T power(T base, T exponent) {
  constexpr T overflowing = 1024; // for any whole base beyond 1
  if (exponent == T(0.5) && base > 0) return sqrt(base);
  if (base != rint(base) || exponent != rint(exponent) || exponent < 0 || exponent > overflowing) return pow(base, exponent);
  T result = 1;
#pragma unroll 1
  for (int rest = int(exponent); rest != 0; rest >>= 1, base *= base) result *= rest & 1 ? base : 1;
  return result;
}

template <class T> DEVICE T logistic(T x) { return 1 / (1 + T(exp(-x))); }

// What is out of range, or NaN, becomes the least integer, as on the CPU.
template <class Int, class T> DEVICE uint64_t truncated(T x) {
  constexpr uint64_t least = ~uint64_t(0) << (8 * sizeof(Int) - 1);
  return fabs(x) < T(0 - least) ? uint64_t(Int(x)) : least;
}

template <class T, class Word, int N> DEVICE void rare_operation(opcode op, Word (&x)[N], Word (&y)[N]) {
  switch (op) {
    UNARY(opToFloat64, N, double(a));
    UNARY(opToOddFloat32, 1, round_to_odd(a));
    UNARY(opToInt64, 1, truncated<int64_t>(a));
    UNARY(opToUint64, 1, a >= 0 && a < T(0x1p64) ? uint64_t(a) : truncated<int64_t>(a));
    BINARY(opRem, 1, T(fmod(a, b)));
    UNARY(opSin, 1, T(sin(a)));
    UNARY(opCos, 1, T(cos(a)));
    UNARY(opTan, 1, T(tan(a)));
    UNARY(opAsin, 1, T(asin(a)));
    UNARY(opAcos, 1, T(acos(a)));
    UNARY(opAtan, 1, T(atan(a)));
    UNARY(opSinh, 1, T(sinh(a)));
    UNARY(opCosh, 1, T(cosh(a)));
    UNARY(opAsinh, 1, T(asinh(a)));
    UNARY(opAcosh, 1, T(acosh(a)));
    UNARY(opAtanh, 1, T(atanh(a)));
  }
}

template <class T, class Word, int N> DEVICE void float_operation(opcode op, Word (&x)[N], Word (&y)[N]) {
  constexpr int few = is_wide<Word> ? 1 : vectorLength;
  switch (op) {
    BINARY(opAdd, N, a + b);
    BINARY(opSub, N, a - b);
    BINARY(opMul, N, a * b);
    BINARY(opMin, N, a < b || a != a ? a : b);
    BINARY(opMax, N, a > b || a != a ? a : b);
    BINARY(opEqual, N, a == b);
    BINARY(opLess, N, a < b);
    BINARY(opLessOrEqual, N, a <= b);
    BINARY(opPRelu, N, a < 0 ? a * b : a);
    UNARY(opFloor, N, T(floor(a)));
    UNARY(opCeil, N, T(ceil(a)));
    UNARY(opRound, N, T(rint(a)));
    BINARY(opDiv, few, a / b);
    UNARY(opSqrt, few, T(sqrt(a)));
    UNARY(opExp, few, T(exp(a)));
    UNARY(opExpm1, few, T(expm1(a)));
    UNARY(opLog, few, T(log(a)));
    UNARY(opErf, few, T(erf(a)));
    UNARY(opTanh, few, T(tanh(a)));
    UNARY(opSigmoid, few, logistic(a));
    BINARY(opSwish, few, a * logistic(a * b));
    UNARY(opGelu, few, T(0.5) * a * (1 + T(erf(T(0.7071067811865476) * a))));
    UNARY(opGeluTanh, few, a * logistic(T(1.5957691216057308) * (a + T(0.044715) * a * a * a)));
    UNARY(opSoftplus, few, (a < 0 ? 0 : a) + T(log1p(exp(-fabs(a)))));
    BINARY(opPow, 1, power(a, b));
    UNARY(opToFloat32, N, float(a));
    UNARY(opToInt32, few, truncated<int32_t>(a));
    UNARY(opRoundToFloat16, few, to_float(from_float<Half>(float(a))));
    UNARY(opRoundToBFloat16, few, round_to_bfloat16(float(a)));
  default:
    if constexpr (is_wide<Word>) rare_operation<T>(op, x, y);
  }
}
