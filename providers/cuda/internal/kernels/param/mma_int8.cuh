// Products of bytes on the tensor cores. The fragments are those of mma.cuh, with four bytes in a word.
#pragma once

#include "mma.cuh"

#if __CUDA_ARCH__ >= 800
#ifndef __CUDACC__
#include "../../testing/standin/mma_int8.h"
#else

// mma_int8 adds the product of 16 x 32 unsigned bytes and 32 x 8 signed ones to c, which wraps around.
DEVICE void mma_int8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#endif
#endif
