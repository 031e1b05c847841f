// What mma_int8.cuh defines for the GPU. The layouts are the PTX ISA's formulas for mma.m16n8k32.
#pragma once

#include "host.h"

namespace standin {

struct ByteFragments {
  uint32_t* c;
  const uint32_t* a;
  uint32_t b[2];
};

__attribute__((no_sanitize("alignment", "bounds"))) inline void multiply_bytes(void** lanes) {
  uint8_t a[16][32];
  int8_t b[8][32];
  for (int id = 0; id < 32; id++) {
    const ByteFragments& f = *static_cast<ByteFragments*>(lanes[id]);
    int group = id >> 2, in_group = id % 4;
    for (int i = 0; i < 16; i++) {
      a[i < 4 || (8 <= i && i < 12) ? group : group + 8][in_group * 4 + (i & 3) + (i < 8 ? 0 : 16)] = f.a[i / 4] >> i % 4 * 8;
    }
    for (int i = 0; i < 8; i++) b[group][in_group * 4 + (i & 3) + (i < 4 ? 0 : 16)] = f.b[i / 4] >> i % 4 * 8;
  }
  for (int id = 0; id < 32; id++) {
    for (int i = 0; i < 4; i++) {
      int row = (id >> 2) + (i < 2 ? 0 : 8), column = id % 4 * 2 + (i & 1), sum = 0;
      for (int k = 0; k < 32; k++) sum += a[row][k] * b[column][k];
      static_cast<ByteFragments*>(lanes[id])->c[i] += sum;
    }
  }
}

} // namespace standin

inline void mma_int8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  standin::ByteFragments mine{c, a, {b0, b1}};
  standin::collective(standin::multiply_bytes, &mine);
}
