// Between floats and integers: with given scales, with the scale that spans a tensor, and for rows of a table.
#include "round.cuh"

DEVICE float load_integer(Pointer from, Type type, int64_t at) {
  switch (type) {
  case Uint8: return element<uint8_t>(from, at);
  case Int8: return element<int8_t>(from, at);
  case Uint16: return element<uint16_t>(from, at);
  case Int16: return element<int16_t>(from, at);
  default: return float(element<int32_t>(from, at));
  }
}

struct Code {
  float scale, zero;
};

DEVICE Code code_of(const LinearParams& p, int64_t position) {
  int64_t at = 0;
  if (p.Length > 0) {
    int64_t within = take_axis(position, p.Inner), along = take_axis(position, p.Length);
    at = p.Block == 0 ? along : (position * ((p.Length - 1) / p.Block + 1) + along / p.Block) * p.Inner + within;
  }
  return {element<float>(p.Scales, at), p.Zeros ? load_integer(p.Zeros, p.Type, at) : 0.0f};
}

DEVICE int quantized(float x, Code c, float low, float high) { return int(round_between(x / c.scale, low - c.zero, high - c.zero) + c.zero); }

KERNEL(quantize, LinearParams, threads) {
  int64_t i = thread_index();
  if (i >= p.Count) return;
  int value = quantized(element<float>(p.Floats, i), code_of(p, i), p.Low, p.High);
  if (p.Type == Uint8 || p.Type == Int8) element<uint8_t>(p.Integers, i) = uint8_t(value);
  else element<uint16_t>(p.Integers, i) = uint16_t(value);
}

KERNEL(dequantize, LinearParams, threads) {
  int64_t i = thread_index();
  if (i >= p.Count) return;
  Code c = code_of(p, i);
  element<float>(p.Floats, i) = (load_integer(p.Integers, p.Type, i) - c.zero) * c.scale;
}

// A Span holds 0. Its bounds are NaN once it has met one.
struct Span {
  float low, high;

  DEVICE void join(Span other) {
    if (other.low < low || other.low != other.low) low = other.low;
    if (other.high > high || other.high != other.high) high = other.high;
  }
};

struct WarpSpans {
  Span of[threads / warp_size];
};

DEVICE Span join_block(Span own) {
  for (int mask = 1; mask < warp_size; mask *= 2) own.join({__shfl_xor_sync(full_mask, own.low, mask), __shfl_xor_sync(full_mask, own.high, mask)});
  WarpSpans& warps = shared<WarpSpans>();
  if (threadIdx.x % warp_size == 0) warps.of[threadIdx.x / warp_size] = own;
  __syncthreads();
  for (Span other : warps.of) own.join(other);
  return own;
}

KERNEL(find_spans, DynamicParams, threads) {
  Span span{0, 0};
#pragma unroll 4
  for (int64_t i = thread_index(); i < p.Count; i += int64_t(gridDim.x) * threads) span.join({element<float>(p.Floats, i), element<float>(p.Floats, i)});
  span = join_block(span);
  if (threadIdx.x == 0) element<Span>(p.Spans, blockIdx.x) = span;
}

KERNEL(quantize_spanned, DynamicParams, threads) {
  Span span = join_block(int(threadIdx.x) < p.SpanCount ? element<Span>(p.Spans, threadIdx.x) : Span{0, 0});
  Code c{1, 0};
  if (span.low != span.high) c.scale = (span.high - span.low) / 255, c.zero = round_between(-span.low / c.scale, 0, 255);
  if (thread_index() == 0) element<float>(p.Scale, 0) = c.scale, element<uint8_t>(p.Zero, 0) = uint8_t(c.zero);
#pragma unroll 4
  for (int64_t i = thread_index(); i < p.Count; i += int64_t(gridDim.x) * threads) {
    element<uint8_t>(p.Bytes, i) = uint8_t(quantized(element<float>(p.Floats, i), c, 0, 255));
  }
}

DEVICE float table_value(const GatherParams& p, Pointer from, int64_t at) {
  if (p.Signed) return element<int8_t>(from, at);
  return element<uint8_t>(from, at * p.Bits / 8) >> (at * p.Bits % 8) & ((1 << p.Bits) - 1);
}

KERNEL(gather_blocks, GatherParams, threads) {
  int64_t i = thread_index(), outer = i;
  if (i >= p.Count) return;
  int64_t inner = take_axis(outer, p.Inner), index = load_index(p.Indices, p.Int32, take_axis(outer, p.Lookups));
  if (index < -p.Length || index >= p.Length) return report_fault(p.Fault, index);
  int64_t at = (outer * p.Length + (index < 0 ? index + p.Length : index)) * p.Inner + inner, line = at;
  int64_t within = take_axis(line, p.Stride), block = take_axis(line, p.Along) / p.Block;
  float zero = p.Zeros ? table_value(p, p.Zeros, (line * p.ZeroBlocks + block) * p.Stride + within) : p.Zero;
  element<float>(p.Y, i) = (table_value(p, p.Table, at) - zero) * element<float>(p.Scales, (line * p.Blocks + block) * p.Stride + within);
}
