// GEMV: products of a few rows, whose time goes into reading B, and the reduction of split-K.
#include "tile.cuh"

// A warp reads one row of B, with Ahead loads in flight for each lane.
template <class T, int Rows, int Ahead> DEVICE void gemv(const gemmParams& p) {
  constexpr int width = 16 / sizeof(T), stride = warp_size * width;
  Tile t = block_tile(p);
  int lane_id = threadIdx.x % warp_size, n = t.column + threadIdx.x / warp_size;
  if (n >= p.N) return;
  const T *a[Rows], *b = static_cast<const T*>(p.B) + t.at.B + n * p.Columns.B;
#pragma unroll
  for (int r = 0; r < Rows; r++) a[r] = static_cast<const T*>(p.A) + t.at.A + min(t.row + r, p.M - 1) * p.Rows.A;
  float acc[Rows] = {};
#pragma unroll 1
  for (int k = lane_id * width; k < p.K; k += Ahead * stride) {
    Vec<T, width> w[Ahead] = {}, x[Ahead][Rows] = {};
#pragma unroll
    for (int i = 0; i < Ahead; i++) {
      if (k + i * stride >= p.K) continue;
      w[i] = load_vec<width>(b + k + i * stride);
#pragma unroll
      for (int r = 0; r < Rows; r++) x[i][r] = load_vec<width>(a[r] + k + i * stride);
    }
#pragma unroll
    for (int i = 0; i < Ahead; i++) {
#pragma unroll
      for (int j = 0; j < width; j++) {
#pragma unroll
        for (int r = 0; r < Rows; r++) acc[r] += x[i][r][j] * w[i][j];
      }
    }
  }
  float own = 0;
#pragma unroll
  for (int r = 0; r < Rows; r++) {
#pragma unroll
    for (int lane_mask = warp_size / 2; lane_mask > 0; lane_mask /= 2) acc[r] += __shfl_xor_sync(full_mask, acc[r], lane_mask);
    if (lane_id == r) own = acc[r];
  }
  if (lane_id < Rows && t.row + lane_id < p.M) epilogue_element<T>(p, t, t.row + lane_id, n, own);
}

// reduce_split_k adds the parts in their order, so that every run gives the same bits.
template <class T> DEVICE void reduce_split_k(const gemmParams& p) {
  Tile t = block_tile(p);
  unsigned index = blockIdx.y * reduceThreads + threadIdx.x, size = p.TileRows * p.TileColumns;
  int m = t.row + index / p.TileColumns, n = t.column + (index & (p.TileColumns - 1));
  if (m >= p.M || n >= p.N) return;
  const float* part = static_cast<const float*>(p.Partial) + int64_t(blockIdx.x) * size + index;
  float sum = 0;
#pragma unroll 8
  for (int i = 0; i < p.Splits; i++) sum += part[int64_t(i) * gridDim.x * size];
  epilogue_element<T>(p, t, m, n, sum);
}

// Asking for only four blocks leaves the assembler the registers to keep all the loads in flight.
constexpr int gemv_threads = gemvColumns * warp_size;

KERNEL(gemv_float_1, gemmParams, gemv_threads, 4) { gemv<float, 1, 8>(p); }
KERNEL(gemv_half_1, gemmParams, gemv_threads, 4) { gemv<Half, 1, 4>(p); }
KERNEL(gemv_float_4, gemmParams, gemv_threads, 4) { gemv<float, GEMVRows, 4>(p); }
KERNEL(gemv_half_4, gemmParams, gemv_threads, 4) { gemv<Half, GEMVRows, 2>(p); }
KERNEL(reduce_split_k_float, gemmParams, reduceThreads) { reduce_split_k<float>(p); }
KERNEL(reduce_split_k_half, gemmParams, reduceThreads) { reduce_split_k<Half>(p); }
