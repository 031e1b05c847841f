// The interpreter. Every thread follows the same instructions, so its branches do not diverge, and
// each instruction is decoded once for all of a thread's elements.
#pragma once

#include "access.cuh"

template <class Word, class Index, int Vectors> DEVICE void interpret(const chainParams& p) {
  constexpr int n = Vectors * vectorLength;
  const Positions<Index, Vectors> positions(p.Tiling, false);
  Word x[n] = {};
  unsigned condition = 0;
#pragma unroll 1
  for (int counter = 0; counter < p.Length; counter++) {
    const instruction now = p.Code[counter];
    // A thread reads only the parts of a slot that it wrote, which needs no barrier.
    auto slot = [](int index, int vector) { return dynamic_shared<Pack<Word, vectorLength>>() + (index * Vectors + vector) * blockDim.x + threadIdx.x; };
    Word y[n];
    if (now.From == fromOperand) {
      load(p, p.Operands[now.Index], positions, y);
    } else if (now.From == fromSlot) {
#pragma unroll
      for (int r = 0; r < Vectors; r++) {
        Pack<Word, vectorLength> pack = *slot(now.Index, r);
#pragma unroll
        for (int j = 0; j < vectorLength; j++) y[r * vectorLength + j] = pack.at[j];
      }
    } else {
#pragma unroll
      for (int i = 0; i < n; i++) y[i] = now.From == fromAccumulator ? x[i] : Word(now.Immediate);
    }
    // As an if, this would be predicated, and cost every instruction its time.
#pragma unroll 1
    for (int swaps = now.Swaps; swaps > 0; swaps--) {
      Word first[n];
      assign(first, x), assign(x, y), assign(y, first);
    }

    if (now.Op > opCheck) {
      if (now.Type == Float32) float_operation<float>(now.Op, x, y);
      else if (now.Type != Float64) integer_operation(now.Op, now.Type, x, y);
      else if constexpr (is_wide<Word>) float_operation<double>(now.Op, x, y);
    } else if (now.Op == opLoad) {
      assign(x, y);
    } else if (now.Op == opSelect) {
#pragma unroll
      for (int i = 0; i < n; i++) x[i] = condition >> i & 1 ? x[i] : y[i];
    } else {
      condition = 0;
#pragma unroll
      for (int i = 0; i < n; i++) condition |= unsigned(y[i] != 0) << i;
      if (now.Op == opCheck) {
        if (positions.present & ~condition) report_fault(p.Fault, 0);
        assign(x, y);
      }
    }

    if (now.Keep != unused) {
#pragma unroll
      for (int r = 0; r < Vectors; r++) {
        Pack<Word, vectorLength> pack;
#pragma unroll
        for (int j = 0; j < vectorLength; j++) pack.at[j] = x[r * vectorLength + j];
        *slot(now.Keep, r) = pack;
      }
    }
    if (now.Store != unused) {
      assign(y, x);
      store(p, p.Operands[now.Store], positions, y);
    }
  }
}
