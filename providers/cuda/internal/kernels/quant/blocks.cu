// Weights of 2, 4 or 8 bits, in blocks that have a scale each.
#include "../param/element.cuh"
#include "../param/vector.cuh"
#include "params.cuh"

// field goes through the bits of 2^23, because a GPU converts integers much more slowly than it adds.
DEVICE float field(uint32_t word, int bits, int i) { return __uint_as_float(0x4b000000u | (word >> i * bits & ((1u << bits) - 1))) - 8388608.0f; }

// load_run gives zeros beyond the end of the row.
template <int N> DEVICE void load_run(const blockParams& p, int64_t row, int64_t k, float (&x)[N]) {
  int64_t at = row * p.Depth + k;
  if (!p.Aligned) {
#pragma unroll
    for (int i = 0; i < N; i++) x[i] = k + i < p.Depth ? load_float(p.X, p.Half, at + i) : 0.0f;
  } else if (p.Half) {
    Vec<Half, N> run = load_vec<N>(&element<Half>(p.X, at));
#pragma unroll
    for (int i = 0; i < N; i++) x[i] = run[i];
  } else {
    Vec<float, N> run = load_vec<N>(&element<float>(p.X, at));
#pragma unroll
    for (int i = 0; i < N; i++) x[i] = run[i];
  }
}

// PanelWord is one word of each column of a panel.
struct PanelWord {
  Pack<uint32_t, panelColumns> words;
  Pack<float, panelColumns> scales, zeros;
};

DEVICE PanelWord load_word(const blockParams& p, int64_t panel, int64_t word) {
  int64_t block = (panel * p.BlockCount + (word >> p.BlockShift)) * panelColumns;
  PanelWord w{load_pack<panelColumns>(&element<uint32_t>(p.Words, (panel * p.WordCount + word) * panelColumns)),
              load_pack<panelColumns>(&element<float>(p.Scales, block)), {{p.Zero, p.Zero, p.Zero, p.Zero}}};
  if (p.Zeros) w.zeros = load_pack<panelColumns>(&element<float>(p.Zeros, block));
  return w;
}

// A warp reads one panel, with Ahead loads in flight for each lane. Each value of X serves all its columns.
template <int Bits, int Rows, int Ahead> DEVICE void multiply_blocks(const blockParams& p) {
  constexpr int width = 32 / Bits;
  int lane = threadIdx.x % warp_size;
  int64_t panel = thread_index() / warp_size, first_row = int64_t(blockIdx.y) * Rows;
  if (panel * panelColumns >= p.Columns) return;
  float acc[Rows][panelColumns] = {};
#pragma unroll 1
  for (int64_t word = lane; word < p.WordCount; word += Ahead * warp_size) {
    PanelWord loaded[Ahead];
#pragma unroll
    for (int a = 0; a < Ahead; a++) loaded[a] = load_word(p, panel, min(word + a * warp_size, p.WordCount - 1));
#pragma unroll
    for (int a = 0; a < Ahead; a++) {
      if (word + a * warp_size >= p.WordCount) continue;
      float x[Rows][width];
#pragma unroll
      for (int r = 0; r < Rows; r++) load_run(p, min(first_row + r, p.Rows - 1), (word + a * warp_size) * width, x[r]);
#pragma unroll
      for (int c = 0; c < panelColumns; c++) {
        float sums[Rows] = {};
#pragma unroll
        for (int i = 0; i < width; i++) {
          float weight = field(loaded[a].words.at[c], Bits, i) - loaded[a].zeros.at[c];
#pragma unroll
          for (int r = 0; r < Rows; r++) sums[r] += weight * x[r][i];
        }
#pragma unroll
        for (int r = 0; r < Rows; r++) acc[r][c] += sums[r] * loaded[a].scales.at[c];
      }
    }
  }
  float own = 0;
#pragma unroll
  for (int i = 0; i < Rows * panelColumns; i++) {
    float sum = acc[i / panelColumns][i % panelColumns];
#pragma unroll
    for (int mask = warp_size / 2; mask > 0; mask /= 2) sum += __shfl_xor_sync(full_mask, sum, mask);
    if (lane == i) own = sum;
  }
  int64_t row = first_row + lane / panelColumns, column = panel * panelColumns + lane % panelColumns;
  if (lane >= Rows * panelColumns || row >= p.Rows || column >= p.Columns) return;
  store_float(p.Y, p.Half, row * p.Columns + column, p.Bias ? own + load_float(p.Bias, p.Half, column) : own);
}

#define BLOCK_KERNELS(bits)                                                                   \
  KERNEL(blocks_##bits##_row, blockParams, blockThreads) { multiply_blocks<bits, 1, 4>(p); } \
  KERNEL(blocks_##bits##_rows, blockParams, blockThreads) { multiply_blocks<bits, blockRows, 1>(p); }

BLOCK_KERNELS(2)
BLOCK_KERNELS(4)
BLOCK_KERNELS(8)

// Each block writes the weights of one column to a row of Y.
KERNEL(expand_blocks, blockParams, threads) {
  int64_t column = p.First + blockIdx.x, panel = column / panelColumns, within = column % panelColumns;
  for (int64_t k = threadIdx.x; k < p.Depth; k += threads) {
    int64_t bit = k * p.Bits, block = (panel * p.BlockCount + (bit / 32 >> p.BlockShift)) * panelColumns + within;
    uint32_t word = element<uint32_t>(p.Words, (panel * p.WordCount + bit / 32) * panelColumns + within);
    float steps = field(word >> bit % 32, p.Bits, 0) - (p.Zeros ? element<float>(p.Zeros, block) : p.Zero);
    store_float(p.Y, p.Half, blockIdx.x * p.Depth + k, steps * element<float>(p.Scales, block));
  }
}
