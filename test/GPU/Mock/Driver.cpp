//===- Driver.cpp - A stand-in for libcuda --------------------------------===//

#include "Mock.h"
#include "unmat/Emulator/Emulator.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>

using namespace mlir::unmat;
using namespace mock;

struct CUfunc_st {
  DeviceModule *module;
  int64_t number, words, threads;
  int allowedSharedBytes = 48 << 10;
};

struct CUmod_st {
  std::string ptx;
  std::unique_ptr<DeviceModule> code;
  std::deque<CUfunc_st> functions;
};

struct CUevent_st {
  /// How much work had been queued when it was recorded.
  size_t position = 0;
};

struct CUctx_st {
  std::shared_ptr<Device> emulator = createEmulator();
  std::deque<CUmod_st> modules;
  std::map<const std::byte *, std::pair<Memory, int64_t>> allocations;
  int64_t usedBytes = 0;
  std::vector<std::function<CUresult()>> queue;
  size_t finished = 0;
  /// A fault in a kernel stays for good.
  CUresult fault = CUDA_SUCCESS;
};

static CUcontext primary = nullptr;
static bool isInitialized = false;
static thread_local int contextDepth = 0;
static thread_local CUstreamCaptureMode captureMode =
    CU_STREAM_CAPTURE_MODE_GLOBAL;

long mock::getSetting(const std::string &name, long otherwise) {
  const char *value = std::getenv(("MOCK_CUDA_" + name).c_str());
  return value ? std::stol(value) : otherwise;
}

void mock::record(const std::string &line) {
  if (const char *path = std::getenv("MOCK_CUDA_LOG"))
    std::ofstream(path, std::ios::app) << line << "\n";
}

void mock::require(bool holds, const char *rule) {
  if (holds)
    return;
  std::fprintf(stderr, "the mock driver requires %s\n", rule);
  std::abort();
}

void mock::requireContext() { require(contextDepth > 0, "a current context"); }

bool mock::isOnDevice(const void *start, long bytes) {
  const auto *first = static_cast<const std::byte *>(start);
  auto next = primary->allocations.upper_bound(first);
  return getSetting("HOST_MEMORY", 0) ||
         (next != primary->allocations.begin() &&
          first + bytes <=
              std::prev(next)->first + std::prev(next)->second.second);
}

void mock::enqueue(std::function<CUresult()> work) {
  requireContext();
  primary->queue.push_back(std::move(work));
}

static void requireNoCapture() {
  requireContext();
  require(!getSetting("CAPTURING", 0) ||
              captureMode == CU_STREAM_CAPTURE_MODE_RELAXED,
          "no set-up or wait during a capture");
}

static CUresult finish(size_t position) {
  for (; primary->finished < position && !primary->fault; ++primary->finished)
    if (getSetting("EXECUTES", 1))
      primary->fault = primary->queue[primary->finished]();
  return primary->fault;
}

static CUresult allocate(void **start, size_t size) {
  requireNoCapture();
  auto bytes = static_cast<int64_t>(size);
  if (bytes == 0)
    return CUDA_ERROR_INVALID_VALUE;
  Memory memory;
  if (primary->usedBytes + bytes > getSetting("MEMORY", 1L << 30) ||
      primary->emulator->allocate(bytes, memory))
    return CUDA_ERROR_OUT_OF_MEMORY;
  primary->usedBytes += bytes;
  primary->allocations[memory.get()] = {memory, bytes};
  *start = memory.get();
  return CUDA_SUCCESS;
}

static CUresult copy(void *target, const void *source, const void *onDevice,
                     size_t bytes) {
  requireNoCapture();
  require(isOnDevice(onDevice, static_cast<long>(bytes)), "device memory");
  CUresult status = finish(primary->queue.size());
  std::memcpy(target, source, bytes);
  return status;
}

/// Sets `*result`, once the driver is initialised.
template <typename T>
static CUresult answer(T *result, std::type_identity_t<T> value) {
  require(isInitialized, "cuInit first");
  *result = value;
  return CUDA_SUCCESS;
}

// NOLINTBEGIN(readability-identifier-naming): the headers name these.

