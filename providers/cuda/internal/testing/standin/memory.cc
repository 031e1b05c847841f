// Memory and copies. An allocation starts poisoned, ends near a guard page, and is checked for
// writes past its end when it is freed.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "state.h"

using namespace standin;

namespace {

constexpr size_t page = 4096, alignment = 256;
constexpr int64_t capacity = int64_t(16) << 30;

struct Allocation {
  size_t bytes, mapped;
  char* mapping;
  CUcontext context;
  bool pinned;
  uint64_t id;
};

std::map<const char*, Allocation> allocations;
int accesses;
uint64_t last_id;

size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

const std::pair<const char* const, Allocation>* find(const void* address, size_t bytes) {
  const char* start = static_cast<const char*>(address);
  auto next = allocations.upper_bound(start);
  if (next == allocations.begin()) return nullptr;
  --next;
  return start + bytes <= next->first + next->second.bytes ? &*next : nullptr;
}

void protect(const Allocation& a, bool open) {
  if (mprotect(a.mapping + page, a.mapped, open || a.pinned ? PROT_READ | PROT_WRITE : PROT_NONE)) fail("mprotect failed");
}

// "bytes" counts the device's memory in use. A test adds to it to leave less.
CUresult allocate(void** result, size_t bytes, bool pinned) {
  if (CUresult status = outside_capture()) return status;
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  if (int64_t(bytes) > capacity - (pinned ? 0 : counted("bytes"))) return CUDA_ERROR_OUT_OF_MEMORY;
  Allocation a{bytes, round_up(bytes, page), nullptr, current_context(), pinned, ++last_id};
  a.mapping = static_cast<char*>(mmap(nullptr, a.mapped + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (a.mapping == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  protect(a, true);
  std::memset(a.mapping + page, 0xff, a.mapped);
  protect(a, accesses > 0);
  *result = a.mapping + page + a.mapped - round_up(bytes, alignment);
  allocations[static_cast<char*>(*result)] = a;
  count("live", 1), count("bytes", pinned ? 0 : bytes);
  return CUDA_SUCCESS;
}

// Work that is still queued will fault on the memory: the driver does not promise to wait for it.
CUresult release(void* address, bool pinned) {
  if (CUresult status = outside_capture()) return status;
  auto found = allocations.find(static_cast<char*>(address));
  if (found == allocations.end() || found->second.pinned != pinned) return CUDA_ERROR_INVALID_VALUE;
  const Allocation& a = found->second;
  protect(a, true);
  auto written = [](const char* from, const char* to) { return std::any_of(from, to, [](char c) { return c != char(0xff); }); };
  if (written(a.mapping + page, found->first) || written(found->first + a.bytes, a.mapping + page + a.mapped)) {
    fail("something wrote outside an allocation");
  }
  munmap(a.mapping, a.mapped + 2 * page);
  count("live", -1), count("bytes", pinned ? 0 : -a.bytes);
  allocations.erase(found);
  return CUDA_SUCCESS;
}

bool is_pinned(const void* start, size_t bytes) {
  auto found = find(start, bytes);
  return found && found->second.pinned;
}

void* address(CUdeviceptr p) { return reinterpret_cast<void*>(p); }

uint64_t id_at(const void* address) {
  auto found = find(address, 1);
  return found ? found->second.id : 0;
}

// A copy refers to allocations, and not only to addresses.
CUresult copy_later(const char* kind, void* to, const void* from, size_t bytes, CUstream stream) {
  return enqueue(stream, [=, ids = std::pair(id_at(to), id_at(from))] {
    if (ids != std::pair(id_at(to), id_at(from))) fail("a copy's memory was freed after it was queued or recorded");
    count(kind, bytes), std::memcpy(to, from, bytes);
  });
}

} // namespace

namespace standin {

bool on_device(const void* start, size_t bytes) {
  auto found = find(start, bytes);
  return found && !found->second.pinned && found->second.context == current_context();
}

Access::Access() {
  if (accesses++ > 0) return;
  for (auto& [start, a] : allocations) protect(a, true);
}

Access::~Access() {
  if (--accesses > 0) return;
  for (auto& [start, a] : allocations) protect(a, false);
}

} // namespace standin

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = capacity;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  ENTER();
  *free = capacity - counted("bytes"), *total = capacity;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* result, size_t bytes) {
  ENTER();
  return allocate(reinterpret_cast<void**>(result), bytes, false);
}

CUresult cuMemFree(CUdeviceptr p) {
  ENTER();
  return release(address(p), false);
}

CUresult cuMemHostAlloc(void** result, size_t bytes, unsigned flags) {
  ENTER();
  if (flags != (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) return CUDA_ERROR_INVALID_VALUE;
  return allocate(result, bytes, true);
}

CUresult cuMemFreeHost(void* p) {
  ENTER();
  return release(p, true);
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr p) {
  ENTER();
  auto found = find(address(p), 1);
  if (!found) return CUDA_ERROR_INVALID_VALUE;
  const Allocation& a = found->second;
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT: *static_cast<CUcontext*>(value) = a.context; break;
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *static_cast<unsigned*>(value) = a.pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE; break;
  case CU_POINTER_ATTRIBUTE_BUFFER_ID: *static_cast<unsigned long long*>(value) = a.id; break;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *static_cast<int*>(value) = a.context->device; break;
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *static_cast<const void**>(value) = found->first; break;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *static_cast<size_t*>(value) = a.bytes; break;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

// A copy to the device may return before it has arrived, as the driver's may.
CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  ENTER();
  for (CUdeviceptr side : {to, from}) {
    if (find(address(side), 1) && !find(address(side), bytes)) return CUDA_ERROR_INVALID_VALUE;
  }
  if (!find(address(from), 1)) {
    std::string staged(static_cast<char*>(address(from)), bytes);
    return enqueue(nullptr, [=] { std::memcpy(address(to), staged.data(), bytes); });
  }
  CUresult status = copy_later("copied", address(to), address(from), bytes, nullptr);
  return status || on_device(address(to), 1) ? status : cuStreamSynchronize(nullptr);
}

// The asynchronous copies refuse memory that is not pinned, which the driver would copy slowly.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  ENTER();
  if (!on_device(address(to), bytes) || !is_pinned(from, bytes)) return CUDA_ERROR_INVALID_VALUE;
  return copy_later("uploaded", address(to), from, bytes, stream);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER();
  if (!is_pinned(to, bytes) || !on_device(address(from), bytes)) return CUDA_ERROR_INVALID_VALUE;
  return copy_later("downloaded", to, address(from), bytes, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  ENTER();
  if (!on_device(address(to), bytes) || !on_device(address(from), bytes)) return CUDA_ERROR_INVALID_VALUE;
  return copy_later("copied", address(to), address(from), bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  ENTER();
  if (!on_device(address(to), bytes)) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(stream, [=] { std::memset(address(to), value, bytes); });
}
