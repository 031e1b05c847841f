#include "../param/common.cuh"
#include "params.cuh"

// Taps is the part of a window that falls on the input, along one axis.
struct Taps {
  int first, count, padded;

  static DEVICE int below(const axis& a, int distance) {
    if (distance <= 0) return 0;
    return min(a.Dilation == 1 ? distance : (distance - 1) / a.Dilation + 1, a.Kernel);
  }

  DEVICE void position(const axis& a, int out) {
    int start = out * a.Stride - a.PadBefore, skipped = below(a, -start);
    count = max(below(a, a.In - start) - skipped, 0);
    first = count > 0 ? start + skipped * a.Dilation : 0;
    padded = below(a, a.In - start + a.PadAfter);
  }
};

// locate returns the offset, in packs, of the first tap of a thread's window.
template <class Index> DEVICE int64_t locate(const poolParams& p, Index index, Taps (&taps)[MaxAxes]) {
  Index rest = divmod(index, p.Packs);
  int64_t offset = index, stride = p.Packs.Divisor;
#pragma unroll
  for (int i = MaxAxes - 1; i >= 0; i--) {
    index = rest, rest = divmod(index, p.Axes[i].Out);
    taps[i].position(p.Axes[i], int(index));
    offset += taps[i].first * stride, stride *= p.Axes[i].In;
  }
  return offset + rest * stride;
}

// Bytes are only ever compared. The maximum of nothing is the lowest.
template <> DEVICE uint8_t from_float<uint8_t>(float x) { return uint8_t(fmaxf(x, 0.0f)); }
template <> DEVICE int8_t from_float<int8_t>(float x) { return int8_t(fmaxf(x, -128.0f)); }

// A patch of taps is loaded before any is used, so that the usual window waits for memory only once.
constexpr int patch = 3;

template <class T, int N> DEVICE void pool(const poolParams& p) {
  int64_t index = int64_t(blockIdx.x) * poolThreads + threadIdx.x;
  if (index >= p.Count) return;
  Taps taps[MaxAxes];
  const Pack<T, N>* x = static_cast<const Pack<T, N>*>(p.X);
  x += p.Index64 ? locate(p, index, taps) : locate(p, int32_t(index), taps);
  int64_t pixel = p.Packs.Divisor, row = pixel * p.Axes[2].In, plane = row * p.Axes[1].In;
  pixel *= p.Axes[2].Dilation, row *= p.Axes[1].Dilation, plane *= p.Axes[0].Dilation;

  float neutral = p.Averages ? 0.0f : -infinity(), result[N];
  Pack<T, N> nothing;
#pragma unroll
  for (int i = 0; i < N; i++) result[i] = neutral, nothing.at[i] = from_float<T>(neutral);
  for (int d = 0; d < taps[0].count; d++, x += plane) {
    for (int rows = taps[1].count; rows > 0; rows -= patch) {
      const Pack<T, N>* corner = x + (taps[1].count - rows) * row;
#pragma unroll 1
      for (int columns = taps[2].count; columns > 0; columns -= patch, corner += patch * pixel) {
        Pack<T, N> loaded[patch * patch];
#pragma unroll
        for (int t = 0; t < patch * patch; t++) {
          loaded[t] = nothing;
          if (t / patch < rows && t % patch < columns) loaded[t] = corner[t / patch * row + t % patch * pixel];
        }
        if (p.Averages) {
#pragma unroll
          for (int i = 0; i < patch * patch * N; i++) result[i % N] += to_float(loaded[i / N].at[i % N]);
        } else {
#pragma unroll
          for (int i = 0; i < patch * patch * N; i++) {
            float value = to_float(loaded[i / N].at[i % N]);
            if (value > result[i % N] || value != value) result[i % N] = value;
          }
        }
      }
    }
  }
  float divisor = 1;
#pragma unroll
  for (int i = 0; i < MaxAxes; i++) divisor *= float(p.CountsPadding ? taps[i].padded : taps[i].count);
  float factor = p.Averages ? 1.0f / fmaxf(divisor, 1.0f) : 1.0f; // the mean of nothing is 0
  Pack<T, N> y;
#pragma unroll
  for (int i = 0; i < N; i++) y.at[i] = from_float<T>(result[i] * factor);
  static_cast<Pack<T, N>*>(p.Y)[index] = y;
}

KERNEL(pool_float, poolParams, poolThreads) { pool<float, 1>(p); }
KERNEL(pool_half, poolParams, poolThreads) { pool<Half, 1>(p); }
KERNEL(pool_float_packs, poolParams, poolThreads, 4) { pool<float, packBytes / 4>(p); }
KERNEL(pool_half_packs, poolParams, poolThreads, 4) { pool<Half, packBytes / 2>(p); }
KERNEL(pool_uint8, poolParams, poolThreads) { pool<uint8_t, 1>(p); }
KERNEL(pool_int8, poolParams, poolThreads) { pool<int8_t, 1>(p); }
KERNEL(pool_uint8_packs, poolParams, poolThreads) { pool<uint8_t, 4>(p); }
KERNEL(pool_int8_packs, poolParams, poolThreads) { pool<int8_t, 4>(p); }