CUresult cuDriverGetVersion(int *version) {
  *version = static_cast<int>(getSetting("VERSION", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  isInitialized = flags == 0;
  return getSetting("DEVICES", 1) ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  return answer(name, error == CUDA_ERROR_INVALID_PTX ? "CUDA_ERROR_INVALID_PTX"
                                                      : "CUDA_ERROR_OTHER");
}

CUresult cuGetErrorString(CUresult, const char **text) {
  return answer(text, "the mock refuses");
}

CUresult cuDeviceGetCount(int *count) {
  return answer(count, static_cast<int>(getSetting("DEVICES", 1)));
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  require(ordinal < getSetting("DEVICES", 1), "a valid ordinal");
  return answer(device, ordinal);
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  std::snprintf(name, length, "Mock GPU %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice) {
  long capability = getSetting("CAPABILITY", 90);
  std::map<CUdevice_attribute, long> values{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, getSetting("GRID", INT32_MAX)}};
  return answer(value, static_cast<int>(values.at(attribute)));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  primary = primary ? primary : new CUctx_st();
  return answer(context, primary);
}

CUresult cuCtxPushCurrent(CUcontext context) {
  require(context == primary, "the primary context");
  ++contextDepth;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  requireContext();
  --contextDepth;
  return answer(context, primary);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  std::swap(*mode, captureMode);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus *status) {
  requireContext();
  return answer(status, getSetting("CAPTURING", 0)
                            ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                            : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  requireNoCapture();
  std::map<CUjit_option, void *> given;
  for (unsigned option = 0; option < count; ++option)
    given[options[option]] = values[option];
  if (getSetting("REFUSES_PTX", 0)) {
    std::snprintf(
        static_cast<char *>(given.at(CU_JIT_ERROR_LOG_BUFFER)),
        std::bit_cast<size_t>(given.at(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)),
        "line 1 is amiss");
    return CUDA_ERROR_INVALID_PTX;
  }
  CUmod_st &loaded = primary->modules.emplace_back();
  loaded.ptx = static_cast<const char *>(image);
  size_t version = loaded.ptx.find(".version");
  size_t target = loaded.ptx.find(".target sm_");
  require(std::stol(loaded.ptx.substr(target + 11)) <=
              getSetting("CAPABILITY", 90),
          "PTX for this GPU or an older one");
  record("load " + loaded.ptx.substr(version, 12) + " " +
         loaded.ptx.substr(target, 13));
  const char *noMessages = nullptr;
  require(!primary->emulator->load(static_cast<const char *>(image),
                                   &noMessages, loaded.code),
          "code that the emulator can run");
  return answer(module, &loaded);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  requireContext();
  const std::string &ptx = module->ptx;
  size_t start = ptx.find(".entry " + std::string(name) + "(");
  if (start == std::string::npos)
    return CUDA_ERROR_NOT_FOUND;
  int64_t words = 0;
  for (size_t at = start;
       (at = ptx.find(".param ", at + 1)) < ptx.find(')', start); ++words)
    require(ptx.substr(at + 9, 2) == "64", "parameters of 64 bits");
  return answer(
      function,
      &module->functions.emplace_back(CUfunc_st{
          module->code.get(), std::stol(name + std::strlen(abi::kKernelPrefix)),
          words, std::stol(ptx.substr(ptx.find(".maxntid", start) + 8, 8))}));
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *, CUmodule module,
                           const char *name) {
  requireContext();
  if (module->ptx.find(".b8 " + std::string(name) + "[") == std::string::npos)
    return CUDA_ERROR_NOT_FOUND;
  return answer(address, std::bit_cast<CUdeviceptr>(module->code->constants));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  requireContext();
  require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          "a known attribute");
  if (value > getSetting("SHARED", 227 << 10))
    return CUDA_ERROR_INVALID_VALUE;
  return answer(&function->allowedSharedBytes, value);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  if (gridX == 0 || gridX > getSetting("GRID", INT32_MAX) ||
      blockX > function->threads || gridY * gridZ * blockY * blockZ != 1 ||
      extra || static_cast<int>(sharedBytes) > function->allowedSharedBytes)
    return CUDA_ERROR_INVALID_VALUE;
  std::vector<int64_t> words(function->words);
  for (int64_t &word : words)
    std::memcpy(&word, *parameters++, sizeof(word));
  record("launch " + std::to_string(gridX) + " on " +
         std::to_string(std::bit_cast<uintptr_t>(stream)));
  enqueue([=]() mutable {
    std::vector<DeviceRange> ranges;
    for (const auto &[start, allocation] : primary->allocations)
      ranges.push_back({start, allocation.second, /*isWritable=*/true});
    if (getSetting("HOST_MEMORY", 0))
      ranges.push_back({nullptr, INT64_MAX, /*isWritable=*/true});
    primary->emulator->declareBuffers(ranges);
    return function->module->launch(function->number,
                                    {gridX, blockX, sharedBytes}, words, {})
               ? CUDA_ERROR_ILLEGAL_ADDRESS
               : CUDA_SUCCESS;
  });
  return primary->fault;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  void *start = nullptr;
  CUresult status = allocate(&start, bytes);
  *address = std::bit_cast<CUdeviceptr>(start);
  return status;
}

CUresult cuMemFree(CUdeviceptr address) {
  requireNoCapture();
  CUresult status = finish(primary->queue.size());
  require(primary->allocations.erase(std::bit_cast<std::byte *>(address)) == 1,
          "an allocation to free");
  return status;
}

CUresult cuMemHostAlloc(void **start, size_t bytes, unsigned flags) {
  require(flags & CU_MEMHOSTALLOC_DEVICEMAP, "mapped memory");
  return allocate(start, bytes);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *start,
                                   unsigned) {
  requireContext();
  return answer(address, std::bit_cast<CUdeviceptr>(start));
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void *source, size_t bytes) {
  auto *start = std::bit_cast<void *>(target);
  return copy(start, source, start, bytes);
}

CUresult cuMemcpyDtoH(void *target, CUdeviceptr source, size_t bytes) {
  auto *start = std::bit_cast<void *>(source);
  return copy(target, start, start, bytes);
}

CUresult cuEventCreate(CUevent *event, unsigned) {
  requireContext();
  return answer(event, new CUevent_st());
}

CUresult cuEventRecord(CUevent event, CUstream) {
  requireNoCapture();
  return answer(&event->position, primary->queue.size());
}

CUresult cuEventSynchronize(CUevent event) {
  requireNoCapture();
  record("wait with " +
         std::to_string(primary->queue.size() - event->position) + " ahead");
  return finish(event->position);
}

CUresult cuEventDestroy(CUevent event) {
  requireContext();
  delete event;
  return CUDA_SUCCESS;
}

/// For tests, in place of the framework's own wait.
CUresult cuCtxSynchronize() { return finish(primary->queue.size()); }

// NOLINTEND(readability-identifier-naming)
