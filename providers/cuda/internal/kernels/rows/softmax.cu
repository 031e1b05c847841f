#include "row.cuh"

// Exponentials keeps the ones, which the maxima give, apart from the rest. Added to them, tiny terms would be lost to LogSoftmax.
struct Exponentials {
  float ones, rest;
  DEVICE float add(float shifted) {
    float power = expf(shifted);
    ones += shifted == 0 ? 1.0f : 0.0f, rest += shifted == 0 ? 0.0f : power;
    return power;
  }
  DEVICE void merge(Exponentials other) { ones += other.ones, rest += other.rest; }
  DEVICE float reciprocal() const { return 1.0f / (ones + rest); }
  DEVICE float logarithm() const { return log1pf(ones - 1 + rest); }
};

KERNEL(softmax_cached, SoftmaxParams, maxThreads) {
  Row row(p.Rows);
  CachedRow x(RawRow(row, p.X, -infinity()));
  Max maximum{-infinity()};
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++) maximum.merge({x.at[i]});
  maximum = row.all_reduce(maximum);
  Exponentials sum{};
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++) {
    float shifted = x.at[i] - maximum.value, power = sum.add(shifted);
    x.at[i] = p.Log ? shifted : power;
  }
  sum = row.all_reduce(sum);
  float factor = p.Log ? 1.0f : sum.reciprocal(), shift = p.Log ? sum.logarithm() : 0.0f;
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++) x.at[i] = x.at[i] * factor - shift;
  x.store(row, p.Y);
}

template <class T> DEVICE void softmax(const SoftmaxParams& p) {
  Row row(p.Rows);
  Max maximum{-infinity()};
  row.each<T>(p.X, 0, row.length, [&](float x, int64_t) { maximum.merge({x}); });
  maximum = row.all_reduce(maximum);
  Exponentials sum{};
  row.each<T>(p.X, 0, row.length, [&](float x, int64_t) { sum.add(x - maximum.value); });
  sum = row.all_reduce(sum);
  float factor = sum.reciprocal(), shift = sum.logarithm();
  row.each<T>(p.X, 0, row.length, [&](float x, int64_t at) {
    row.put(p.Y, at, p.Log ? x - maximum.value - shift : expf(x - maximum.value) * factor);
  });
}

KERNEL(softmax_general, SoftmaxParams, maxThreads) { p.X.Half ? softmax<Half>(p) : softmax<float>(p); }
