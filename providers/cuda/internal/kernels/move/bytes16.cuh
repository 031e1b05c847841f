#pragma once

#include "../param/common.cuh"
#include "params.cuh"

// Bytes16 is an element of 16 bytes.
struct alignas(vectorBytes) Bytes16 {
  uint32_t x, y, z, w;
};
