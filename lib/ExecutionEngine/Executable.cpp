//===- Executable.cpp - A compiled program, loaded into this process ------===//

#include "unmat/ExecutionEngine/Executable.h"

#include "Strides.h"
#include "unmat/Analysis/Bytes.h"
#include "unmat/Runtime/DeviceAbi.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;
using namespace mlir::unmat;

Executable::Executable() = default;
Executable::~Executable() = default;

template <typename Pointer>
static llvm::Error lookUp(llvm::orc::LLJIT &jit, const Twine &name,
                          Pointer &pointer) {
  llvm::Expected<llvm::orc::ExecutorAddr> address = jit.lookup(name.str());
  if (!address)
    return address.takeError();
  pointer = address->toPtr<Pointer>();
  return llvm::Error::success();
}

llvm::Error Executable::link(StringRef object, StringRef entry) {
  [[maybe_unused]] static const bool initialized =
      llvm::InitializeNativeTarget();
  // The code has no constructors, so it needs no platform support.
  if (llvm::Error error =
          llvm::orc::LLJITBuilder()
              .setPlatformSetUp(llvm::orc::setUpInactivePlatform)
              .create()
              .moveInto(jit))
    return error;
  // The session would print the cause of a failure, and return only its effect.
  auto causes = std::make_shared<std::string>();
  jit->getExecutionSession().setErrorReporter(
      [causes](llvm::Error error) { *causes += toString(std::move(error)); });
  if (llvm::Error error =
          jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
    return error;
  if (llvm::Error error = lookUp(*jit, entry + "_run", runFunction))
    return llvm::createStringError(toString(std::move(error)) + " " + *causes);
  consumeError(lookUp(*jit, abi::kDeviceCodeName, deviceCode));
  if (deviceCode)
    consumeError(lookUp(*jit, abi::kUsesCublasName, cublasMark));
  return joinErrors(lookUp(*jit, entry + "_prepare", prepareFunction),
                    lookUp(*jit, entry + "_errors", messages));
}

llvm::Expected<std::unique_ptr<Executable>>
Executable::load(const Program &program, StringRef object,
                 std::optional<int64_t> budget) {
  std::unique_ptr<Executable> executable(new Executable());
  executable->sourceName = program.getSource().getBufferIdentifier();
  executable->budget = budget;
  func::FuncOp entry = program.getEntry();
  for (Type type : entry.getArgumentTypes())
    executable->isTensor.push_back(!type.isIndex());
  for (Type type : entry.getResultTypes())
    executable->resultTypes.push_back(
        {*getArrayElementType(type), cast<ShapedType>(type).getShape().vec()});
  if (llvm::Error error = executable->link(object, entry.getName()))
    return makeError(executable->sourceName, "cannot load the compiled code: " +
                                                 toString(std::move(error)));
  return executable;
}

llvm::Error unmat::makeEngineError(std::optional<Failure> failure) {
  if (!failure)
    return llvm::Error::success();
  return llvm::make_error<EngineError>(static_cast<ErrorKind>(failure->kind),
                                       std::move(failure->text));
}

llvm::Error Executable::toError(int32_t status) const {
  return makeEngineError(checkStatus(sourceName, status, messages));
}

llvm::Expected<Call> Executable::prepare(ArrayRef<InputType> inputs) const {
  Call call;
  for (const InputType &input : getDenseInputs(inputs))
    llvm::append_range(call.extents, input.extents);
  for (auto [input, hasBuffer] : llvm::zip_equal(inputs, isTensor)) {
    if (!hasBuffer)
      continue;
    call.offsets.push_back(getBufferOffset(input));
    call.inputBytes.push_back(getSpannedBytes(input).value_or(0));
  }
  call.results = resultTypes;
  Shape resultExtents;
  for (const Call::Result &result : call.results)
    llvm::append_range(resultExtents, result.shape);

  if (llvm::Error error = toError(prepareFunction(
          call.extents.data(), resultExtents.data(), &call.workspace)))
    return error;
  auto next = resultExtents.begin();
  for (Call::Result &result : call.results)
    for (int64_t &extent : result.shape)
      extent = *next++;

  if (llvm::Error error =
          makeEngineError(checkBudget(sourceName, call.workspace, budget)))
    return error;
  return call;
}

llvm::Error Executable::run(const Call &call, ArrayRef<Array> inputs,
                            ArrayRef<Array> results, Executor &executor) const {
  SmallVector<void *, 16> addresses;
  for (auto [input, hasBuffer] : llvm::zip_equal(inputs, isTensor))
    if (hasBuffer)
      addresses.push_back(input.getData());
  for (const Array &result : results)
    addresses.push_back(result.getData());
  return run(call, addresses.data(), executor);
}

llvm::Error Executable::run(const Call &call, void *const *addresses,
                            Executor &executor) const {
  if (deviceCode)
    return makeError(sourceName, "the program was compiled for a GPU",
                     ErrorKind::Input);
  if (!executor.reserve(call.workspace, budget)) {
    double bytes = static_cast<double>(call.workspace.shared) +
                   static_cast<double>(call.workspace.perThread);
    return makeError(sourceName,
                     "cannot allocate a workspace of " + formatBytes(bytes) +
                         "; a budget may find a smaller plan",
                     ErrorKind::OutOfMemory);
  }
  SmallVector<void *, 16> buffers(
      ArrayRef(addresses, call.offsets.size() + call.results.size()));
  for (auto [offset, buffer] : llvm::zip_first(call.offsets, buffers))
    buffer = static_cast<std::byte *>(buffer) - offset;
  return toError(
      executor.run(runFunction, call.extents.data(), buffers.data()));
}
