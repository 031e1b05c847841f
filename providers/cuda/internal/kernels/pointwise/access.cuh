// How a thread finds its elements, and moves them between memory and its registers.
#pragma once

#include "arithmetic.cuh"

DEVICE int32_t split(int32_t& n, const FastDivmod& d) { return divmod(n, d); }

DEVICE int64_t split(int64_t& n, const FastDivmod& d) {
  if (n >> 31) return divmod(n, d);
  int32_t rest = int32_t(n), quotient = divmod(rest, d);
  n = rest;
  return quotient;
}

// Coord is a place in the block's tile.
struct Coord {
  int row, column;
};

// The first element of one of the thread's vectors, along a row of the tile or down a column.
DEVICE Coord coord_of(const tiling& t, int vector, bool across) {
  int k = vector * blockDim.x + threadIdx.x;
  if (across) return {(k & ((1 << t.ColumnShift) - 1)) * vectorLength, k >> t.ColumnShift};
  return {k >> t.RowShift, (k & ((1 << t.RowShift) - 1)) * (t.Gap == 1 ? vectorLength : 1)};
}

// Positions has the output's index of the first element of each of a thread's vectors.
template <class Index, int Vectors> struct Positions {
  Index at[Vectors];
  unsigned present; // a bit for each element that is inside the tensor

  DEVICE Positions(const tiling& t, bool across) {
    int32_t tile_column = blockIdx.x, tile_row = divmod(tile_column, t.TilesAcross), matrix = divmod(tile_row, t.TilesDown);
    int width = vectorLength << t.RowShift;
    Index top = Index(tile_row) * t.Height, left = Index(tile_column) * width;
    Index corner = (matrix * Index(t.Rows) + top) * Index(t.Columns) + left;
    int rows = int(min(Index(t.Rows) - top, Index(t.Height))), columns = int(min(Index(t.Columns) - left, Index(width)));
    bool full = rows == t.Height && columns == width;
    present = full ? (1u << Vectors * vectorLength) - 1 : 0;
#pragma unroll
    for (int r = 0; r < Vectors; r++) {
      Coord s = coord_of(t, r, across);
      at[r] = corner + min(s.row, rows - 1) * Index(t.Columns) + s.column;
    }
    if (full) return;
#pragma unroll 1
    for (int r = 0; r < Vectors; r++) {
      Coord s = coord_of(t, r, across);
#pragma unroll
      for (int j = 0; j < vectorLength; j++) {
        bool inside = s.row + (across ? j : 0) < rows && s.column + (across ? 0 : j * t.Gap) < columns;
        present |= unsigned(inside) << (r * vectorLength + j);
      }
    }
  }

  DEVICE bool has(int element) const { return present >> element & 1; }

  // Whether every vector that has its first element has its last too.
  DEVICE bool whole() const { return ((present ^ present >> (vectorLength - 1)) & 0x11111111) == 0; }
};

// locate finds in an operand the elements that are some way further on in the output than the vectors start.
template <class Index, int Vectors>
DEVICE void locate(const chainParams& p, const operand& o, const Index (&at)[Vectors], int further, Index (&offsets)[Vectors]) {
  Index rest[Vectors];
#pragma unroll
  for (int r = 0; r < Vectors; r++) rest[r] = at[r] + further, offsets[r] = 0;
#pragma unroll 1
  for (int axis = o.FirstAxis; axis < o.LastAxis; axis++) {
#pragma unroll
    for (int r = 0; r < Vectors; r++) {
      Index index = rest[r];
      rest[r] = split(index, p.Axes[axis].Size);
      offsets[r] += index * Index(p.Axes[axis].Stride);
    }
  }
#pragma unroll
  for (int r = 0; r < Vectors; r++) offsets[r] += rest[r] * Index(p.Axes[o.LastAxis].Stride);
}

// with_storage calls f with a pointer to unsigned integers of the size of an operand's elements.
template <class Word, class F> DEVICE void with_storage(const operand& o, F f) {
  int size = size_of(o.Type);
  if (size == 4) f(static_cast<uint32_t*>(o.Data));
  else if (size == 2) f(static_cast<uint16_t*>(o.Data));
  else if (size == 1) f(static_cast<uint8_t*>(o.Data));
  else if constexpr (is_wide<Word>) f(static_cast<uint64_t*>(o.Data));
}

