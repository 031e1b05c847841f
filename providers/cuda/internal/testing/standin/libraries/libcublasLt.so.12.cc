// cuBLASLt's matrix product, as its documentation describes it.
#include "reference.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

using namespace reference;
using standin::counted;

#define ENTER_LIBRARY()           \
  standin::Entry entry(__func__); \
  if (entry.status) return CUBLAS_STATUS_INTERNAL_ERROR

namespace {

struct Layout {
  cudaDataType type;
  int64_t rows, columns, ld, batch_stride = 0;
  int32_t batch = 1;

  int64_t span() const { return (batch - 1) * batch_stride + (columns - 1) * ld + rows; }
  int64_t at(int64_t member, int64_t row, int64_t column) const { return member * batch_stride + column * ld + row; }
};

struct Operation {
  cublasComputeType_t compute;
  int32_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  void* bias = nullptr;
};

struct Preference {
  uint64_t workspace = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK, alignments[4] = {256, 256, 256, 256};
};

// An Algorithm serves only the problem that it was chosen for, and needs all the alignment that it was promised.
struct Algorithm {
  uint64_t problem, workspace;
  uint32_t alignments[4], bias_alignment;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

struct Problem {
  Operation operation;
  Layout a, b, c, d;

  int64_t depth() const { return operation.transpose_a ? a.rows : a.columns; }
  bool has(uint32_t part) const { return operation.epilogue & part; }
  uint64_t hash() const {
    uint64_t sum = operation.epilogue;
    for (const Layout& l : {a, b, c, d}) {
      for (int64_t n : {l.rows, l.columns, l.ld, l.batch_stride, int64_t(l.batch), int64_t(l.type)}) sum = sum * 1000003 + n;
    }
    return sum;
  }
};

Objects<CUcontext> handles;
Objects<Layout> layouts;
Objects<Operation> operations;
Objects<Preference> preferences;

template <class T> cublasStatus_t assign(T& field, const void* value, size_t bytes) {
  REQUIRE(value && bytes == sizeof field);
  std::memcpy(&field, value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

Problem gather(cublasLtHandle_t handle, const void* operation, const void* a, const void* b, const void* c, const void* d) {
  REQUIRE(handles.find(handle) && *handles.find(handle) == standin::current_context());
  REQUIRE(operations.find(operation) && layouts.find(a) && layouts.find(b) && layouts.find(c) && layouts.find(d));
  Problem p{*operations.find(operation), *layouts.find(a), *layouts.find(b), *layouts.find(c), *layouts.find(d)};
  const Operation& o = p.operation;
  for (int32_t transpose : {o.transpose_a, o.transpose_b}) REQUIRE(transpose == CUBLAS_OP_N || transpose == CUBLAS_OP_T);
  for (const Layout& l : {p.a, p.b, p.c, p.d}) REQUIRE(l.type == p.d.type && l.batch == p.d.batch && l.batch > 0 && l.batch_stride >= 0);
  REQUIRE((o.transpose_a ? p.a.columns : p.a.rows) == p.d.rows && (o.transpose_b ? p.b.rows : p.b.columns) == p.d.columns);
  REQUIRE((o.transpose_b ? p.b.columns : p.b.rows) == p.depth() && p.c.rows == p.d.rows && p.c.columns == p.d.columns);
  REQUIRE(o.compute == CUBLAS_COMPUTE_32F || p.d.type == CUDA_R_32F);
  const std::set<uint32_t> known = {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU,
                                    CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS};
  REQUIRE(known.count(o.epilogue) && p.has(CUBLASLT_EPILOGUE_BIAS) == (o.bias != nullptr));
  return p;
}

void compute(const Problem& p, float alpha, Elements a, Elements b, float beta, Elements c, Elements d) {
  const Operation& o = p.operation;
  bool tf32 = o.compute == CUBLAS_COMPUTE_32F_FAST_TF32 || counted("libraries round");
  bool biased = o.bias && !counted("libraries err"), keeps_nan = !counted("libraries lose NaN");
  for (int64_t member = 0; member < p.d.batch; member++) {
    Rows left(p.d.rows, p.depth(), tf32, [&](int64_t i, int64_t k) { return a.get(o.transpose_a ? p.a.at(member, k, i) : p.a.at(member, i, k)); });
    Rows right(p.d.columns, p.depth(), tf32, [&](int64_t j, int64_t k) { return b.get(o.transpose_b ? p.b.at(member, j, k) : p.b.at(member, k, j)); });
    multiply(left, right, [&](int64_t i, int64_t j, float x) {
      x *= alpha;
      if (beta != 0) x += beta * c.get(p.c.at(member, i, j));
      if (biased) x += Elements{o.bias, d.half}.get(i);
      if (p.has(CUBLASLT_EPILOGUE_RELU)) x = relu(x, keeps_nan);
      if (p.has(CUBLASLT_EPILOGUE_GELU)) x *= 0.5f * (1 + std::tanh(0.79788456f * (x + 0.044715f * x * x * x)));
      d.put(p.d.at(member, i, j), x);
    });
  }
}

} // namespace

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  ENTER_LIBRARY();
  REQUIRE(!standin::outside_capture());
  handles.add(handle, standin::current_context());
  return CUBLAS_STATUS_SUCCESS;
}

#define DESTROY(function, Handle, objects) \
  cublasStatus_t function(Handle handle) { \
    standin::Entry entry(__func__);        \
    objects.destroy(handle);               \
    return CUBLAS_STATUS_SUCCESS;          \
  }

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  standin::Entry entry(__func__);
  handles.destroy(handle);
  return standin::synchronize_device() ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

DESTROY(cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t, operations)
DESTROY(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t, layouts)
DESTROY(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t, preferences)

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute, cudaDataType_t scale) {
  ENTER_LIBRARY();
  REQUIRE((compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_FAST_TF32) && scale == CUDA_R_32F);
  operations.add(operation, {compute});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t name, const void* value, size_t bytes) {
  ENTER_LIBRARY();
  auto o = operations.find(operation);
  REQUIRE(o);
  switch (name) {
  case CUBLASLT_MATMUL_DESC_TRANSA: return assign(o->transpose_a, value, bytes);
  case CUBLASLT_MATMUL_DESC_TRANSB: return assign(o->transpose_b, value, bytes);
  case CUBLASLT_MATMUL_DESC_EPILOGUE: return assign(o->epilogue, value, bytes);
  case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return assign(o->bias, value, bytes);
  default: standin::fail("an unknown attribute of a product");
  }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows, uint64_t columns, int64_t ld) {
  ENTER_LIBRARY();
  REQUIRE((type == CUDA_R_32F || type == CUDA_R_16F) && rows > 0 && columns > 0 && ld >= int64_t(rows));
  layouts.add(layout, {type, int64_t(rows), int64_t(columns), ld});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name, const void* value, size_t bytes) {
  ENTER_LIBRARY();
  auto l = layouts.find(layout);
  REQUIRE(l);
  switch (name) {
  case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return assign(l->batch, value, bytes);
  case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return assign(l->batch_stride, value, bytes);
  default: standin::fail("an unknown attribute of a layout");
  }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  ENTER_LIBRARY();
  preferences.add(preference, {});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference, cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  ENTER_LIBRARY();
  auto p = preferences.find(preference);
  REQUIRE(p);
  switch (name) {
  case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return assign(p->workspace, value, bytes);
  case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return assign(p->reductions, value, bytes);
  case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return assign(p->alignments[0], value, bytes);
  case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return assign(p->alignments[1], value, bytes);
  case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return assign(p->alignments[2], value, bytes);
  case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return assign(p->alignments[3], value, bytes);
  default: standin::fail("an unknown preference");
  }
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                                              cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted, cublasLtMatmulHeuristicResult_t results[], int* count) {
  ENTER_LIBRARY();
  Problem p = gather(handle, operation, a, b, c, d);
  auto wish = preferences.find(preference);
  REQUIRE(wish && wanted > 0 && wish->reductions == CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  *count = 0;
  if (counted("libraries decline")) return CUBLAS_STATUS_NOT_SUPPORTED;
  uintptr_t bias = uintptr_t(p.operation.bias) | 256;
  Algorithm algorithm{p.hash(), std::min<uint64_t>(p.depth() > 64 ? 1000 : 0, wish->workspace), {}, uint32_t(bias & -bias)};
  std::copy_n(wish->alignments, 4, algorithm.alignments);
  std::memset(results, 0xff, sizeof *results);
  std::memcpy(&results->algo, &algorithm, sizeof algorithm);
  results->workspaceSize = algorithm.workspace, results->state = CUBLAS_STATUS_SUCCESS, *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha_at, const void* a_at,
                              cublasLtMatrixLayout_t a_layout, const void* b_at, cublasLtMatrixLayout_t b_layout, const void* beta_at,
                              const void* c_at, cublasLtMatrixLayout_t c_layout, void* d_at, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* chosen, void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  ENTER_LIBRARY();
  Problem p = gather(handle, operation, a_layout, b_layout, c_layout, d_layout);
  REQUIRE(chosen && alpha_at && beta_at && stream);
  Algorithm algorithm;
  std::memcpy(&algorithm, chosen, sizeof algorithm);
  REQUIRE(algorithm.problem == p.hash() && workspace_bytes >= algorithm.workspace && usable_workspace(workspace, workspace_bytes));
  auto elements = [&](const void* start) { return Elements{const_cast<void*>(start), p.d.type == CUDA_R_16F}; };
  Elements a = elements(a_at), b = elements(b_at), c = elements(c_at), d = elements(d_at);
  REQUIRE(a.usable(p.a.span(), algorithm.alignments[0]) && b.usable(p.b.span(), algorithm.alignments[1]));
  REQUIRE(c.usable(p.c.span(), algorithm.alignments[2]) && d.usable(p.d.span(), algorithm.alignments[3]));
  REQUIRE(!p.operation.bias || elements(p.operation.bias).usable(p.d.rows, algorithm.bias_alignment));
  REQUIRE(d_at != a_at && d_at != b_at && (d_at != c_at || p.c.ld == p.d.ld));
  float alpha = *static_cast<const float*>(alpha_at), beta = *static_cast<const float*>(beta_at);
  CUresult status = standin::enqueue(stream, [=] {
    standin::count("cuBLASLt products", 1);
    if (workspace_bytes) std::memset(workspace, 0xff, workspace_bytes);
    compute(p, alpha, a, b, beta, c, d);
  });
  return status ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}
