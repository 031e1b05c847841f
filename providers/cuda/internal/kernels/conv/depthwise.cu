// Convolutions whose groups have one input channel. Neighbouring threads have neighbouring channels, and the
// overlap of their windows comes from the L1 cache.
#include "position.cuh"

// InputRow is one row of the input as a thread's window meets it.
template <class T, int Channels> struct InputRow {
  const T *pixels, *taps;
  // start is where the thread's first pixel has its first tap.
  int start;

  DEVICE Vec<T, Channels> pixel(const depthwiseParams& p, unsigned x) const {
    Vec<T, Channels> values = {};
    if (x < unsigned(p.Width.In)) values = load_vec<Channels>(pixels + int64_t(int(x)) * p.In);
    return values;
  }

  DEVICE Vec<T, Channels> tap(const depthwiseParams& p, int s) const { return load_vec<Channels>(taps + int64_t(s) * p.TapStride); }
};

template <class T, int N> DEVICE void multiply_add(float (&acc)[N], const Vec<T, N>& x, const Vec<T, N>& w) {
#pragma unroll
  for (int c = 0; c < N; c++) acc[c] += x[c] * w[c];
}

// add_three_taps loads each pixel once for all the outputs whose windows have it.
template <int Stride, class T, int Channels>
DEVICE void add_three_taps(const depthwiseParams& p, const InputRow<T, Channels>& row, int first, float (&acc)[depthwisePixels][Channels]) {
  constexpr int span = (depthwisePixels - 1) * Stride + 3;
  Vec<T, Channels> pixels[span];
#pragma unroll
  for (int i = 0; i < span; i++) pixels[i] = row.pixel(p, row.start + first + i);
#pragma unroll
  for (int s = 0; s < 3; s++) {
    Vec<T, Channels> w = row.tap(p, first + s);
#pragma unroll
    for (int i = 0; i < depthwisePixels; i++) multiply_add(acc[i], pixels[i * Stride + s], w);
  }
}

template <class T, int Channels>
DEVICE void add_row(const depthwiseParams& p, const InputRow<T, Channels>& row, float (&acc)[depthwisePixels][Channels]) {
  int s = 0;
  if (Channels > 1 && p.Width.Dilation == 1 && p.Width.Stride <= 2) {
#pragma unroll 1
    for (; s + 3 <= p.Width.Kernel; s += 3) p.Width.Stride == 1 ? add_three_taps<1>(p, row, s, acc) : add_three_taps<2>(p, row, s, acc);
  }
#pragma unroll 1
  for (; s < p.Width.Kernel; s++) {
    Vec<T, Channels> w = row.tap(p, s);
#pragma unroll
    for (int i = 0; i < depthwisePixels; i++) {
      multiply_add(acc[i], row.pixel(p, row.start + s * p.Width.Dilation + unsigned(i) * p.Width.Stride), w);
    }
  }
}

// Only with one channel to a thread may a group have several outputs.
template <class T, int Channels> DEVICE void depthwise(const depthwiseParams& p) {
  int64_t index = int64_t(blockIdx.x) * blockThreads + threadIdx.x;
  if (index >= p.Threads.Count) return;
  Position at = position_of(p.Threads, index);
  int channel = at.pack * Channels, first = at.strip * depthwisePixels, pixels = p.Width.Out - first;
  int member = channel, source = Channels == 1 ? divmod(member, p.Multiplier) : channel;
  const T* image = static_cast<const T*>(p.X) + at.image * p.Height.In * p.Width.In * p.In + source;
  int64_t target = ((at.image * p.Height.Out + at.row) * p.Width.Out + first) * p.Out + channel;

  float acc[depthwisePixels][Channels] = {};
#pragma unroll 1
  for (int r = 0; r < p.Height.Kernel; r++) {
    int y = at.row * p.Height.Stride - p.Height.PadBefore + r * p.Height.Dilation;
    if (unsigned(y) >= unsigned(p.Height.In)) continue;
    const T* taps = static_cast<const T*>(p.W) + int64_t(r) * p.Width.Kernel * p.TapStride + channel;
    add_row(p, InputRow<T, Channels>{image + int64_t(y) * p.Width.In * p.In, taps, first * p.Width.Stride - p.Width.PadBefore}, acc);
  }

  Vec<T, Channels> bias = {};
  if (p.Bias) bias = load_vec<Channels>(static_cast<const T*>(p.Bias) + channel);
#pragma unroll
  for (int i = 0; i < depthwisePixels; i++) {
    add_vec(acc[i], bias);
    if (p.Residual && i < pixels) add_vec(acc[i], load_vec<Channels>(static_cast<const T*>(p.Residual) + target + int64_t(i) * p.Out));
  }
#pragma unroll
  for (int i = 0; i < depthwisePixels; i++) activate_vec(p.Activation, acc[i]);
#pragma unroll
  for (int i = 0; i < depthwisePixels; i++) {
    if (i < pixels) store_vec(static_cast<T*>(p.Y) + target + int64_t(i) * p.Out, acc[i]);
  }
}

KERNEL(depthwise_float_4, depthwiseParams, blockThreads, 6) { depthwise<float, packChannels>(p); }
KERNEL(depthwise_half_4, depthwiseParams, blockThreads, 6) { depthwise<Half, packChannels>(p); }
KERNEL(depthwise_float_1, depthwiseParams, blockThreads, 6) { depthwise<float, 1>(p); }
KERNEL(depthwise_half_1, depthwiseParams, blockThreads, 6) { depthwise<Half, 1>(p); }
