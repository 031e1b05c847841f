// Which outputs a thread has, in the kernels whose neighbouring threads have neighbouring channels.
#pragma once

#include "../param/vector.cuh"
#include "params.cuh"

struct Position {
  int pack, strip, row;
  int64_t image;
};

template <class Index> DEVICE Position unravel(const threadGrid& t, Index pack) {
  Index strip = divmod(pack, t.Packs);
  Index row = divmod(strip, t.Strips);
  Index image = divmod(row, t.Rows);
  return {int(pack), int(strip), int(row), image};
}

DEVICE Position position_of(const threadGrid& t, int64_t index) { return t.Index64 ? unravel(t, index) : unravel(t, int32_t(index)); }
