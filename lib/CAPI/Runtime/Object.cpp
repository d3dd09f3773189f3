//===- Object.cpp - Calling code that was compiled ahead of time ----------===//

#include "Handles.h"
#include "unmat/Runtime/Processor.h"

#include <algorithm>

using namespace mlir::unmat;
using namespace mlir::unmat::capi;

namespace {

/// One call of an object, at the input sizes in the caller's struct.
class ObjectCall {
public:
  ObjectCall(const UnmatObject &object, const void *sizes)
      : object(object), sizes(static_cast<const int64_t *>(sizes)) {}

  /// Checks the sizes, and finds those of the results and the workspace.
  std::optional<Failure> prepare();
  /// Writes what `prepare` found to the caller's struct.
  void describe(int64_t *destination) const;
  UnmatError run(UnmatExecutor executor, const void *const *buffers) const;

private:
  std::optional<Failure> checkObject() const;
  std::optional<Failure> checkInputs();
  std::string formatInputs() const;
  std::vector<BufferRule> getBufferRules() const;

  std::span<const UnmatObjectValue> getInputs() const {
    return {object.values, static_cast<size_t>(object.numInputs)};
  }
  std::span<const UnmatObjectValue> getResults() const {
    return {object.values + object.numInputs,
            static_cast<size_t>(object.numResults)};
  }
  std::optional<int64_t> getBudget() const {
    return object.budget < 0 ? std::nullopt : std::optional(object.budget);
  }
  int64_t getThreads() const { return sizes[numInputExtents]; }
  int64_t getFirstResultExtent() const { return numInputExtents + 1; }

  const UnmatObject &object;
  const int64_t *sizes;
  int64_t numInputExtents = 0;
  std::vector<int64_t> resultExtents;
  abi::WorkspaceSize workspace{};
};

} // namespace

static std::string formatExtents(std::span<const int64_t> extents) {
  std::string text;
  for (int64_t extent : extents)
    text += (text.empty() ? "" : ", ") +
            (extent == UNMAT_DYNAMIC ? "?" : std::to_string(extent));
  return "[" + text + "]";
}

std::optional<Failure> ObjectCall::checkObject() const {
  if (object.version != UNMAT_OBJECT_VERSION)
    return Failure::at("unmat",
                       "the object is of version " +
                           std::to_string(object.version) +
                           ", but this runtime calls those of version " +
                           std::to_string(UNMAT_OBJECT_VERSION) +
                           "; compile it with the same release of unmat",
                       UnmatErrorProgram);
  std::string missing = listMissingFeatures(object.features);
  if (missing.empty())
    return std::nullopt;
  return Failure::at(object.name,
                     std::string("this machine cannot run code for '") +
                         object.cpu + "': it lacks " + missing,
                     UnmatErrorProgram);
}

std::optional<Failure> ObjectCall::checkInputs() {
  for (const UnmatObjectValue &input : getInputs()) {
    std::span declared(input.extents, input.numExtents);
    std::span given(sizes + numInputExtents, input.numExtents);
    numInputExtents += input.numExtents;
    bool isIndex = input.alignment == 0;
    auto suits = [&](int64_t expected, int64_t extent) {
      return expected == UNMAT_DYNAMIC ? isIndex || extent >= 0
                                       : extent == expected;
    };
    if (!std::ranges::equal(declared, given, suits))
      return Failure::at(object.name,
                         "wrong size: input " +
                             std::to_string(&input - object.values + 1) +
                             " must be " + formatExtents(declared) +
                             ", but is " + formatExtents(given));
  }
  return checkThreads(getThreads());
}

std::string ObjectCall::formatInputs() const {
  std::string text;
  const int64_t *extents = sizes;
  for (const UnmatObjectValue &input : getInputs()) {
    text += (text.empty() ? "" : ", ") +
            formatExtents({extents, extents + input.numExtents});
    extents += input.numExtents;
  }
  return text;
}

std::optional<Failure> ObjectCall::prepare() {
  if (std::optional<Failure> failure = checkObject())
    return failure;
  if (std::optional<Failure> failure = checkInputs())
    return failure;
  for (const UnmatObjectValue &result : getResults())
    resultExtents.resize(resultExtents.size() + result.numExtents);
  int32_t status = reinterpret_cast<abi::PrepareFn>(object.prepare)(
      sizes, resultExtents.data(), &workspace);
  if (std::optional<Failure> failure =
          checkStatus(object.name, status, object.errors)) {
    // The message was written before the dynamic extents were known.
    failure->text += "; the inputs' sizes are " + formatInputs();
    return failure;
  }
  return checkBudget(object.name, workspace, getBudget());
}

void ObjectCall::describe(int64_t *destination) const {
  int64_t *bytes =
      std::ranges::copy(resultExtents, destination + getFirstResultExtent())
          .out;
  *bytes = countWorkspaceBytes(workspace, getBudget(),
                               static_cast<int>(getThreads()));
}

std::vector<BufferRule> ObjectCall::getBufferRules() const {
  std::vector<BufferRule> rules;
  auto add = [&](const char *role, std::span<const UnmatObjectValue> values,
                 const int64_t *extents) {
    for (size_t position = 0; position < values.size(); ++position) {
      const UnmatObjectValue &value = values[position];
      if (value.alignment != 0)
        rules.push_back(BufferRule::of(role, position, value.alignment,
                                       {extents, extents + value.numExtents}));
      extents += value.numExtents;
    }
  };
  add("input", getInputs(), sizes);
  add("result", getResults(), resultExtents.data());
  return rules;
}

UnmatError ObjectCall::run(UnmatExecutor executor,
                           const void *const *buffers) const {
  // The caller has allocated the results by what its struct says.
  if (!std::equal(resultExtents.begin(), resultExtents.end(),
                  sizes + getFirstResultExtent()))
    return wrapFailure(Failure::at(
        object.name,
        "the sizes of the results do not follow from "
        "those of the inputs; prepare the sizes after each change"));
  if (std::optional<Failure> failure = checkBuffers(getBufferRules(), buffers))
    return wrapFailure(*failure);
  return withExecutor(executor, getThreads(), [&](Executor &runner) {
    if (!runner.reserve(workspace, getBudget()))
      return wrapFailure(Failure::at(
          object.name,
          "cannot allocate a workspace of " +
              std::to_string(countWorkspaceBytes(workspace, getBudget(), 1)) +
              " bytes",
          UnmatErrorOutOfMemory));
    int32_t status = runner.run(reinterpret_cast<abi::RunFn>(object.run), sizes,
                                const_cast<void *const *>(buffers));
    std::optional<Failure> failure =
        checkStatus(object.name, status, object.errors);
    return failure ? wrapFailure(*failure) : kSuccess;
  });
}

template <typename Action>
static UnmatError withCall(const UnmatObject *object, const void *sizes,
                           const Action &action) {
  if (!object || !sizes)
    return refuseNull(object ? "the address of the sizes" : "the object");
  return catchAll([&] {
    ObjectCall call(*object, sizes);
    std::optional<Failure> failure = call.prepare();
    return failure ? wrapFailure(*failure) : action(call);
  });
}

UnmatError unmatObjectPrepare(const UnmatObject *object, void *sizes) {
  return withCall(object, sizes, [&](const ObjectCall &call) {
    call.describe(static_cast<int64_t *>(sizes));
    return kSuccess;
  });
}

UnmatError unmatObjectRun(const UnmatObject *object, UnmatExecutor executor,
                          const void *sizes, const void *const *buffers) {
  return withCall(object, sizes, [&](const ObjectCall &call) {
    return call.run(executor, buffers);
  });
}
