// Y = Activation(Y + Bias + Residual), in place.
#include "../param/vector.cuh"
#include "params.cuh"

template <class T, int N> DEVICE Vec<T, N> pack_at(const void* start, int32_t index) {
  return load_vec<N>(static_cast<const T*>(start) + int64_t(index) * N);
}

template <class T, int N> DEVICE void epilogue(const epilogueParams& p) {
  int32_t first = blockIdx.x * (blockThreads * threadPacks) + threadIdx.x;
  Vec<T, N> packs[threadPacks];
#pragma unroll
  for (int j = 0; j < threadPacks; j++) {
    int32_t at = first + j * blockThreads;
    if (at < p.Count) packs[j] = pack_at<T, N>(p.Y, at);
  }
#pragma unroll
  for (int j = 0; j < threadPacks; j++) {
    int32_t at = first + j * blockThreads, column = at;
    if (at >= p.Count) return;
    divmod(column, p.Columns);
    float x[N];
#pragma unroll
    for (int i = 0; i < N; i++) x[i] = packs[j][i];
    if (p.Bias) add_vec(x, pack_at<T, N>(p.Bias, column));
    if (p.Residual) add_vec(x, pack_at<T, N>(p.Residual, at));
    // With a call for each element, the GELU of every transformer would not keep up with the memory.
    if (p.Activation.Kind == GeluActivation) {
#pragma unroll
      for (int i = 0; i < N; i++) x[i] = activate(Activation{GeluActivation}, x[i]);
    } else {
      activate_vec(p.Activation, x);
    }
    store_vec(static_cast<T*>(p.Y) + int64_t(at) * N, x);
  }
}

KERNEL(epilogue_float_1, epilogueParams, blockThreads) { epilogue<float, 1>(p); }
KERNEL(epilogue_float_4, epilogueParams, blockThreads) { epilogue<float, 4>(p); }
KERNEL(epilogue_half_1, epilogueParams, blockThreads) { epilogue<Half, 1>(p); }
KERNEL(epilogue_half_8, epilogueParams, blockThreads) { epilogue<Half, 8>(p); }
