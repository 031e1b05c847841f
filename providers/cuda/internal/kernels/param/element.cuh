// For kernels that give each thread one element, and learn its type as they run.
#pragma once

#include "common.cuh"

DEVICE int64_t thread_index() { return int64_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// take_axis removes the innermost axis from a row-major position, and returns the index along it.
DEVICE int64_t take_axis(int64_t& position, int64_t size) {
  int64_t along = position % size;
  position /= size;
  return along;
}

template <class T> DEVICE T& element(Pointer base, int64_t at) { return static_cast<T*>(base)[at]; }

DEVICE float load_float(Pointer from, bool half, int64_t at) { return half ? to_float(element<Half>(from, at)) : element<float>(from, at); }

DEVICE void store_float(Pointer to, bool half, int64_t at, float x) {
  if (half) element<Half>(to, at) = from_float<Half>(x);
  else element<float>(to, at) = x;
}

DEVICE int64_t load_index(Pointer from, bool int32, int64_t at) { return int32 ? element<int32_t>(from, at) : element<int64_t>(from, at); }

// with_size calls work with a zero of some type that has 1, 2, 4, 8 or 16 bytes.
template <class Work> DEVICE void with_size(int bytes, Work work) {
  switch (bytes) {
  case 1: return work(uint8_t{});
  case 2: return work(uint16_t{});
  case 4: return work(uint32_t{});
  case 8: return work(uint64_t{});
  default: return work(Pack<uint32_t, 4>{});
  }
}
