// What kernels need from the GPU beyond plain CUDA C. The stand-in for the driver has its own version
// of everything here, so kernels use no other inline PTX, and declare no __shared__ variable.
#pragma once

#ifndef __CUDACC__
#include "../../testing/standin/host.h"
#else

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long int64_t;
typedef unsigned long uint64_t;

#define DEVICE __device__ __forceinline__

// KERNEL starts an entry point. Its one parameter is p, and the rest are its launch bounds.
#define KERNEL(name, Params, ...) extern "C" __global__ void __launch_bounds__(__VA_ARGS__) name(const Params p)

// shared returns the block's one variable of a type.
template <class T> DEVICE T& shared() {
  __shared__ __align__(16) T variable;
  return variable;
}

// dynamic_shared returns the memory that the launch asked for.
template <class T> DEVICE T* dynamic_shared() {
  extern __shared__ __align__(128) unsigned char memory[];
  return reinterpret_cast<T*>(memory);
}

DEVICE float half_bits_to_float(uint16_t bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

DEVICE uint16_t float_to_half_bits(float x) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

#endif
