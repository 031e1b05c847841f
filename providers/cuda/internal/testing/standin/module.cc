// Modules and launches. PTX is not run: its first lines name the source, which is compiled for the host.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "state.h"

using namespace standin;

bool standin::bfloat16;

struct CUmod_st {
  std::string ptx;
  void* library;
  CUcontext context;
};

struct CUfunc_st {
  std::string name;
  void (*entry)(const void*);
  CUcontext context;
  size_t param_bytes, most_threads, most_shared;
  bool bfloat16;
};

namespace {

size_t number_after(const std::string& text, const std::string& prefix, size_t from = 0) {
  size_t at = text.find(prefix, from);
  return at == text.npos ? 0 : std::strtoul(&text[at + prefix.size()], nullptr, 10);
}

std::string own_folder() {
  Dl_info info;
  dladdr(reinterpret_cast<void*>(own_folder), &info);
  std::string path = info.dli_fname;
  return path.substr(0, path.rfind('/'));
}

} // namespace

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  ENTER();
  if (count != 2 || options[0] != CU_JIT_ERROR_LOG_BUFFER || options[1] != CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  auto refuse = [&](const char* why) {
    std::snprintf(static_cast<char*>(values[0]), reinterpret_cast<size_t>(values[1]), "%s", why);
    return CUDA_ERROR_INVALID_PTX;
  };
  std::string ptx = static_cast<const char*>(image);
  char source[128], hash[64];
  int arch = number_after(ptx, "\n.target sm_");
  if (std::sscanf(ptx.c_str(), "%*[^\n] // source %127[a-z0-9_./] %63[0-9a-f]", source, hash) != 2) return refuse("it names no source");
  if (arch > arch_of(current_context()->device)) return refuse("it is for a newer GPU");
  std::string target = std::string(hash) + ".sm" + std::to_string(arch) + ".so", folder = own_folder();
  if (std::system(("'" + folder + "/compile' " + source + " " + std::to_string(arch) + " " + target).c_str())) return refuse("it does not compile for the host");
  void* library = dlopen((folder + "/" + target).c_str(), RTLD_NOW);
  if (!library) return refuse(dlerror());
  *module = new CUmod_st{ptx, library, current_context()};
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  ENTER();
  size_t at = module->ptx.find(".entry " + std::string(name) + "(");
  void* symbol = dlsym(module->library, name);
  if (at == module->ptx.npos || !symbol) return CUDA_ERROR_NOT_FOUND;
  *function = new CUfunc_st{name, reinterpret_cast<void (*)(const void*)>(symbol), module->context,
                            number_after(module->ptx, "_param_0[", at), number_after(module->ptx, ".maxntid ", at), 48 << 10,
                            module->ptx.find(".bf16") != module->ptx.npos};
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ENTER();
  int limit;
  cuDeviceGetAttribute(&limit, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, function->context->device);
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > limit) return CUDA_ERROR_INVALID_VALUE;
  function->most_shared = value;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared,
                        CUstream stream, void** params, void** extra) {
  ENTER();
  if (f->context != current_context()) return CUDA_ERROR_INVALID_HANDLE;
  size_t threads = size_t(bx) * by * bz;
  if (!gx || !gy || !gz || gx >> 31 || gy > 65535 || gz > 65535 || !threads || threads > f->most_threads || threads > 1024 || bz > 64 ||
      shared > f->most_shared || extra) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  std::vector<uint64_t> copy(f->param_bytes / 8 + 1);
  std::memcpy(copy.data(), params[0], f->param_bytes);
  return enqueue(stream, [=] {
    count("kernels", 1), count("kernel " + f->name, 1);
    bfloat16 = f->bfloat16;
    run_grid(f->name.c_str(), f->entry, copy.data(), {gx, gy, gz}, {bx, by, bz}, shared);
  });
}
