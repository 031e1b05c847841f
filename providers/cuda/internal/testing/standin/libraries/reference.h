// What the stand-ins for the libraries share. Tests steer them through these figures, when they are not 0:
//
//   "libraries decline"         no problem gets an algorithm or an engine
//   "libraries decline fusion"  cuDNN has only engines that compile a kernel for a graph of several operations
//   "libraries err"             the bias is left out
//   "libraries round"           float32 is rounded to TF32 without leave
//   "libraries lose NaN"        ReLU makes 0 of NaN
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <memory>
#include <set>

#include "../state.h"

namespace reference {

struct Elements {
  void* start;
  bool half;

  size_t size() const { return half ? 2 : 4; }
  float get(int64_t i) const { return half ? float(static_cast<_Float16*>(start)[i]) : static_cast<float*>(start)[i]; }
  void put(int64_t i, float x) const {
    if (half) static_cast<_Float16*>(start)[i] = _Float16(x);
    else static_cast<float*>(start)[i] = x;
  }
  bool usable(int64_t count, size_t alignment) const {
    return uintptr_t(start) % std::max(alignment, size()) == 0 && standin::on_device(start, count * size());
  }
};

inline float to_tf32(float x) {
  uint32_t bits;
  std::memcpy(&bits, &x, 4);
  if (std::isfinite(x)) bits = (bits + 0x1000) & ~0x1fffu;
  std::memcpy(&x, &bits, 4);
  return x;
}

inline float relu(float x, bool keeps_nan) { return x > 0 || (keeps_nan && std::isnan(x)) ? x : 0; }

using Lanes = float __attribute__((vector_size(32)));

// Rows is a matrix with zeros that make it whole tiles.
struct Rows {
  int64_t count, vectors;
  std::vector<Lanes> data;

  template <class Get> Rows(int64_t count, int64_t depth, bool tf32, Get get) : count(count), vectors((depth + 7) / 8), data((count + 3) * vectors) {
    for (int64_t row = 0; row < count; row++) {
      float* to = reinterpret_cast<float*>(data.data() + row * vectors);
      for (int64_t k = 0; k < depth; k++) to[k] = tf32 ? to_tf32(get(row, k)) : get(row, k);
    }
  }
};

// multiply gives put the dot product of each row of a with each row of b.
template <class Put> void multiply(const Rows& a, const Rows& b, Put put) {
  for (int64_t i = 0; i < a.count; i += 4) {
    for (int64_t j = 0; j < b.count; j += 3) {
      Lanes sums[4][3] = {};
      for (int64_t k = 0; k < a.vectors; k++) {
#pragma GCC unroll 12
        for (int t = 0; t < 12; t++) sums[t / 3][t % 3] += a.data[(i + t / 3) * a.vectors + k] * b.data[(j + t % 3) * b.vectors + k];
      }
      for (int t = 0; t < 12; t++) {
        Lanes s = sums[t / 3][t % 3];
        if (i + t / 3 < a.count && j + t % 3 < b.count) put(i + t / 3, j + t % 3, s[0] + s[1] + s[2] + s[3] + s[4] + s[5] + s[6] + s[7]);
      }
    }
  }
}

inline bool usable_workspace(void* start, size_t bytes) { return bytes == 0 || (uintptr_t(start) % 256 == 0 && standin::on_device(start, bytes)); }

// Objects holds those of one type that are alive, so that any other pointer is refused.
template <class T> struct Objects {
  std::map<const void*, std::shared_ptr<T>> alive;

  template <class Handle> void add(Handle* handle, T value) {
    auto object = std::make_shared<T>(std::move(value));
    alive[object.get()] = object;
    *handle = reinterpret_cast<Handle>(object.get());
    standin::count("live", 1);
  }
  std::shared_ptr<T> find(const void* handle) const { return alive.count(handle) ? alive.at(handle) : nullptr; }
  void destroy(const void* handle) {
    if (!alive.erase(handle)) standin::fail("a library was told to destroy something that it does not have");
    standin::count("live", -1);
  }
};

// The callers fall back when a library fails, so a misuse has to end the test instead.
#define REQUIRE(condition) \
  if (!(condition)) standin::fail((std::string(__func__) + " needs " #condition).c_str())

} // namespace reference
