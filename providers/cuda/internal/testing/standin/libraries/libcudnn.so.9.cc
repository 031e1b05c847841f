// cuDNN's graph API for a forward convolution and what may follow it, as its documentation describes it.
#include "reference.h"

#pragma GCC visibility push(default)
#include <cudnn_graph.h>
#pragma GCC visibility pop

using namespace reference;
using standin::counted;

#define ENTER_LIBRARY()           \
  standin::Entry entry(__func__); \
  if (entry.status) return CUDNN_STATUS_INTERNAL_ERROR

namespace {

struct Handle {
  CUcontext context;
  cudaStream_t stream;
};

struct Engine {
  std::vector<int32_t> numerics, behavior;
  bool sound, supports = true;
  int64_t workspace = 1000;

  bool tensor_cores() const { return std::count(numerics.begin(), numerics.end(), CUDNN_NUMERICAL_NOTE_TENSOR_CORE); }
};

using Name = cudnnBackendAttributeName_t;
using Numbers = std::vector<int64_t>;

struct Descriptor {
  cudnnBackendDescriptorType_t kind;
  bool final = false;
  std::map<Name, Numbers> numbers;
  std::map<Name, double> reals;
  std::map<Name, std::vector<std::shared_ptr<Descriptor>>> links;
  // A heuristic has the engines that it offers. A configuration, an engine and a plan have one.
  std::vector<Engine> engines;

