// What the parts of the stand-in share. It is compiled against NVIDIA's headers, so that each function
// has their name and signature, and each constant their value.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "block.h"

struct CUctx_st {
  int device;
};

// Work waits on its stream until something synchronises with that, which is the latest that a GPU could do it.
struct CUstream_st {
  CUcontext context;
  std::deque<std::function<void()>> pending;
  CUgraph capture;
  bool capture_broken;
};

struct CUgraph_st {
  std::vector<std::function<void()>> work;
};

#pragma GCC visibility push(default)
namespace standin {

// Entry is held by every function of the API. Its status is a failure that a test has asked for, or
// the lack of a context.
struct Entry {
  explicit Entry(const char* function, bool needs_context = true);
  std::lock_guard<std::recursive_mutex> lock;
  CUresult status = CUDA_SUCCESS;
};

#define ENTER(...)                                \
  standin::Entry entry(__func__, ##__VA_ARGS__);  \
  if (entry.status) return entry.status

CUcontext current_context();
int arch_of(int device);

// count changes a figure that tests read, such as how many objects are live.
void count(const std::string& what, int64_t change);
int64_t counted(const std::string& what);

CUresult enqueue(CUstream stream, std::function<void()> work);
// outside_capture fails, and breaks the capture, if this thread is making one.
CUresult outside_capture();
// synchronize_device fails, and breaks the captures, if any thread is making one in the current context.
CUresult synchronize_device();

// on_device reports whether a range lies within one allocation of the current context.
bool on_device(const void* start, size_t bytes);

// Access makes the device's memory readable while it lives. At other times the host would fault on it.
struct Access {
  Access();
  ~Access();
};

} // namespace standin
#pragma GCC visibility pop
