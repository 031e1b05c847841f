#include "../param/common.cuh"
#include "params.cuh"

template <class To, class From, class Index> DEVICE void repack_vector(const repackParams& p, Index index) {
  constexpr int width = 16 / sizeof(To);
  Index vector = index;
  Index group = divmod(vector, p.Vectors);
  Index x = divmod(group, p.Groups);
  Index y = divmod(x, p.Width);
  Index image = divmod(y, p.Height);
  int64_t channel = int64_t(vector) * width;
  const From* from = static_cast<const From*>(p.From) + image * p.Strides[0] + y * p.Strides[1] + x * p.Strides[2] + group * p.Strides[3];
  Pack<To, width> pack = {};
#pragma unroll
  for (int i = 0; i < width; i++) {
    if (channel + i < p.Channels) pack.at[i] = from_float<To>(to_float(from[(channel + i) * p.Strides[4]]));
  }
  store_pack(static_cast<To*>(p.To) + int64_t(index) * width, pack);
}

template <class To, class From> DEVICE void repack(const repackParams& p) {
  int64_t index = int64_t(blockIdx.x) * blockThreads + threadIdx.x;
  if (index >= p.Count) return;
  p.Index64 ? repack_vector<To, From>(p, index) : repack_vector<To, From>(p, int32_t(index));
}

KERNEL(repack_float, repackParams, blockThreads) { repack<float, float>(p); }
KERNEL(repack_half, repackParams, blockThreads) { repack<Half, Half>(p); }
KERNEL(repack_narrowing, repackParams, blockThreads) { repack<Half, float>(p); }
