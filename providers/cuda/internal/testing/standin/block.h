// Runs a kernel's threads on the host, one at a time, each until it has to wait for others.
#pragma once

#include <cstddef>

#pragma GCC visibility push(default)
namespace standin {

struct Index {
  unsigned x, y, z;
};

extern Index threadIdx, blockIdx, blockDim, gridDim;
extern int lane;

// bfloat16 is set during a kernel whose PTX has the instructions for that type in place of those for float16.
extern bool bfloat16;

// Shared memory is poisoned for each block.
void* shared_variable(const void* key, size_t bytes);
void* shared_memory();

// barrier waits for the block's other threads, which must all come from the same line.
void barrier(int line);

// collective waits for the whole warp, and calls work once with what each lane gave.
void collective(void (*work)(void** lanes), void* mine);

// fail ends the process, naming the kernel and the thread.
[[noreturn]] void fail(const char* why);

void run_grid(const char* name, void (*kernel)(const void*), const void* params, Index grid, Index block, size_t shared_bytes);

} // namespace standin
#pragma GCC visibility pop
