#include "block.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

// swap_stacks saves the registers that a call must keep, and goes on from another stack.
extern "C" void swap_stacks(void** save, void* resume);
asm(R"(
  .text
  .hidden swap_stacks
swap_stacks:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
)");

namespace standin {

Index threadIdx, blockIdx, blockDim, gridDim;
int lane;

namespace {

constexpr size_t page = 4096, stack_bytes = 64 << 10, static_limit = 48 << 10, dynamic_limit = 256 << 10;

enum State { fresh, ready, at_warp, at_barrier, done };

struct Thread {
  State state;
  Index index;
  char* stack;
  void *top, *offer;
  void (*work)(void**);
  int line;
};

struct Variable {
  const void* key;
  char* memory;
  size_t bytes;
};

const char* kernel_name = "no kernel";
void (*kernel_entry)(const void*);
const void* kernel_params;
std::vector<Thread> threads;
Thread* current;
void* scheduler;
std::vector<char*> idle_stacks;
std::vector<Variable> variables;
char* dynamic_memory;

// guarded returns the end of memory that has an unreadable page on either side.
char* guarded(size_t bytes) {
  char* start = static_cast<char*>(mmap(nullptr, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  if (start == MAP_FAILED || mprotect(start + page, bytes, PROT_READ | PROT_WRITE)) fail("the host is out of memory");
  return start + page + bytes;
}

void suspend(State state) {
  current->state = state;
  swap_stacks(&current->top, scheduler);
}

void start() {
  kernel_entry(kernel_params);
  suspend(done);
}

void resume(Thread& t, int index) {
  if (t.state == fresh) {
    // Stacks start at different offsets, or they would all share a few sets of the cache.
    static size_t made;
    if (idle_stacks.empty()) idle_stacks.push_back(guarded(stack_bytes) - made++ % 61 * 320);
    t.stack = idle_stacks.back();
    idle_stacks.pop_back();
    void** top = reinterpret_cast<void**>(t.stack) - 8;
    top[6] = reinterpret_cast<void*>(start);
    top[7] = nullptr;
    t.top = top;
  }
  current = &t, threadIdx = t.index, lane = index % 32;
  swap_stacks(&scheduler, t.top);
  if (t.state == done) idle_stacks.push_back(t.stack);
}

// run_warp returns when each lane is at a barrier or done.
void run_warp(Thread* lanes, int count, bool backwards) {
  for (;;) {
    int waiting = 0;
    for (int step = 0; step < count; step++) {
      int i = backwards ? count - 1 - step : step;
      if (lanes[i].state == fresh || lanes[i].state == ready) resume(lanes[i], i);
      waiting += lanes[i].state == at_warp;
    }
    if (waiting == 0) return;
    void* offers[32];
    for (int i = 0; i < 32; i++) {
      if (waiting < 32 || lanes[i].work != lanes[0].work) fail("only part of a warp reached an operation of the whole warp");
      offers[i] = lanes[i].offer, lanes[i].state = ready;
    }
    lanes[0].work(offers);
  }
}

// The order of the threads alternates, so that a missing barrier shows whichever of them writes.
void run_block(bool backwards) {
  int count = threads.size(), warps = (count + 31) / 32;
  for (Thread& t : threads) t.state = fresh;
  for (int line = -1; line != 0;) {
    for (int step = 0; step < warps; step++) {
      int first = 32 * (backwards ? warps - 1 - step : step);
      run_warp(&threads[first], count - first < 32 ? count - first : 32, backwards);
    }
    line = 0;
    for (Thread& t : threads) {
      if (t.state != at_barrier) continue;
      if (line != 0 && t.line != line) fail("threads wait at different barriers");
      line = t.line, t.state = ready;
    }
  }
}

} // namespace

void fail(const char* why) {
  std::fprintf(stderr, "stand-in for the CUDA driver: %s (%s, block %u %u %u, thread %u %u %u)\n", why, kernel_name, blockIdx.x,
               blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z);
  std::abort();
}

void* shared_variable(const void* key, size_t bytes) {
  size_t total = bytes;
  for (const Variable& v : variables) {
    if (v.key == key) return v.memory;
    total += v.bytes;
  }
  static std::vector<char*> ends;
  if (total > static_limit) fail("the shared variables take more than 48 KiB");
  if (ends.size() == variables.size()) ends.push_back(guarded(static_limit));
  variables.push_back({key, ends[variables.size()] - (bytes + 15) / 16 * 16, bytes});
  return std::memset(variables.back().memory, 0xff, bytes);
}

void* shared_memory() { return dynamic_memory; }

void barrier(int line) {
  current->line = line;
  suspend(at_barrier);
}

void collective(void (*work)(void**), void* mine) {
  current->work = work, current->offer = mine;
  suspend(at_warp);
}

void run_grid(const char* name, void (*kernel)(const void*), const void* params, Index grid, Index block, size_t shared_bytes) {
  static char* dynamic_end = guarded(dynamic_limit);
  static unsigned blocks_run;
  kernel_name = name, kernel_entry = kernel, kernel_params = params, gridDim = grid, blockDim = block;
  dynamic_memory = dynamic_end - (shared_bytes + 15) / 16 * 16;
  threads.resize(block.x * block.y * block.z);
  for (unsigned i = 0; i < threads.size(); i++) threads[i].index = {i % block.x, i / block.x % block.y, i / block.x / block.y};
  uint64_t blocks = uint64_t(grid.x) * grid.y * grid.z;
  bool backwards = blocks_run % 2;
  for (uint64_t step = 0; step < blocks; step++) {
    uint64_t i = backwards ? blocks - 1 - step : step;
    blockIdx = {unsigned(i % grid.x), unsigned(i / grid.x % grid.y), unsigned(i / grid.x / grid.y)};
    variables.clear();
    std::memset(dynamic_memory, 0xff, shared_bytes);
    run_block(blocks_run++ % 2);
  }
  kernel_name = "no kernel";
}

} // namespace standin
