#include "../param/common.cuh"
#include "params.cuh"

// Places are worked out in float64, as on the CPU, so that the two round ties alike. That is slow, so it is done once.
DEVICE void tabulate(const resizeAxis& a) {
  int64_t out = int64_t(blockIdx.x) * poolThreads + threadIdx.x;
  if (out >= a.Out.Divisor) return;
  double x = (double(out) + a.Before) * a.Per / a.Grown + a.Centring;
  x = (x < a.CoarseBelow ? double(float(x)) : x) + a.After;
  switch (a.Rounding) {
  case Floor: x = floor(x); break;
  case Ceil: x = ceil(x); break;
  case RoundPreferFloor: x = ceil(x - 0.5); break;
  case RoundPreferCeil: x = floor(x + 0.5); break;
  }
  x = fmin(fmax(x, 0.0), double(a.In - 1));
  static_cast<tap*>(a.Taps)[out] = {int64_t(x), float(x - floor(x))};
}

KERNEL(resize_taps, resizeParams, poolThreads) { tabulate(p.Axes[0]), tabulate(p.Axes[1]); }

// locate returns the offset, in packs, of a thread's first input.
template <class Index> DEVICE int64_t locate(const resizeParams& p, Index pack, tap& row, tap& column) {
  Index x = divmod(pack, p.Packs), between = divmod(x, p.Axes[1].Out), y = divmod(between, p.Between);
  int64_t outer = divmod(y, p.Axes[0].Out);
  row = static_cast<const tap*>(p.Axes[0].Taps)[y], column = static_cast<const tap*>(p.Axes[1].Taps)[x];
  return (((outer * p.Axes[0].In + row.Index) * p.Between.Divisor + between) * p.Axes[1].In + column.Index) * p.Packs.Divisor + pack;
}

// An input of no weight is left out, since it may be infinite.
DEVICE float blend(float a, float b, float weight) { return weight == 0 ? a : weight == 1 ? b : a * (1 - weight) + b * weight; }

template <class T, int N> DEVICE void resize(const resizeParams& p) {
  int64_t index = int64_t(blockIdx.x) * poolThreads + threadIdx.x;
  if (index >= p.Count) return;
  tap row, column;
  const Pack<T, N>* x = static_cast<const Pack<T, N>*>(p.X);
  x += p.Index64 ? locate(p, index, row, column) : locate(p, int32_t(index), row, column);
  int64_t right = p.Packs.Divisor, down = right * p.Axes[1].In * p.Between.Divisor;
  Pack<T, N> a = x[0], b{}, c{}, d{}, y;
  if (column.Weight != 0) b = x[right];
  if (row.Weight != 0) c = x[down];
  if (row.Weight != 0 && column.Weight != 0) d = x[down + right];
#pragma unroll
  for (int i = 0; i < N; i++) {
    float upper = blend(to_float(a.at[i]), to_float(b.at[i]), column.Weight), lower = blend(to_float(c.at[i]), to_float(d.at[i]), column.Weight);
    y.at[i] = from_float<T>(blend(upper, lower, row.Weight));
  }
  static_cast<Pack<T, N>*>(p.Y)[index] = y;
}

KERNEL(resize_float, resizeParams, poolThreads) { resize<float, 1>(p); }
KERNEL(resize_half, resizeParams, poolThreads) { resize<Half, 1>(p); }
KERNEL(resize_float_packs, resizeParams, poolThreads) { resize<float, packBytes / 4>(p); }
KERNEL(resize_half_packs, resizeParams, poolThreads) { resize<Half, packBytes / 2>(p); }
