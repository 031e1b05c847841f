// Streams, events and graphs.
#include <map>
#include <memory>
#include <set>

#include "state.h"

using namespace standin;

struct CUevent_st {
  CUstream stream;
  // reached is set by the work that the last record queued.
  std::shared_ptr<bool> reached;
};

struct CUgraphExec_st {
  std::shared_ptr<CUgraph_st> graph;
};

namespace {

std::set<CUstream> streams;
std::map<CUcontext, CUstream_st> defaults;
thread_local CUstream capturing;

// resolve returns null for a stream that does not exist in the current context.
CUstream resolve(CUstream stream) {
  if (!stream || stream == CU_STREAM_LEGACY) return &defaults[current_context()];
  return streams.count(stream) && stream->context == current_context() ? stream : nullptr;
}

void drain(CUstream stream, const bool* until = nullptr) {
  if (stream->pending.empty()) return;
  Access access;
  while (!stream->pending.empty() && !(until && *until)) {
    auto work = std::move(stream->pending.front());
    stream->pending.pop_front();
    work();
  }
}

} // namespace

namespace standin {

CUresult enqueue(CUstream stream, std::function<void()> work) {
  if (!(stream = resolve(stream))) return CUDA_ERROR_INVALID_HANDLE;
  if (stream->capture_broken) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (stream->capture) {
    stream->capture->work.push_back(std::move(work));
  } else {
    stream->pending.push_back(std::move(work));
  }
  return CUDA_SUCCESS;
}

CUresult outside_capture() {
  if (!capturing) return CUDA_SUCCESS;
  capturing->capture_broken = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult synchronize_device() {
  CUresult status = CUDA_SUCCESS;
  for (CUstream stream : streams) {
    if (resolve(stream) && stream->capture) stream->capture_broken = true, status = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  }
  return status;
}

} // namespace standin

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  ENTER();
  if (flags != CU_STREAM_NON_BLOCKING) return CUDA_ERROR_INVALID_VALUE;
  streams.insert(*stream = new CUstream_st{current_context(), {}, nullptr, false});
  count("live", 1);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  ENTER();
  if (!stream || !resolve(stream)) return CUDA_ERROR_INVALID_HANDLE;
  drain(stream);
  streams.erase(stream);
  delete stream;
  count("live", -1);
  return CUDA_SUCCESS;
}

// The work is done even when a test makes this fail, as it is once a GPU has reported an error.
CUresult cuStreamSynchronize(CUstream stream) {
  Entry entry(__func__);
  if (entry.status == CUDA_ERROR_INVALID_CONTEXT || entry.status == CUDA_ERROR_NOT_INITIALIZED) return entry.status;
  if (CUresult status = outside_capture()) return status;
  if (!(stream = resolve(stream))) return CUDA_ERROR_INVALID_HANDLE;
  drain(stream);
  return entry.status;
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  ENTER();
  if (flags != CU_EVENT_DEFAULT && flags != CU_EVENT_DISABLE_TIMING) return CUDA_ERROR_INVALID_VALUE;
  *event = new CUevent_st{};
  count("live", 1);
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  ENTER();
  delete event;
  count("live", -1);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER();
  *event = {resolve(stream), std::make_shared<bool>()};
  return enqueue(stream, [reached = event->reached] { *reached = true; });
}

// The stand-in has no meaningful time. It answers with a number that varies, so that any choice may be made.
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  ENTER();
  if (!start->reached || !end->reached) return CUDA_ERROR_INVALID_HANDLE;
  *milliseconds = 1 + counted(__func__) * 7 % 5;
  return *start->reached && *end->reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER();
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(stream, [e = *event] {
    if (e.reached && !*e.reached) drain(e.stream, e.reached.get());
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  ENTER();
  if (!stream || !resolve(stream) || mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) return CUDA_ERROR_INVALID_VALUE;
  if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
  stream->capture = new CUgraph_st, capturing = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  Entry entry(__func__);
  if (!stream || stream != capturing) return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  std::unique_ptr<CUgraph_st> captured(stream->capture);
  bool broken = stream->capture_broken || entry.status;
  stream->capture = nullptr, stream->capture_broken = false, capturing = nullptr;
  *graph = broken ? nullptr : captured.release();
  count("live", !broken);
  return broken ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) {
  ENTER();
  if (!graph || flags != 0) return CUDA_ERROR_INVALID_VALUE;
  *executable = new CUgraphExec_st{std::make_shared<CUgraph_st>(*graph)};
  count("live", 1), count("graphs", 1);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  ENTER();
  return enqueue(stream, [graph = executable->graph] {
    for (auto& work : graph->work) work();
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  ENTER();
  delete graph;
  count("live", -1);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  ENTER();
  delete executable;
  count("live", -1), count("graphs", -1);
  return CUDA_SUCCESS;
}