// All the loads are issued before any is used. Elements that are not present become 0.
template <class Word, class Index, int Vectors>
DEVICE void load_bits(const chainParams& p, const operand& o, const Positions<Index, Vectors>& positions, Word (&y)[Vectors * vectorLength]) {
  Index starts[Vectors];
  locate(p, o, positions.at, 0, starts);
  if (o.Access == contiguousAccess && positions.whole()) {
    return with_storage<Word>(o, [&](auto* data) {
      // Small elements are loaded as the words that they fill, which are quicker to take apart.
      constexpr int bits = 8 * sizeof(*data), together = bits < 32 ? 32 / bits : 1;
      using Unit = decltype(*data + 0u);
      Pack<Unit, vectorLength / together> packs[Vectors] = {};
#pragma unroll
      for (int r = 0; r < Vectors; r++) {
        if (positions.has(r * vectorLength)) packs[r] = load_pack<vectorLength / together>(reinterpret_cast<Unit*>(data + starts[r]));
      }
#pragma unroll
      for (int i = 0; i < Vectors * vectorLength; i++) {
        y[i] = packs[i / vectorLength].at[i % vectorLength / together] >> i % together * bits & ~Unit(0) >> (together - 1) * bits;
      }
    });
  }
  if (o.Access == stridedAccess && o.Step == 0) {
    return with_storage<Word>(o, [&](auto* data) {
#pragma unroll
      for (int i = 0; i < Vectors * vectorLength; i++) y[i] = i % vectorLength ? y[i - 1] : positions.has(i) ? data[starts[i / vectorLength]] : 0;
    });
  }
  // Each word holds its offset until it is loaded.
#pragma unroll
  for (int j = 0; j < vectorLength; j++) {
    if (j > 0 && o.Access == scatteredAccess) locate(p, o, positions.at, j * p.Tiling.Gap, starts);
#pragma unroll
    for (int r = 0; r < Vectors; r++) y[r * vectorLength + j] = Word(starts[r]) + j * Word(o.Step);
  }
  with_storage<Word>(o, [&](auto* data) {
#pragma unroll
    for (int i = 0; i < Vectors * vectorLength; i++) y[i] = positions.has(i) ? data[Index(y[i])] : 0;
  });
}

// transpose_tile takes vectors down the tile's columns, and gives vectors along its rows. The odd pitch spreads both over the banks.
template <class Word, int N> DEVICE void transpose_tile(const tiling& t, Word* tile, Word (&y)[N]) {
  int pitch = (vectorLength << t.RowShift) + 1;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < N; i++) {
    Coord s = coord_of(t, i / vectorLength, true);
    tile[(s.row + i % vectorLength) * pitch + s.column] = y[i];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < N; i++) {
    Coord s = coord_of(t, i / vectorLength, false);
    y[i] = tile[s.row * pitch + s.column + i % vectorLength * t.Gap];
  }
}

template <class Word, class Index, int Vectors>
DEVICE void load(const chainParams& p, const operand& o, Positions<Index, Vectors> positions, Word (&y)[Vectors * vectorLength]) {
  constexpr int n = Vectors * vectorLength;
  if (o.Transposed) positions = Positions<Index, Vectors>(p.Tiling, true);
  load_bits(p, o, positions, y);
  if (o.Transposed) transpose_tile(p.Tiling, dynamic_shared<Word>() + p.Slots * n * blockDim.x, y);
  if (o.Type == Float16) map<Word, n>(y, y, [](Word a) { return half_bits_to_float(uint16_t(a)); });
  else if (o.Type == BFloat16) map<Word, n>(y, y, [](Word a) { return a << 16; });
  else if (is_signed(o.Type)) wrap(o.Type, y);
}

// store writes to an operand that is laid out as the output is. It spoils y.
template <class Word, class Index, int Vectors>
DEVICE void store(const chainParams& p, const operand& o, const Positions<Index, Vectors>& positions, Word (&y)[Vectors * vectorLength]) {
  constexpr int n = Vectors * vectorLength;
  if (o.Type == Float16) map<float, n>(y, y, [](float a) { return uint32_t(float_to_half_bits(a)); });
  else if (o.Type == BFloat16) map<float, n>(y, y, [](float a) { return round_to_bfloat16(a) >> 16; });
  with_storage<Word>(o, [&](auto* data) {
    if (o.Access == contiguousAccess && positions.whole()) {
#pragma unroll
      for (int r = 0; r < Vectors; r++) {
        decltype(load_pack<vectorLength>(data)) pack;
#pragma unroll
        for (int j = 0; j < vectorLength; j++) pack.at[j] = y[r * vectorLength + j];
        if (positions.has(r * vectorLength)) store_pack(data + positions.at[r], pack);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < n; i++) {
      if (positions.has(i)) data[positions.at[i / vectorLength] + i % vectorLength * p.Tiling.Gap] = y[i];
    }
  });
}
