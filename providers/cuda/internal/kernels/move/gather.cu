#include "bytes16.cuh"

template <class T, class Index> DEVICE void gather(const GatherParams& p) {
  Index at = Index(blockIdx.x) * threads + Index(threadIdx.x);
  if (at >= p.Count) return;
  Index within = at, lookup = divmod(within, p.Inner), outer = divmod(lookup, p.Lookups);
  int64_t place = outer * p.IndexOuter + lookup * p.IndexLookup + within * p.IndexInner, item = outer;
#pragma unroll 1
  for (int a = 0; a < p.Depth; a++) {
    int64_t size = p.Sizes[a];
    int64_t index = p.Int32 ? static_cast<const int32_t*>(p.Indices)[place + a] : static_cast<const int64_t*>(p.Indices)[place + a];
    if (index < -size || index >= size) return report_fault(p.Fault, index);
    item = item * size + (index < 0 ? index + size : index);
  }
  static_cast<T*>(p.To)[at] = static_cast<const T*>(p.From)[item * p.Inner.Divisor + within];
}

#define GATHERS(size, T)                                                     \
  KERNEL(gather_##size##_32, GatherParams, threads) { gather<T, int32_t>(p); }   \
  KERNEL(gather_##size##_64, GatherParams, threads) { gather<T, int64_t>(p); }

GATHERS(1, uint8_t)
GATHERS(2, uint16_t)
GATHERS(4, uint32_t)
GATHERS(8, uint64_t)
GATHERS(16, Bytes16)

KERNEL(range, RangeParams, threads) {
  int64_t i = int64_t(blockIdx.x) * threads + threadIdx.x;
  if (i >= p.Count) return;
  int64_t whole = int64_t(uint64_t(p.Start) + uint64_t(i) * uint64_t(p.Delta));
  double real = p.FloatStart + double(i) * p.FloatDelta;
  switch (p.Type) {
  case Float32: static_cast<float*>(p.To)[i] = float(real); break;
  case Float64: static_cast<double*>(p.To)[i] = real; break;
  case Int16: static_cast<int16_t*>(p.To)[i] = int16_t(whole); break;
  case Int32: static_cast<int32_t*>(p.To)[i] = int32_t(whole); break;
  default: static_cast<int64_t*>(p.To)[i] = whole;
  }
}

template <class T> DEVICE void keep_or_clear(const TriluParams& p, int64_t i, bool keep) {
  static_cast<T*>(p.To)[i] = keep ? static_cast<const T*>(p.From)[i] : T{};
}

KERNEL(trilu, TriluParams, threads) {
  int64_t i = int64_t(blockIdx.x) * threads + threadIdx.x;
  if (i >= p.Count) return;
  int64_t col = i, row = divmod(col, p.Cols), diagonal = p.Diagonal ? *static_cast<const int64_t*>(p.Diagonal) : 0;
  divmod(row, p.Rows);
  bool keep = p.Upper ? col - row >= diagonal : col - row <= diagonal;
  switch (p.Size) {
  case 1: return keep_or_clear<uint8_t>(p, i, keep);
  case 2: return keep_or_clear<uint16_t>(p, i, keep);
  case 4: return keep_or_clear<uint32_t>(p, i, keep);
  default: return keep_or_clear<uint64_t>(p, i, keep);
  }
}
