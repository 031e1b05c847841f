// Each reduction is a state that none() starts, of() makes of one term, and merge() joins to another.
#include "row.cuh"

struct SumReducer : Sum {
  static DEVICE SumReducer none() { return {{0.0f}}; }
  static DEVICE SumReducer of(const ReduceParams&, float x, int64_t) { return {{x}}; }
  DEVICE float result() const { return value; }
};

struct MaxReducer : Max {
  static DEVICE MaxReducer none() { return {{-infinity()}}; }
  static DEVICE MaxReducer of(const ReduceParams&, float x, int64_t) { return {{x}}; }
  DEVICE float result() const { return value; }
};

// ProductReducer is in float64 because a part of it may be out of range when the whole is not.
struct ProductReducer {
  double value;
  static DEVICE ProductReducer none() { return {1.0}; }
  static DEVICE ProductReducer of(const ReduceParams&, float x, int64_t) { return {x}; }
  DEVICE void merge(ProductReducer other) { value *= other.value; }
  DEVICE float result() const { return float(value); }
};

// LogSumExp leaves the maximum's own term of 1 out of the sum, which would round away tiny ones.
struct LogSumExp {
  Max maximum;
  float rest;
  static DEVICE LogSumExp none() { return {{-infinity()}, 0.0f}; }
  static DEVICE LogSumExp of(const ReduceParams&, float x, int64_t) { return {{x}, 0.0f}; }
  DEVICE void merge(LogSumExp other) {
    float gap = maximum.value - other.maximum.value, factor = expf(-fabsf(gap));
    maximum.merge(other.maximum);
    rest = gap != gap ? 0.0f : gap > 0 ? rest + (1.0f + other.rest) * factor : other.rest + (1.0f + rest) * factor;
  }
  DEVICE float result() const { return maximum.value + log1pf(rest); }
};

// ArgMaxReducer finds the largest term, which is any NaN. Of equals the lowest order wins: the index, or its negative.
struct ArgMaxReducer {
  int64_t order;
  float value;
  static DEVICE ArgMaxReducer none() { return {0x7fffffffffffffff, -infinity()}; }
  static DEVICE ArgMaxReducer of(const ReduceParams& p, float x, int64_t at) { return {p.Last ? -at : at, x}; }
  DEVICE void merge(ArgMaxReducer other) {
    bool mine_nan = value != value, other_nan = other.value != other.value;
    bool equal = other.value == value || (mine_nan && other_nan);
    if (equal ? other.order < order : other_nan || other.value > value) *this = other;
  }
};

template <class State> DEVICE void finish(const ReduceParams& p, const Row& row, State state) {
  float x = state.result();
  switch (p.Post) {
  case PostNegate: x = -x; break;
  case PostMean: x /= float(p.Terms); break;
  case PostSqrt: x = sqrtf(x); break;
  case PostLog: x = logf(x); break;
  }
  row.put(p.Y, 0, x);
}

DEVICE void finish(const ReduceParams& p, const Row& row, ArgMaxReducer best) {
  *row.first<int64_t>(p.Y) = p.Last ? -best.order : best.order;
}

template <class State> DEVICE void reduce(const ReduceParams& p) {
  static_assert(sizeof(State) <= stateBytes, "the scratch memory is too small");
  Row row(p.Rows);
  State state = State::none(), *partials = static_cast<State*>(p.Partials);
  auto take = [&](float x, int64_t at) {
    x = p.Pre == PreSquare ? x * x : p.Pre == PreAbs ? fabsf(x) : p.Pre == PreNegate ? -x : x;
    state.merge(State::of(p, x, at));
  };
  int64_t from = blockIdx.y * p.SplitLength, to = min(from + p.SplitLength, row.length);
  if (p.Merges) {
#pragma unroll 2
    for (int split_index = row.rank; split_index < int(row.length); split_index += row.size) state.merge(partials[split_index * p.Rows.Count + row.index]);
  } else if (p.X.Half) {
    row.each<Half>(p.X, from, to, take);
  } else {
    row.each<float>(p.X, from, to, take);
  }
  state = row.all_reduce(state);
  if (!row.is_leader) return;
  if (gridDim.y > 1) partials[blockIdx.y * p.Rows.Count + row.index] = state;
  else finish(p, row, state);
}

KERNEL(reduce_sum, ReduceParams, maxThreads) { reduce<SumReducer>(p); }
KERNEL(reduce_max, ReduceParams, maxThreads) { reduce<MaxReducer>(p); }
KERNEL(reduce_product, ReduceParams, maxThreads) { reduce<ProductReducer>(p); }
KERNEL(reduce_log_sum_exp, ReduceParams, maxThreads) { reduce<LogSumExp>(p); }
KERNEL(reduce_argmax, ReduceParams, maxThreads) { reduce<ArgMaxReducer>(p); }
