#include "tensor.cuh"

#if __CUDA_ARCH__ >= 800
KERNEL(attend_half_32, AttentionParams, tileThreads, 3) { attend<Half, 32>(p); }
KERNEL(attend_half_64, AttentionParams, tileThreads, 3) { attend<Half, 64>(p); }
KERNEL(attend_half_128, AttentionParams, tileThreads) { attend<Half, 128>(p); }
#endif
