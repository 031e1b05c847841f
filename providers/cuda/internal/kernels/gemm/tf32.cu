#include "tensor.cuh"

TENSOR_KERNELS(tensor_tf32, float)