  bool has(Name name) const { return numbers.count(name) || reals.count(name) || links.count(name); }
  int64_t number(Name name) const { return numbers.at(name).at(0); }
  double real(Name name, double otherwise) const { return reals.count(name) ? reals.at(name) : otherwise; }
  const Descriptor& link(Name name) const { return *links.at(name).at(0); }
  const Numbers& dims() const { return numbers.at(CUDNN_ATTR_TENSOR_DIMENSIONS); }
  int64_t id() const { return number(CUDNN_ATTR_TENSOR_UNIQUE_ID); }
  bool is_virtual() const { return has(CUDNN_ATTR_TENSOR_IS_VIRTUAL) && number(CUDNN_ATTR_TENSOR_IS_VIRTUAL); }
};

Objects<Handle> handles;
Objects<Descriptor> descriptors;

struct Rule {
  cudnnBackendDescriptorType_t owner;
  cudnnBackendAttributeType_t type;
  // count is 0 if it may be any. A descriptor in the attribute is of the kind target, or any if that is -1.
  int count;
  bool required;
  int target = -1;
};

#define KIND(name) CUDNN_BACKEND_##name##_DESCRIPTOR
#define RULE(name, owner, type, ...) {CUDNN_ATTR_##name, {KIND(owner), CUDNN_TYPE_##type, __VA_ARGS__}}

const std::map<Name, Rule> rules = {
    RULE(TENSOR_DATA_TYPE, TENSOR, DATA_TYPE, 1, true),
    RULE(TENSOR_DIMENSIONS, TENSOR, INT64, 4, true),
    RULE(TENSOR_STRIDES, TENSOR, INT64, 4, true),
    RULE(TENSOR_UNIQUE_ID, TENSOR, INT64, 1, true),
    RULE(TENSOR_BYTE_ALIGNMENT, TENSOR, INT64, 1, true),
    RULE(TENSOR_IS_VIRTUAL, TENSOR, BOOLEAN, 1, false),
    RULE(CONVOLUTION_COMP_TYPE, CONVOLUTION, DATA_TYPE, 1, true),
    RULE(CONVOLUTION_CONV_MODE, CONVOLUTION, CONVOLUTION_MODE, 1, true),
    RULE(CONVOLUTION_SPATIAL_DIMS, CONVOLUTION, INT64, 1, true),
    RULE(CONVOLUTION_PRE_PADDINGS, CONVOLUTION, INT64, 2, true),
    RULE(CONVOLUTION_POST_PADDINGS, CONVOLUTION, INT64, 2, true),
    RULE(CONVOLUTION_DILATIONS, CONVOLUTION, INT64, 2, true),
    RULE(CONVOLUTION_FILTER_STRIDES, CONVOLUTION, INT64, 2, true),
    RULE(POINTWISE_MODE, POINTWISE, POINTWISE_MODE, 1, true),
    RULE(POINTWISE_MATH_PREC, POINTWISE, DATA_TYPE, 1, true),
    RULE(POINTWISE_NAN_PROPAGATION, POINTWISE, NAN_PROPOGATION, 1, false),
    RULE(POINTWISE_RELU_LOWER_CLIP, POINTWISE, DOUBLE, 1, false),
    RULE(POINTWISE_RELU_UPPER_CLIP, POINTWISE, DOUBLE, 1, false),
    RULE(POINTWISE_RELU_LOWER_CLIP_SLOPE, POINTWISE, DOUBLE, 1, false),
    RULE(OPERATION_CONVOLUTION_FORWARD_ALPHA, OPERATION_CONVOLUTION_FORWARD, FLOAT, 1, true),
    RULE(OPERATION_CONVOLUTION_FORWARD_BETA, OPERATION_CONVOLUTION_FORWARD, FLOAT, 1, true),
    RULE(OPERATION_CONVOLUTION_FORWARD_CONV_DESC, OPERATION_CONVOLUTION_FORWARD, BACKEND_DESCRIPTOR, 1, true, KIND(CONVOLUTION)),
    RULE(OPERATION_CONVOLUTION_FORWARD_X, OPERATION_CONVOLUTION_FORWARD, BACKEND_DESCRIPTOR, 1, true, KIND(TENSOR)),
    RULE(OPERATION_CONVOLUTION_FORWARD_W, OPERATION_CONVOLUTION_FORWARD, BACKEND_DESCRIPTOR, 1, true, KIND(TENSOR)),
    RULE(OPERATION_CONVOLUTION_FORWARD_Y, OPERATION_CONVOLUTION_FORWARD, BACKEND_DESCRIPTOR, 1, true, KIND(TENSOR)),
    RULE(OPERATION_POINTWISE_PW_DESCRIPTOR, OPERATION_POINTWISE, BACKEND_DESCRIPTOR, 1, true, KIND(POINTWISE)),
    RULE(OPERATION_POINTWISE_XDESC, OPERATION_POINTWISE, BACKEND_DESCRIPTOR, 1, true, KIND(TENSOR)),
    RULE(OPERATION_POINTWISE_BDESC, OPERATION_POINTWISE, BACKEND_DESCRIPTOR, 1, false, KIND(TENSOR)),
    RULE(OPERATION_POINTWISE_YDESC, OPERATION_POINTWISE, BACKEND_DESCRIPTOR, 1, true, KIND(TENSOR)),
    RULE(OPERATION_POINTWISE_ALPHA1, OPERATION_POINTWISE, FLOAT, 1, false),
    RULE(OPERATION_POINTWISE_ALPHA2, OPERATION_POINTWISE, FLOAT, 1, false),
    RULE(OPERATIONGRAPH_HANDLE, OPERATIONGRAPH, HANDLE, 1, true),
    RULE(OPERATIONGRAPH_OPS, OPERATIONGRAPH, BACKEND_DESCRIPTOR, 0, true),
    RULE(ENGINEHEUR_MODE, ENGINEHEUR, HEUR_MODE, 1, true),
    RULE(ENGINEHEUR_OPERATION_GRAPH, ENGINEHEUR, BACKEND_DESCRIPTOR, 1, true, KIND(OPERATIONGRAPH)),
    RULE(EXECUTION_PLAN_HANDLE, EXECUTION_PLAN, HANDLE, 1, true),
    RULE(EXECUTION_PLAN_ENGINE_CONFIG, EXECUTION_PLAN, BACKEND_DESCRIPTOR, 1, true, KIND(ENGINECFG)),
    RULE(VARIANT_PACK_UNIQUE_IDS, VARIANT_PACK, INT64, 0, true),
    RULE(VARIANT_PACK_DATA_POINTERS, VARIANT_PACK, VOID_PTR, 0, true),
    RULE(VARIANT_PACK_WORKSPACE, VARIANT_PACK, VOID_PTR, 1, true),
};

bool is_ours(int64_t handle) {
  auto found = handles.find(reinterpret_cast<void*>(handle));
  return found && found->context == standin::current_context();
}

struct Convolution {
  const Descriptor &x, &w, &y, &how;
  const Numbers &pads, &strides, &dilations;

