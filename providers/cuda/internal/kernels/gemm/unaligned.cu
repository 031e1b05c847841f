// Tiles for operands of any strides and alignment.
#include "fma.cuh"

KERNEL(unaligned_float_64x64, gemmParams, tileThreads, 3) { gemm_fma<float, 64, 64, false>(p); }
KERNEL(unaligned_half_64x64, gemmParams, tileThreads, 3) { gemm_fma<Half, 64, 64, false>(p); }
