// Loading, activating and storing vectors of neighbouring elements.
#pragma once

#include "common.cuh"

// Vec keeps elements as they were loaded. Taking float16 apart any sooner would wait for each load in turn.
template <class T, int N> struct Vec {
  Pack<uint32_t, (sizeof(T) * N + 3) / 4> words;

  DEVICE float operator[](int i) const {
    return sizeof(T) == 4 ? __uint_as_float(words.at[i * sizeof(T) / 4]) : half_bits_to_float(words.at[i / 2] >> i % 2 * 16);
  }
};

template <int N, class T> DEVICE Vec<T, N> load_vec(const T* from) {
  if constexpr (sizeof(T) * N == 2) {
    return {{{from->bits}}};
  } else {
    return {load_pack<sizeof(T) * N / 4>(reinterpret_cast<const uint32_t*>(from))};
  }
}

// Unrolled code would be many times as long with every function at every element.
template <class Float> __device__ __attribute__((noinline)) Float activate_by_call(ActivationKind kind, Float alpha, Float beta, Float x) {
  return activate(Activation{kind, alpha, beta}, x);
}

template <int N> DEVICE void activate_vec(const Activation& a, float (&x)[N]) {
  if (a.Kind == ClipActivation) {
#pragma unroll
    for (int i = 0; i < N; i++) x[i] = clamp_above(clamp_below(x[i], a.Alpha), a.Beta);
  } else if (a.Kind != NoActivation) {
#pragma unroll
    for (int i = 0; i < N; i++) x[i] = activate_by_call(a.Kind, a.Alpha, a.Beta, x[i]);
  }
}

template <class T, int N> DEVICE void add_vec(float (&sums)[N], const Vec<T, N>& addend) {
#pragma unroll
  for (int i = 0; i < N; i++) sums[i] += addend[i];
}

template <class T, int N> DEVICE void store_vec(T* to, const float (&x)[N]) {
  Pack<T, N> pack;
#pragma unroll
  for (int i = 0; i < N; i++) pack.at[i] = from_float<T>(x[i]);
  store_pack(to, pack);
}

// The compiler splits some of those stores into four, but leaves the intrinsic whole.
#ifdef __CUDACC__
DEVICE void store_vec(float* to, const float (&x)[4]) { __stwb(reinterpret_cast<float4*>(to), float4{x[0], x[1], x[2], x[3]}); }

DEVICE void store_vec(Half* to, const float (&x)[4]) {
  auto pair = [](float low, float high) { return float_to_half_bits(low) | uint32_t(float_to_half_bits(high)) << 16; };
  __stwb(reinterpret_cast<uint2*>(to), uint2{pair(x[0], x[1]), pair(x[2], x[3])});
}
#endif