  explicit Convolution(const Descriptor& d)
      : x(d.link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X)), w(d.link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W)),
        y(d.link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y)), how(d.link(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC)),
        pads(how.numbers.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS)), strides(how.numbers.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES)),
        dilations(how.numbers.at(CUDNN_ATTR_CONVOLUTION_DILATIONS)) {}

  int64_t groups() const { return x.dims()[1] / w.dims()[1]; }
};

void check_convolution(const Descriptor& d) {
  Convolution c(d);
  REQUIRE(d.reals.at(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA) == 1 && d.reals.at(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA) == 0);
  REQUIRE(c.how.number(CUDNN_ATTR_CONVOLUTION_COMP_TYPE) == CUDNN_DATA_FLOAT && c.how.number(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) == 2);
  REQUIRE(c.how.number(CUDNN_ATTR_CONVOLUTION_CONV_MODE) == CUDNN_CROSS_CORRELATION);
  REQUIRE(c.pads == c.how.numbers.at(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS));
  REQUIRE(c.x.number(CUDNN_ATTR_TENSOR_DATA_TYPE) == c.w.number(CUDNN_ATTR_TENSOR_DATA_TYPE));
  const Numbers &x = c.x.dims(), &w = c.w.dims(), &y = c.y.dims();
  REQUIRE(x[0] == y[0] && w[0] == y[1] && x[1] % w[1] == 0 && w[0] % c.groups() == 0);
  for (int i : {0, 1}) {
    REQUIRE(c.pads[i] >= 0 && c.strides[i] > 0 && c.dilations[i] > 0);
    REQUIRE(y[2 + i] == 1 + (x[2 + i] + 2 * c.pads[i] - (w[2 + i] - 1) * c.dilations[i] - 1) / c.strides[i]);
  }
}

void check_tensor(const Descriptor& t) {
  const Numbers& d = t.dims();
  int64_t type = t.number(CUDNN_ATTR_TENSOR_DATA_TYPE);
  REQUIRE(*std::min_element(d.begin(), d.end()) > 0 && (type == CUDNN_DATA_FLOAT || (type == CUDNN_DATA_HALF && !t.is_virtual())));
  REQUIRE(t.numbers.at(CUDNN_ATTR_TENSOR_STRIDES) == Numbers({d[1] * d[2] * d[3], 1, d[1] * d[3], d[1]}));
}

// check_graph accepts a convolution alone, or with a residual, a bias and perhaps ReLU, in that order.
void check_graph(const Descriptor& graph) {
  const auto& operations = graph.links.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  REQUIRE(is_ours(graph.number(CUDNN_ATTR_OPERATIONGRAPH_HANDLE)) && operations.size() != 2 && operations.size() <= 4);
  REQUIRE(operations[0]->kind == KIND(OPERATION_CONVOLUTION_FORWARD));
  Convolution c(*operations[0]);
  const Descriptor* last = &c.y;
  int64_t type = c.x.number(CUDNN_ATTR_TENSOR_DATA_TYPE);
  std::set<int64_t> ids = {c.x.id()};
  REQUIRE(ids.insert(c.w.id()).second && ids.insert(c.y.id()).second);
  for (size_t i = 1; i < operations.size(); i++) {
    const Descriptor& o = *operations[i];
    REQUIRE(o.kind == KIND(OPERATION_POINTWISE) && last->is_virtual() && o.link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC).id() == last->id());
    const Descriptor& function = o.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    REQUIRE(function.number(CUDNN_ATTR_POINTWISE_MODE) == (i < 3 ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD));
    REQUIRE(function.number(CUDNN_ATTR_POINTWISE_MATH_PREC) == CUDNN_DATA_FLOAT && o.real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, 1) == 1);
    REQUIRE(o.has(CUDNN_ATTR_OPERATION_POINTWISE_BDESC) == (i < 3));
    if (i < 3) {
      const Descriptor& b = o.link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
      REQUIRE(b.dims() == (i == 1 ? c.y.dims() : Numbers{1, c.y.dims()[1], 1, 1}) && b.number(CUDNN_ATTR_TENSOR_DATA_TYPE) == type);
      REQUIRE(!b.is_virtual() && ids.insert(b.id()).second);
    } else {
      REQUIRE(function.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0) == 0 && function.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0) == 0);
      REQUIRE(function.real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, INFINITY) > 3e38);
      REQUIRE(function.has(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION) && function.number(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION) == CUDNN_PROPAGATE_NAN);
    }
    last = &o.link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    REQUIRE(last->dims() == c.y.dims() && ids.insert(last->id()).second);
  }
  REQUIRE(!last->is_virtual() && last->number(CUDNN_ATTR_TENSOR_DATA_TYPE) == type);
}

