#include "row.cuh"

// Welford keeps its squares about its own mean, so that they lose nothing far from zero.
struct Welford {
  float count, mean, squares;

  DEVICE void merge(Welford other) {
    float gap = other.mean - mean, share = __fdividef(other.count, fmaxf(count + other.count, 1.0f));
    squares += other.squares + gap * share * (gap * count), mean += gap * share, count += other.count;
  }
};

struct Affine {
  float mean, factor, bias;
};

static_assert(sizeof(Welford) <= stateBytes && sizeof(Affine) <= stateBytes, "the scratch memory is too small");

KERNEL(group_norm_moments, GroupParams, maxThreads) {
  Row row(p.Rows);
  Welford moments{};
  auto take = [&](float x, int64_t) { moments.merge({1.0f, x, 0.0f}); };
  int64_t from = blockIdx.y * p.SplitLength, to = min(from + p.SplitLength, row.length);
  p.X.Half ? row.each<Half>(p.X, from, to, take) : row.each<float>(p.X, from, to, take);
  moments = row.all_reduce(moments);
  if (row.is_leader) static_cast<Welford*>(p.Partials)[row.index * p.Splits + blockIdx.y] = moments;
}

KERNEL(group_norm_finalize, GroupParams, maxThreads) {
  Row row(p.Rows);
  Welford moments{};
  const Welford* partials = static_cast<const Welford*>(p.Partials) + row.index * row.length;
#pragma unroll 2
  for (int64_t at = row.rank; at < row.length; at += row.size) moments.merge(partials[at]);
  moments = row.all_reduce(moments);
  float factor = 1.0f / sqrtf(moments.squares / moments.count + p.Epsilon);
#pragma unroll 1
  for (int64_t at = row.rank; at < p.GroupSize && row.length > 0; at += row.size) {
    int64_t channel = row.index * p.GroupSize + at, parameter = channel % p.Channels / p.ChannelsToParameter;
    float scale = static_cast<const float*>(p.Scale)[parameter], bias = static_cast<const float*>(p.Bias)[parameter];
    static_cast<Affine*>(p.Affine)[channel] = {moments.mean, factor * scale, bias};
  }
}

KERNEL(group_norm_apply, GroupParams, maxThreads) {
  constexpr int unroll = 4;
  Row row(p.Rows);
  Affine affine = static_cast<const Affine*>(p.Affine)[row.index];
  int64_t from = blockIdx.y * p.SplitLength, to = min(from + p.SplitLength, row.length);
#pragma unroll 1
  for (int64_t at = from + row.rank; at < to;) {
    float x[unroll] = {};
#pragma unroll
    for (int i = 0; i < unroll; i++)
      if (at + i * row.size < to) x[i] = row.get(p.X, at + i * row.size);
    // The elements move up in turn, so that the code of the activations is there only once.
#pragma unroll 1
    for (int i = 0; i < unroll && at < to; i++, at += row.size) {
      row.put(p.Y, at, activate(p.Activation, (x[0] - affine.mean) * affine.factor + affine.bias));
#pragma unroll
      for (int j = 1; j < unroll; j++) x[j - 1] = x[j];
    }
  }
}
