// What the provider never calls, but other code in the same process does: contexts of its own, and plain copies.
#include "state.h"

using namespace standin;

// A context is never deleted, so that no later one has its address.
CUresult cuCtxCreate(CUcontext* context, unsigned, CUdevice device) {
  ENTER(false);
  if (CUresult status = cuDeviceGet(&device, device)) return status;
  return cuCtxPushCurrent(*context = new CUctx_st{device});
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  Entry entry(__func__);
  *context = entry.status ? nullptr : current_context();
  return entry.status == CUDA_ERROR_INVALID_CONTEXT ? CUDA_SUCCESS : entry.status;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER(false);
  cuCtxPopCurrent(nullptr);
  return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) {
  ENTER(false);
  CUcontext primary, current;
  if (CUresult status = cuDevicePrimaryCtxRetain(&primary, context->device)) return status;
  if (context == primary) return CUDA_ERROR_INVALID_CONTEXT;
  return cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context ? cuCtxPopCurrent(nullptr) : CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  ENTER();
  if (!on_device(reinterpret_cast<void*>(to), bytes)) return CUDA_ERROR_INVALID_VALUE;
  return cuMemcpy(to, reinterpret_cast<CUdeviceptr>(from), bytes);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  ENTER();
  if (!on_device(reinterpret_cast<void*>(from), bytes)) return CUDA_ERROR_INVALID_VALUE;
  return cuMemcpy(reinterpret_cast<CUdeviceptr>(to), from, bytes);
}