// offer puts first the engines that a caller must pass over.
std::vector<Engine> offer(const Descriptor& graph) {
  if (counted("libraries decline")) return {};
  std::vector<int32_t> fast;
  if (standin::arch_of(standin::current_context()->device) >= 80) fast = {CUDNN_NUMERICAL_NOTE_TENSOR_CORE};
  std::vector<Engine> engines = {{fast, {CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION}, false}};
  if (graph.links.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).size() > 1 && counted("libraries decline fusion")) return engines;
  for (const auto& notes : {fast, {}}) {
    for (int32_t note : {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
                         CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION, CUDNN_NUMERICAL_NOTE_FFT, CUDNN_NUMERICAL_NOTE_WINOGRAD}) {
      engines.push_back({notes, {}, false});
      engines.back().numerics.push_back(note);
    }
    engines.push_back({notes, {}, false, false});
    engines.push_back({notes, {}, false, true, int64_t(8) << 30});
    engines.push_back({notes, {CUDNN_BEHAVIOR_NOTE_SUPPORTS_CUDA_GRAPH_NATIVE_API}, true});
  }
  return engines;
}

struct Operands {
  Elements x, w, y, residual, bias;
  float residual_scale;
  bool relu, tf32;
};

void convolve(const Convolution& c, const Operands& o) {
  const Numbers &x = c.x.dims(), &w = c.w.dims(), &y = c.y.dims();
  int64_t in = w[1], out = w[0] / c.groups(), taps = w[2] * w[3], pixels = y[2] * y[3];
  bool biased = o.bias.start && !counted("libraries err"), keeps_nan = !counted("libraries lose NaN");
  // sources has where each tap of each pixel starts in an image, or -1.
  Numbers sources;
  for (int64_t i = 0; i < pixels * taps; i++) {
    int64_t line = i / taps / y[3] * c.strides[0] + i % taps / w[3] * c.dilations[0] - c.pads[0];
    int64_t place = i / taps % y[3] * c.strides[1] + i % taps % w[3] * c.dilations[1] - c.pads[1];
    sources.push_back(line >= 0 && line < x[2] && place >= 0 && place < x[3] ? (line * x[3] + place) * x[1] : -1);
  }
  for (int64_t group = 0; group < c.groups(); group++) {
    Rows filters(out, taps * in, o.tf32, [&](int64_t filter, int64_t k) { return o.w.get((group * out + filter) * taps * in + k); });
    for (int64_t image = 0; image < x[0]; image++) {
      Rows patches(pixels, taps * in, o.tf32, [&](int64_t pixel, uint32_t k) {
        int64_t source = sources[pixel * taps + k / uint32_t(in)];
        return source < 0 ? 0 : o.x.get(image * x[1] * x[2] * x[3] + source + group * in + k % uint32_t(in));
      });
      multiply(patches, filters, [&](int64_t pixel, int64_t filter, float sum) {
        int64_t channel = group * out + filter, at = (image * pixels + pixel) * y[1] + channel;
        if (o.residual_scale != 0) sum += o.residual_scale * o.residual.get(at);
        if (biased) sum += o.bias.get(channel);
        o.y.put(at, o.relu ? relu(sum, keeps_nan) : sum);
      });
    }
  }
}

