#include "row.cuh"

// Deviations sums the distances from a rough mean too, which corrects that mean's rounding.
struct Deviations {
  float sum, squares;
  DEVICE void add(float d) { sum += d, squares += d * d; }
  DEVICE void merge(Deviations other) { sum += other.sum, squares += other.squares; }
};

// The mean of nothing is 0.
DEVICE float count_of(const NormParams& p) { return float(max(p.Rows.Length, int64_t(1))); }

DEVICE float rough_mean(const NormParams& p, const Row& row, float sum) {
  return p.RMS ? 0.0f : row.all_reduce(Sum{sum}).value / count_of(p);
}

// finalize corrects the mean, and returns the reciprocal of the standard deviation.
DEVICE float finalize(const NormParams& p, const Row& row, Deviations d, float& mean) {
  d = row.all_reduce(d);
  float n = count_of(p), offset = p.RMS ? 0.0f : d.sum / n;
  float factor = 1.0f / sqrtf(clamp_below(d.squares / n - offset * offset, 0.0f) + p.Epsilon);
  mean += offset;
  if (row.is_leader && p.Mean.Data) row.put(p.Mean, 0, mean);
  if (row.is_leader && p.InvStdDev.Data) row.put(p.InvStdDev, 0, factor);
  return factor;
}

KERNEL(norm_cached, NormParams, maxThreads) {
  Row row(p.Rows);
  // The scale and bias are asked for now, so that they have arrived once the statistics are known.
  RawRow given(row, p.X, 0.0f), scales(row, p.Scale, 1.0f), biases(row, p.Bias, 0.0f);
  CachedRow x(given);
  if (p.Residual.Data) x.add(CachedRow(RawRow(row, p.Residual, 0.0f)));
  if (p.ResidualBias.Data) x.add(CachedRow(RawRow(row, p.ResidualBias, 0.0f)));
  if (p.Sum.Data) x.store(row, p.Sum);
  float sum = 0;
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++) sum += x.at[i];
  float mean = rough_mean(p, row, sum);
  Deviations d{};
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++)
    if (has_pack(row, i / packLength)) d.add(x.at[i] - mean);
  float factor = finalize(p, row, d, mean);
  CachedRow scale(scales), bias(biases);
#pragma unroll
  for (int i = 0; i < CachedRow::count; i++) x.at[i] = (x.at[i] - mean) * factor * scale.at[i] + bias.at[i];
  x.store(row, p.Y);
}

template <class T> DEVICE void norm(const NormParams& p) {
  Row row(p.Rows);
  auto each = [&](auto visit) {
    row.each<T>(p.X, 0, row.length, [&](float x, int64_t at) {
      if (p.Residual.Data) x += row.get(p.Residual, at);
      if (p.ResidualBias.Data) x += row.get(p.ResidualBias, at);
      visit(x, at);
    });
  };
  float sum = 0;
  if (!p.RMS) each([&](float x, int64_t) { sum += x; });
  float mean = rough_mean(p, row, sum);
  Deviations d{};
  each([&](float x, int64_t) { d.add(x - mean); });
  float factor = finalize(p, row, d, mean);
  each([&](float x, int64_t at) {
    float scale = p.Scale.Data ? row.get(p.Scale, at) : 1.0f, bias = p.Bias.Data ? row.get(p.Bias, at) : 0.0f;
    if (p.Sum.Data) row.put(p.Sum, at, x);
    row.put(p.Y, at, (x - mean) * factor * scale + bias);
  });
}

KERNEL(norm_general, NormParams, maxThreads) { p.X.Half ? norm<Half>(p) : norm<float>(p); }
