// A row of a tensor, and the group of threads that works on it.
#pragma once

#include "../param/common.cuh"
#include "params.cuh"

template <class State> DEVICE State shuffle_xor(State state, int lane_mask) {
  constexpr int count = sizeof(State) / 4;
  union {
    State state;
    uint32_t words[count];
  } both{state};
#pragma unroll
  for (int i = 0; i < count; i++) both.words[i] = __shfl_xor_sync(full_mask, both.words[i], lane_mask);
  return both.state;
}

struct Row {
  int64_t index, outer, inner;
  // A group beyond the last row has one of length 0, since it must still come to the barriers.
  int64_t length;
  int rank, size, low, high;
  bool is_leader;

  DEVICE explicit Row(const rowSet& set) {
    int thread = threadIdx.x, bits = set.High - set.Low;
    low = 1 << set.Low, high = 1 << set.High, size = 1 << bits;
    rank = (thread >> set.Low) & (size - 1);
    index = int64_t(blockIdx.x) * (blockDim.x >> bits) + (thread >> set.High << set.Low) + (thread & (low - 1));
    bool exists = index < set.Count;
    length = exists ? set.Length : 0, is_leader = exists && rank == 0, index = exists ? index : 0;
    if (set.Index64) {
      inner = index, outer = divmod(inner, set.Inner);
    } else {
      int32_t rest = int32_t(index);
      outer = divmod(rest, set.Inner), inner = rest;
    }
  }

  DEVICE int64_t start(const Operand& s) const { return outer * s.Outer + inner * s.Inner; }

  template <class T> DEVICE T* first(const Operand& s) const { return static_cast<T*>(s.Data) + start(s); }

  DEVICE float get(const Operand& s, int64_t at) const {
    return s.Half ? to_float(first<Half>(s)[at * s.Along]) : first<float>(s)[at * s.Along];
  }

  DEVICE void put(const Operand& s, int64_t at, float x) const {
    if (s.Half) first<Half>(s)[at * s.Along] = from_float<Half>(x);
    else first<float>(s)[at * s.Along] = x;
  }

  // all_reduce merges the states of the group's threads, in a fixed order. The whole block calls it.
  template <class State> DEVICE State all_reduce(State state) const {
#pragma unroll 1
    for (int lane_mask = low; lane_mask < min(high, warp_size); lane_mask *= 2) state.merge(shuffle_xor(state, lane_mask));
    int step = max(low, warp_size);
    if (high <= step) return state;
    State* states = shared<Pack<State, maxThreads>>().at;
    states[threadIdx.x] = state;
    __syncthreads();
    states += threadIdx.x & ~(high - step);
    state = states[0];
#pragma unroll 1
    for (int i = step; i < high; i += step) state.merge(states[i]);
    __syncthreads();
    return state;
  }

  // each visits the thread's share of a stretch of the row, with several loads in flight.
  template <class T, class Visit> DEVICE void each(const Operand& s, int64_t from, int64_t to, Visit visit) const {
    constexpr int unroll = 4;
    const T* x = first<T>(s) + (from + rank) * s.Along;
    int64_t step = size * s.Along;
#pragma unroll 1
    for (int64_t at = from + rank; at < to; at += unroll * size, x += unroll * step) {
      T loaded[unroll] = {};
#pragma unroll
      for (int i = 0; i < unroll; i++)
        if (at + i * size < to) loaded[i] = x[i * step];
#pragma unroll
      for (int i = 0; i < unroll; i++)
        if (at + i * size < to) visit(to_float(loaded[i]), at + i * size);
    }
  }
};

struct Sum {
  float value;
  DEVICE void merge(Sum other) { value += other.value; }
};

// Max keeps a NaN.
struct Max {
  float value;
  DEVICE void merge(Max other) { value = other.value > value || other.value != other.value ? other.value : value; }
};

// A thread's share of a dense and aligned row is every so many packs.
DEVICE int pack_offset(const Row& row, int pack) { return (row.rank + pack * row.size) * packLength; }
DEVICE bool has_pack(const Row& row, int pack) { return pack_offset(row, pack) < int(row.length); }

// RawRow is such a share as it lies in memory. Nothing waits for its loads until it becomes a CachedRow.
struct RawRow {
  Pack<uint32_t, packLength> packs[cachedPacks];
  bool half;

  // What is omitted, or beyond the end of the row, reads as the filler.
  DEVICE RawRow(const Row& row, const Operand& s, float filler) : half(s.Half) {
    uint32_t word = half ? float_to_half_bits(filler) * 0x10001u : __float_as_uint(filler);
#pragma unroll
    for (int i = 0; i < cachedPacks * packLength; i++) packs[i / packLength].at[i % packLength] = word;
    if (s.Data) half ? load(row, row.first<Half>(s)) : load(row, row.first<float>(s));
  }

private:
  template <class T> DEVICE void load(const Row& row, const T* from) {
    constexpr int words = packLength * sizeof(T) / 4;
#pragma unroll
    for (int i = 0; i < cachedPacks; i++) {
      if (!has_pack(row, i)) continue;
      Pack<uint32_t, words> pack = load_pack<words>(reinterpret_cast<const uint32_t*>(from + pack_offset(row, i)));
#pragma unroll
      for (int j = 0; j < words; j++) packs[i].at[j] = pack.at[j];
    }
  }
};

// CachedRow is a thread's share of a row, in registers.
struct CachedRow {
  static constexpr int count = cachedPacks * packLength;
  float at[count];

  DEVICE explicit CachedRow(const RawRow& f) {
#pragma unroll
    for (int i = 0; i < count; i++) {
      const uint32_t* words = f.packs[i / packLength].at;
      at[i] = f.half ? half_bits_to_float(uint16_t(words[i % packLength / 2] >> i % 2 * 16)) : __uint_as_float(words[i % packLength]);
    }
  }

  DEVICE void add(const CachedRow& other) {
#pragma unroll
    for (int i = 0; i < count; i++) at[i] += other.at[i];
  }

  DEVICE void store(const Row& row, const Operand& s) const {
    s.Half ? store(row, row.first<Half>(s)) : store(row, row.first<float>(s));
  }

private:
  template <class T> DEVICE void store(const Row& row, T* to) const {
#pragma unroll
    for (int i = 0; i < cachedPacks; i++) {
      Pack<T, packLength> pack;
#pragma unroll
      for (int j = 0; j < packLength; j++) pack.at[j] = from_float<T>(at[i * packLength + j]);
      if (has_pack(row, i)) store_pack(to + pack_offset(row, i), pack);
    }
  }
};
