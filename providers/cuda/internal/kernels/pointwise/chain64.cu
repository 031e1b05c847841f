#include "interpret.cuh"

KERNEL(chain64, chainParams, maxThreads, 2) { interpret<uint64_t, int64_t, vectors64>(p); }
