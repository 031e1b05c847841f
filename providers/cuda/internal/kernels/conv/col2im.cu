// The second half of a transposed convolution: each output adds up what the inputs' taps put on it.
#include "position.cuh"

// source_of returns the input whose tap falls on an output, or -1.
DEVICE int source_of(const windowAxis& a, const FastDivmod& stride, int out, int tap) {
  int rest = out + a.PadBefore - tap * a.Dilation;
  if (rest < 0) return -1;
  int in = divmod(rest, stride);
  return rest == 0 && in < a.In ? in : -1;
}

template <class T, int Channels> DEVICE void col2im(const col2imParams& p) {
  int64_t index = int64_t(blockIdx.x) * blockThreads + threadIdx.x;
  if (index >= p.Threads.Count) return;
  Position at = position_of(p.Threads, index);
  int member = at.pack * Channels, group = divmod(member, p.GroupChannels);
  int64_t members = p.GroupChannels.Divisor, group_size = members * p.Height.Kernel * p.Width.Kernel;
  float acc[Channels] = {};
  if (p.Bias) add_vec(acc, load_vec<Channels>(static_cast<const T*>(p.Bias) + at.pack * Channels));
  for (int r = 0; r < p.Height.Kernel; r++) {
    int y = source_of(p.Height, p.StrideY, at.row, r);
    if (y < 0) continue;
#pragma unroll 2
    for (int s = 0; s < p.Width.Kernel; s++) {
      int x = source_of(p.Width, p.StrideX, at.strip, s);
      int64_t pixel = (at.image * p.Height.In + y) * p.Width.In + x;
      int64_t part = (pixel * p.Groups + group) * group_size + (r * p.Width.Kernel + s) * members + member;
      if (x >= 0) add_vec(acc, load_vec<Channels>(static_cast<const T*>(p.Columns) + part));
    }
  }
  activate_vec(p.Activation, acc);
  store_vec(static_cast<T*>(p.Y) + index * Channels, acc);
}

KERNEL(col2im_float_4, col2imParams, blockThreads) { col2im<float, packChannels>(p); }
KERNEL(col2im_half_4, col2imParams, blockThreads) { col2im<Half, packChannels>(p); }
KERNEL(col2im_float_1, col2imParams, blockThreads) { col2im<float, 1>(p); }
KERNEL(col2im_half_1, col2imParams, blockThreads) { col2im<Half, 1>(p); }
