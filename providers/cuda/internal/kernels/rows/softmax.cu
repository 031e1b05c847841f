#include "row.cuh"

KERNEL(softmax_cached, SoftmaxParams, maxThreads) {
  Row row(p.Rows);
  CachedRow x(RawRow(row, p.X, -infinity()));
  Max maximum{-infinity()};
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++) maximum.merge({x.at[i]});
  maximum = row.all_reduce(maximum);
  float sum = 0;
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++) {
    float shifted = x.at[i] - maximum.value, power = expf(shifted);
    sum += power, x.at[i] = p.Log ? shifted : power;
  }
  sum = row.all_reduce(Sum{sum}).value;
  float factor = p.Log ? 1.0f : 1.0f / sum, shift = p.Log ? logf(sum) : 0.0f;
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++) x.at[i] = x.at[i] * factor - shift;
  x.store(row, p.Y);
}

template <class T> DEVICE void softmax(const SoftmaxParams& p) {
  Row row(p.Rows);
  Max maximum{-infinity()};
  row.each<T>(p.X, 0, row.length, [&](float x, int64_t) { maximum.merge({x}); });
  maximum = row.all_reduce(maximum);
  float sum = 0;
  row.each<T>(p.X, 0, row.length, [&](float x, int64_t) { sum += expf(x - maximum.value); });
  sum = row.all_reduce(Sum{sum}).value;
  float factor = 1.0f / sum, shift = logf(sum);
  row.each<T>(p.X, 0, row.length, [&](float x, int64_t at) {
    row.put(p.Y, at, p.Log ? x - maximum.value - shift : expf(x - maximum.value) * factor);
  });
}

KERNEL(softmax_general, SoftmaxParams, maxThreads) { p.X.Half ? softmax<Half>(p) : softmax<float>(p); }
