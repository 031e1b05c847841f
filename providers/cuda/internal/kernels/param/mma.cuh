// Tensor cores and asynchronous copies, which need compute capability 8.0. Whole warps call all but the copies.
//
// With g = lane / 4 and t = lane % 4, a lane holds these (row, column) of a product's 16 x 8 sums:
//   c[0] (g, 2t)   c[1] (g, 2t+1)   c[2] (g+8, 2t)   c[3] (g+8, 2t+1)
// The operands are 32 bytes deep, for both types. Counting depth in 32-bit words, it holds these (row, word):
//   a[0] (g, t)    a[1] (g+8, t)    a[2] (g, t+4)    a[3] (g+8, t+4)
// and these (column, word):
//   b0 (g, t)      b1 (g, t+4)
// A word is one TF32 number, or two float16 with the first in its low half.
#pragma once

#include "common.cuh"

#if __CUDA_ARCH__ >= 800
#ifndef __CUDACC__
#include "../../testing/standin/mma.h"
#else

// mma_half adds a 16 x 16 by 16 x 8 product of float16 to c.
DEVICE void mma_half(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// mma_tf32 adds a 16 x 8 by 8 x 8 product to c. It ignores the low 13 bits of each operand.
DEVICE void mma_tf32(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// to_tf32 rounds to the nearest, so that errors do not all shrink a sum.
DEVICE uint32_t to_tf32(float x) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}

DEVICE uint32_t pack_halves(float low, float high) {
  uint32_t bits;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));
  return bits;
}

DEVICE uint32_t shared_address(const void* p) { return uint32_t(__cvta_generic_to_shared(p)); }

// load_matrices reads four matrices of 8 rows of 16 aligned bytes from shared memory. Lane 8i+r points
// to row r of matrix i, and m[i] becomes word t of row g of matrix i.
DEVICE void load_matrices(uint32_t (&m)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(shared_address(row))
               : "memory");
}

// load_matrices_transposed makes m[i] the 16-bit element g of rows 2t and 2t+1 instead.
DEVICE void load_matrices_transposed(uint32_t (&m)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
               : "r"(shared_address(row))
               : "memory");
}

// copy_async starts to copy 16 aligned bytes from global to shared memory. If they are not present, it
// reads nothing and writes zeros.
DEVICE void copy_async(void* to, const void* from, bool present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :
               : "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "r"(present ? 16 : 0)
               : "memory");
}

// commit_copies makes a group, perhaps empty, of the copies that the thread has started since the last.
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// wait_copies waits for all but the thread's latest groups. Other threads see the data after a barrier.
// A thread must wait for all its copies before it ends.
template <int Pending> DEVICE void wait_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory"); }

#endif
#endif