template <class T> cudnnStatus_t give(const std::vector<T>& values, int64_t room, int64_t* count, void* to) {
  REQUIRE(count && (room == 0 || to));
  *count = room ? std::min<int64_t>(room, values.size()) : values.size();
  std::copy_n(values.begin(), room ? *count : 0, static_cast<T*>(to));
  return CUDNN_STATUS_SUCCESS;
}

// give_engines fills descriptors that the caller has created.
cudnnStatus_t give_engines(const Descriptor& from, cudnnBackendDescriptorType_t kind, int64_t room, int64_t* count, void* to) {
  REQUIRE(count && (room == 0 || to));
  *count = room ? std::min<int64_t>(room, from.engines.size()) : from.engines.size();
  for (int64_t i = 0; i < std::min(room, *count); i++) {
    auto d = descriptors.find(static_cast<void**>(to)[i]);
    REQUIRE(d && d->kind == kind && !d->final);
    d->final = true, d->links = from.links, d->engines = {from.engines[i]};
  }
  return CUDNN_STATUS_SUCCESS;
}

} // namespace

size_t cudnnGetVersion() { return CUDNN_VERSION; }
size_t cudnnGetCudartVersion() { return CUDART_VERSION; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  ENTER_LIBRARY();
  REQUIRE(!standin::outside_capture());
  handles.add(handle, {standin::current_context(), nullptr});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  ENTER_LIBRARY();
  REQUIRE(is_ours(int64_t(handle)));
  handles.find(handle)->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  standin::Entry entry(__func__);
  handles.destroy(handle);
  return standin::synchronize_device() ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, cudnnBackendDescriptor_t* descriptor) {
  ENTER_LIBRARY();
  descriptors.add(descriptor, {kind});
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  standin::Entry entry(__func__);
  descriptors.destroy(descriptor);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, Name name, cudnnBackendAttributeType_t type, int64_t count,
                                       const void* values) {
  ENTER_LIBRARY();
  auto d = descriptors.find(descriptor);
  REQUIRE(d && !d->final && !d->has(name) && rules.count(name) && values && count > 0);
  const Rule& rule = rules.at(name);
  REQUIRE(rule.owner == d->kind && rule.type == type && (rule.count == 0 || rule.count == count));
  for (int64_t i = 0; i < count; i++) {
    switch (type) {
    case CUDNN_TYPE_FLOAT: d->reals[name] = *static_cast<const float*>(values); break;
    case CUDNN_TYPE_DOUBLE: d->reals[name] = *static_cast<const double*>(values); break;
    case CUDNN_TYPE_BOOLEAN: d->numbers[name] = {*static_cast<const bool*>(values)}; break;
    case CUDNN_TYPE_HANDLE:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_INT64: d->numbers[name].push_back(static_cast<const int64_t*>(values)[i]); break;
    case CUDNN_TYPE_BACKEND_DESCRIPTOR: {
      auto other = descriptors.find(static_cast<void* const*>(values)[i]);
      REQUIRE(other && other->final && (rule.target < 0 || rule.target == other->kind));
      d->links[name].push_back(other);
      break;
    }
    default: d->numbers[name] = {*static_cast<const int32_t*>(values)};
    }
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  ENTER_LIBRARY();
  auto d = descriptors.find(descriptor);
  REQUIRE(d && !d->final);
  for (const auto& [name, rule] : rules) REQUIRE(rule.owner != d->kind || !rule.required || d->has(name));
  switch (d->kind) {
  case KIND(TENSOR): check_tensor(*d); break;
  case KIND(OPERATION_CONVOLUTION_FORWARD): check_convolution(*d); break;
  case KIND(OPERATIONGRAPH): check_graph(*d); break;
  case KIND(ENGINEHEUR):
    REQUIRE(d->number(CUDNN_ATTR_ENGINEHEUR_MODE) == CUDNN_HEUR_MODE_A);
    standin::count("cuDNN heuristics", 1);
    d->engines = offer(d->link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
    break;
  case KIND(EXECUTION_PLAN):
    REQUIRE(is_ours(d->number(CUDNN_ATTR_EXECUTION_PLAN_HANDLE)) && !standin::outside_capture());
    d->engines = d->link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).engines;
    if (!d->engines[0].supports) return CUDNN_STATUS_NOT_SUPPORTED;
    break;
  default: break;
  }
  d->final = true;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t const descriptor, Name name, cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t* count, void* to) {
  ENTER_LIBRARY();
  auto d = descriptors.find(descriptor);
  REQUIRE(d && d->final);
  auto is = [&](Name its_name, cudnnBackendDescriptorType_t kind, cudnnBackendAttributeType_t its_type) {
    return name == its_name && d->kind == kind && type == its_type;
  };
  if (is(CUDNN_ATTR_ENGINEHEUR_RESULTS, KIND(ENGINEHEUR), CUDNN_TYPE_BACKEND_DESCRIPTOR)) return give_engines(*d, KIND(ENGINECFG), room, count, to);
  if (is(CUDNN_ATTR_ENGINECFG_ENGINE, KIND(ENGINECFG), CUDNN_TYPE_BACKEND_DESCRIPTOR)) return give_engines(*d, KIND(ENGINE), room, count, to);
  if (is(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, KIND(ENGINE), CUDNN_TYPE_NUMERICAL_NOTE)) return give(d->engines[0].numerics, room, count, to);
  if (is(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, KIND(ENGINE), CUDNN_TYPE_BEHAVIOR_NOTE)) return give(d->engines[0].behavior, room, count, to);
  REQUIRE(is(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, KIND(EXECUTION_PLAN), CUDNN_TYPE_INT64));
  return give(Numbers{d->engines[0].workspace}, room, count, to);
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executable, cudnnBackendDescriptor_t variant) {
  ENTER_LIBRARY();
  auto plan = descriptors.find(executable), pack = descriptors.find(variant);
  REQUIRE(plan && plan->final && plan->kind == KIND(EXECUTION_PLAN) && pack && pack->final && pack->kind == KIND(VARIANT_PACK));
  REQUIRE(is_ours(int64_t(handle)) && plan->number(CUDNN_ATTR_EXECUTION_PLAN_HANDLE) == int64_t(handle) && handles.find(handle)->stream);
  const Engine& engine = plan->engines[0];
  void* workspace = reinterpret_cast<void*>(pack->number(CUDNN_ATTR_VARIANT_PACK_WORKSPACE));
  REQUIRE(engine.sound && usable_workspace(workspace, engine.workspace));
  const Numbers &ids = pack->numbers.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS), &addresses = pack->numbers.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  auto operations = plan->link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).links.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  bool fused = operations.size() > 1;
  REQUIRE(ids.size() == addresses.size() && ids.size() == (fused ? 5 : 3));
  auto bind = [&](const Descriptor& t) {
    size_t i = std::find(ids.begin(), ids.end(), t.id()) - ids.begin();
    REQUIRE(i < ids.size());
    Elements e{reinterpret_cast<void*>(addresses[i]), t.number(CUDNN_ATTR_TENSOR_DATA_TYPE) == CUDNN_DATA_HALF};
    REQUIRE(e.usable(t.dims()[0] * t.dims()[1] * t.dims()[2] * t.dims()[3], t.number(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)));
    return e;
  };
  Convolution c(*operations[0]);
  Operands o{bind(c.x), bind(c.w), bind(fused ? operations.back()->link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC) : c.y)};
  REQUIRE(o.y.start != o.x.start);
  if (fused) {
    o.residual = bind(operations[1]->link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
    o.residual_scale = operations[1]->real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1);
    o.bias = bind(operations[2]->link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC));
    REQUIRE(operations[2]->real(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 1) == 1);
  }
  o.relu = operations.size() == 4, o.tf32 = engine.tensor_cores() || counted("libraries round");
  CUresult status = standin::enqueue(handles.find(handle)->stream, [=, alive = std::weak_ptr(plan), bytes = engine.workspace] {
    if (alive.expired()) standin::fail("a plan of cuDNN's was destroyed before its work was done");
    standin::count("cuDNN convolutions", 1);
    std::memset(workspace, 0xff, bytes);
    convolve(Convolution(*operations[0]), o);
  });
  return status ? CUDNN_STATUS_EXECUTION_FAILED : CUDNN_STATUS_SUCCESS;
}
