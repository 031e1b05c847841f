// What mma.cuh defines for the GPU. The layouts are the formulas of the PTX ISA's "Matrix Fragments" sections.
#pragma once

#include "host.h"

namespace standin {

struct Fragments {
  float* c;
  const uint32_t* a;
  uint32_t b[2];
};

// Widths are the elements in a register.
template <int Width> float fragment_element(const uint32_t* registers, int i) {
  if (Width == 1) return same_bits<float>(registers[i] & ~0x1fffu);
  return half_bits_to_float(registers[i / 2] >> 16 * (i % 2));
}

template <int Width> __attribute__((no_sanitize("alignment", "bounds"))) void multiply_fragments(void** lanes) {
  typedef float Row __attribute__((vector_size(32)));
  constexpr int depth = 8 * Width;
  float a[16][depth];
  Row b[depth], c[16];
  for (int id = 0; id < 32; id++) {
    const Fragments& f = *static_cast<Fragments*>(lanes[id]);
    int group = id >> 2, in_group = id % 4;
#pragma GCC unroll 8
    for (int i = 0; i < 4 * Width; i++) {
      float x = fragment_element<Width>(f.a, i);
      if (Width == 1) a[i == 0 || i == 2 ? group : group + 8][i < 2 ? in_group : in_group + 4] = x;
      if (Width == 2) a[i < 2 || (4 <= i && i < 6) ? group : group + 8][in_group * 2 + (i & 1) + (i < 4 ? 0 : 8)] = x;
    }
#pragma GCC unroll 4
    for (int i = 0; i < 2 * Width; i++) {
      int row = Width == 1 ? in_group + 4 * i : in_group * 2 + (i & 1) + (i < 2 ? 0 : 8);
      b[row][group] = fragment_element<Width>(f.b, i);
    }
  }
  for (int row = 0; row < 16; row++) {
    Row sum = {};
#pragma GCC unroll 16
    for (int k = 0; k < depth; k++) sum += a[row][k] * b[k];
    c[row] = sum;
  }
  for (int id = 0; id < 32; id++) {
    float* sums = static_cast<Fragments*>(lanes[id])->c;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) sums[i] += c[(id >> 2) + (i < 2 ? 0 : 8)][id % 4 * 2 + (i & 1)];
  }
}

struct MatrixLoad {
  uint32_t* to;
  const uint16_t* row;
};

template <bool Transposed> __attribute__((no_sanitize("alignment", "bounds"))) void distribute_matrices(void** lanes) {
  uint16_t m[4][8][8];
  for (int id = 0; id < 32; id++) std::memcpy(m[id / 8][id % 8], static_cast<MatrixLoad*>(lanes[id])->row, 16);
  for (int id = 0; id < 32; id++) {
    uint32_t* to = static_cast<MatrixLoad*>(lanes[id])->to;
    int row = id / 4, column = id % 4 * 2;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
      to[i] = Transposed ? m[i][column][row] | uint32_t(m[i][column + 1][row]) << 16 : m[i][row][column] | uint32_t(m[i][row][column + 1]) << 16;
    }
  }
}

inline void need_aligned(const void* p) {
  if (reinterpret_cast<uintptr_t>(p) % 16) fail("an address is not a multiple of 16");
}

template <bool Transposed> void load_matrices(uint32_t* to, const void* row) {
  need_aligned(row);
  MatrixLoad mine{to, static_cast<const uint16_t*>(row)};
  collective(distribute_matrices<Transposed>, &mine);
}

// Copies are a thread's unfinished ones, in a ring.
struct Copies {
  static constexpr unsigned most = 128;
  struct {
    void* to;
    const void* from;
    unsigned group;
  } ring[most];
  unsigned started, finished, groups;
  Index block;
};

inline Copies& own_copies() {
  static Copies all[1024];
  Copies& mine = all[threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)];
  if (mine.started != mine.finished && std::memcmp(&mine.block, &blockIdx, sizeof(Index))) fail("a thread ended before its copies");
  mine.block = blockIdx;
  return mine;
}

} // namespace standin

inline void mma_half(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  standin::Fragments mine{c, a, {b0, b1}};
  standin::collective(standin::multiply_fragments<2>, &mine);
}

inline void mma_tf32(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  standin::Fragments mine{c, a, {b0, b1}};
  standin::collective(standin::multiply_fragments<1>, &mine);
}

inline uint32_t to_tf32(float x) { return std::isnan(x) ? 0x7fffe000 : (same_bits<uint32_t>(x) + 0x1000) & ~0x1fffu; }

inline uint32_t pack_halves(float low, float high) { return float_to_half_bits(low) | uint32_t(float_to_half_bits(high)) << 16; }

inline void load_matrices(uint32_t (&m)[4], const void* row) { standin::load_matrices<false>(m, row); }
inline void load_matrices_transposed(uint32_t (&m)[4], const void* row) { standin::load_matrices<true>(m, row); }

// The target is spoilt at once and written as late as may be, so that a missing barrier or wait shows.
inline void copy_async(void* to, const void* from, bool present) {
  standin::Copies& mine = standin::own_copies();
  standin::need_aligned(to);
  standin::need_aligned(from);
  if (mine.started - mine.finished == mine.most) standin::fail("too many copies are unfinished");
  std::memset(to, 0xff, 16);
  mine.ring[mine.started++ % mine.most] = {to, present ? from : nullptr, mine.groups};
}

inline void commit_copies() { standin::own_copies().groups++; }

template <int Pending> void wait_copies() {
  standin::Copies& mine = standin::own_copies();
  for (; mine.finished != mine.started; mine.finished++) {
    auto& copy = mine.ring[mine.finished % mine.most];
    if (mine.groups - copy.group <= unsigned(Pending)) break;
    copy.from ? std::memcpy(copy.to, copy.from, 16) : std::memset(copy.to, 0, 16);
  }
}
