#include "interpret.cuh"

// Four blocks to a multiprocessor leave 64 registers, with which older GPUs would spill.
KERNEL(chain32, chainParams, maxThreads, __CUDA_ARCH__ >= 800 ? 4 : 3) { interpret<uint32_t, int32_t, vectors32>(p); }
