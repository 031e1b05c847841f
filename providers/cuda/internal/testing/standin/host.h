// CUDA C for the host's compiler: the built-in names, and what hardware.cuh defines for the GPU.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "block.h"

#define DEVICE inline
#define __device__

#define KERNEL(name, Params, ...)                                               \
  static void name##_body(const Params& p);                                     \
  extern "C" __attribute__((visibility("default"))) void name(const void* p) {  \
    name##_body(*static_cast<const Params*>(p));                                \
  }                                                                             \
  static void name##_body(const Params& p)

using standin::blockDim;
using standin::blockIdx;
using standin::gridDim;
using standin::threadIdx;

template <class T> T& shared() {
  static char key;
  return *static_cast<T*>(standin::shared_variable(&key, sizeof(T)));
}

template <class T> T* dynamic_shared() { return static_cast<T*>(standin::shared_memory()); }

#define __syncthreads() standin::barrier(__LINE__)

inline void __syncwarp() {
  standin::collective([](void**) {}, nullptr);
}

template <class T> T shuffle(unsigned mask, T value, int source) {
  struct Lane {
    T value, result;
    int source;
  } mine{value, value, source};
  if (mask != 0xffffffffu) standin::fail("only whole warps may shuffle");
  standin::collective(
      [](void** lanes) {
        for (int i = 0; i < 32; i++) {
          Lane* lane = static_cast<Lane*>(lanes[i]);
          lane->result = static_cast<Lane*>(lanes[lane->source])->value;
        }
      },
      &mine);
  return mine.result;
}

template <class T> T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return shuffle(mask, value, (standin::lane & -width) | (source & (width - 1)));
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int lane_mask) { return shuffle(mask, value, standin::lane ^ lane_mask); }

template <class To, class From> To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline float __int_as_float(int32_t bits) { return same_bits<float>(bits); }
inline float __uint_as_float(uint32_t bits) { return same_bits<float>(bits); }
inline int32_t __float_as_int(float x) { return same_bits<int32_t>(x); }
inline uint32_t __float_as_uint(float x) { return same_bits<uint32_t>(x); }
inline double __longlong_as_double(int64_t bits) { return same_bits<double>(bits); }
inline int64_t __double_as_longlong(double x) { return same_bits<int64_t>(x); }
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t(a) * b >> 32; }
inline float rsqrtf(float x) { return 1.0f / std::sqrt(x); }
inline float __fdividef(float a, float b) { return a / b; }
#define __expf expf

template <class T> T __ldg(const T* from) { return *from; }
template <class T> std::enable_if_t<std::is_integral_v<T>, T> min(T a, T b) { return a < b ? a : b; }
template <class T> std::enable_if_t<std::is_integral_v<T>, T> max(T a, T b) { return a > b ? a : b; }
using std::isinf;
using std::isnan;

inline float half_bits_to_float(uint16_t bits) {
  return standin::bfloat16 ? same_bits<float>(uint32_t(bits) << 16) : float(same_bits<_Float16>(bits));
}

inline uint16_t float_to_half_bits(float x) {
  if (!standin::bfloat16) return same_bits<uint16_t>(_Float16(x));
  uint32_t bits = same_bits<uint32_t>(x);
  return std::isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
