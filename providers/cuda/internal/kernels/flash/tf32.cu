#include "tensor.cuh"

#if __CUDA_ARCH__ >= 800
KERNEL(attend_tf32_32, AttentionParams, tileThreads, 3) { attend<float, 32>(p); }
KERNEL(attend_tf32_64, AttentionParams, tileThreads, 3) { attend<float, 64>(p); }
KERNEL(attend_tf32_128, AttentionParams, tileThreads) { attend<float, 128>(p); }
#endif
