#include "tensor.cuh"

TENSOR_KERNELS(tensor_half, Half)
