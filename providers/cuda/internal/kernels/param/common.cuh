// What most kernels use.
#pragma once

#include "params.cuh"

constexpr int warp_size = 32;
constexpr unsigned full_mask = 0xffffffffu;

struct Half {
  uint16_t bits;
};

DEVICE float to_float(float x) { return x; }
DEVICE float to_float(Half x) { return half_bits_to_float(x.bits); }

template <class T> DEVICE T from_float(float x);
template <> DEVICE float from_float<float>(float x) { return x; }
template <> DEVICE Half from_float<Half>(float x) { return Half{float_to_half_bits(x)}; }

// Pack is elements that move in one access. Its address must be a multiple of its size.
template <class T, int N> struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T at[N];
};

template <int N, class T> DEVICE Pack<T, N> load_pack(const T* from) { return *reinterpret_cast<const Pack<T, N>*>(from); }
template <int N, class T> DEVICE void store_pack(T* to, const Pack<T, N>& pack) { *reinterpret_cast<Pack<T, N>*>(to) = pack; }

DEVICE float infinity() { return __int_as_float(0x7f800000); }

// divmod returns the quotient of a number that is not negative, and leaves the remainder in it.
DEVICE int32_t divmod(int32_t& n, const FastDivmod& d) {
  uint32_t quotient = (__umulhi(uint32_t(n), d.Magic) + uint32_t(n)) >> d.Shift;
  n -= int32_t(quotient * uint32_t(d.Divisor));
  return int32_t(quotient);
}

DEVICE int64_t divmod(int64_t& n, const FastDivmod& d) {
  int64_t quotient = n / d.Divisor;
  n -= quotient * d.Divisor;
  return quotient;
}

// report_fault makes the run fail. The kernel must still keep within its buffers. Threads may race here,
// but only with values that are all bad.
DEVICE void report_fault(const Fault& fault, int64_t value) {
  volatile FaultRecord* record = static_cast<FaultRecord*>(fault.Record);
  if (record->Site == 0) {
    record->Value = value;
    record->Site = fault.Site;
  }
}

// The smaller and the larger of two numbers, or NaN if the first is.
DEVICE float clamp_above(float x, float high) { return x > high ? high : x; }
DEVICE float clamp_below(float x, float low) { return x < low ? low : x; }

DEVICE float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

DEVICE float softplus(float x) { return clamp_below(x, 0.0f) + log1pf(expf(-fabsf(x))); }

DEVICE float activate(const Activation& a, float x) {
  switch (a.Kind) {
  case ClipActivation: return clamp_above(clamp_below(x, a.Alpha), a.Beta);
  case LeakyReluActivation: return x < 0 ? a.Alpha * x : x;
  case SigmoidActivation: return sigmoid(x);
  case TanhActivation: return tanhf(x);
  case GeluActivation: return 0.5f * x * (1.0f + erff(0.70710678f * x));
  case GeluTanhActivation: return x * sigmoid(1.59576912f * (x + 0.044715f * x * x * x));
  case SwishActivation: return x * sigmoid(a.Alpha * x);
  case HardSigmoidActivation: return clamp_above(clamp_below(a.Alpha * x + a.Beta, 0.0f), 1.0f);
  case HardSwishActivation: return x * clamp_above(clamp_below(a.Alpha * x + a.Beta, 0.0f), 1.0f);
  case EluActivation: return x < 0 ? a.Alpha * expm1f(x) : x;
  case SoftplusActivation: return softplus(x);
  case MishActivation: return x * tanhf(softplus(x));
  default: return x;
  }
}
