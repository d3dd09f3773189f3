//===- Compiled.cpp - Runs a function as compiled code, and checks the run ===//

#include "Compiled.h"

#include "Compare.h"
#include "unmat/Analysis/Bytes.h"

#include <cstring>

using namespace mlir;
using namespace mlir::unmat;
using llvm::createStringError;

llvm::Expected<std::unique_ptr<Program>>
unmat::planAhead(Program &program, const CompileOptions &options) {
  auto plan = planProgram(program, options);
  if (!plan)
    return plan.takeError();
  std::string text;
  llvm::raw_string_ostream stream(text);
  (*plan)->print(stream, OpPrintingFlags().enableDebugInfo());
  return Program::parse(llvm::MemoryBuffer::getMemBufferCopy(text, "plan"),
                        program.getEntry().getName());
}

llvm::Expected<CompiledFunction::Prepared>
CompiledFunction::prepare(ArrayRef<InputType> types,
                          const std::string &budget) {
  if (!engines.contains(budget)) {
    CompileOptions budgeted = options;
    budgeted.budget = budget;
    llvm::Expected<Engine> engine =
        Engine::create(budgeted, /*cacheFolder=*/"");
    if (!engine)
      return engine.takeError();
    engines.try_emplace(budget, std::move(*engine));
  }
  auto executable = engines.find(budget)->second.compile(program, types);
  if (!executable)
    return executable.takeError();
  llvm::Expected<Call> call = (*executable)->prepare(types);
  if (!call)
    return call.takeError();
  return Prepared{*executable, *call, parseBytes(budget)};
}

llvm::Expected<CompiledFunction::Prepared>
CompiledFunction::prepareOrRetry(ArrayRef<InputType> types) {
  llvm::Expected<Prepared> prepared = prepare(types, options.budget);
  if (prepared || !runOptions.mayRefuseBudget)
    return prepared;
  std::string refusal = toString(prepared.takeError());
  StringRef rest =
      StringRef(refusal).split("the smallest budget that would do is ").second;
  int64_t smallest = 0;
  if (rest.consumeInteger(10, smallest) ||
      smallest <= parseBytes(options.budget))
    return createStringError(refusal);
  llvm::Expected<Prepared> retried = prepare(types, std::to_string(smallest));
  if (!retried)
    return createStringError("the smallest budget, " + Twine(smallest) +
                             ", fails too: " + toString(retried.takeError()));
  return retried;
}

static Array allocate(ElementType type, const Shape &shape, Guard guard) {
  std::optional<Array> array = Array::allocate(type, shape, guard);
  if (!array)
    llvm::reportFatalUsageError("cannot allocate " +
                                Twine(formatType(type, shape)));
  return *array;
}

llvm::Error CompiledFunction::runOnDevice(const Prepared &prepared,
                                          ArrayRef<Array> inputs,
                                          ArrayRef<Array> results) {
  const Executable *key = prepared.executable.get();
  if (!loaded.contains(key)) {
    auto executable =
        DeviceExecutable::load(prepared.executable, runOptions.device);
    if (!executable)
      return executable.takeError();
    loaded.emplace(key, std::move(*executable));
  }
  auto uploaded = UploadedCall::upload(loaded.at(key), prepared.call, inputs);
  Executor executor(1);
  if (llvm::Error error =
          uploaded ? uploaded->run(executor) : uploaded.takeError())
    return error;
  return uploaded->download(results);
}

llvm::Expected<SmallVector<Array>>
CompiledFunction::runOnce(const Prepared &prepared, ArrayRef<Array> inputs,
                          unsigned threads, Guard guard) {
  SmallVector<Array> copies, results;
  for (const Array &input : inputs) {
    copies.push_back(allocate(input.getElementType(), input.getShape(), guard));
    std::memcpy(copies.back().getData(), input.getData(), input.getNumBytes());
  }
  for (const Call::Result &result : prepared.call.results)
    results.push_back(allocate(result.elementType, result.shape, guard));

  Executor executor(static_cast<int>(threads), guard);
  if (llvm::Error error = runOptions.device
                              ? runOnDevice(prepared, copies, results)
                              : prepared.executable->run(prepared.call, copies,
                                                         results, executor))
    return error;
  int64_t workspaceBytes = runOptions.device ? prepared.call.workspace.shared
                                             : executor.getWorkspaceBytes();
  if (!haveSameBits(inputs, copies))
    return createStringError("the run changed an input");
  for (std::optional<int64_t> bound :
       {prepared.budget, runOptions.maxWorkspace})
    if (bound && workspaceBytes > *bound)
      return createStringError("with " + formatCount(threads, "thread") +
                               " the workspace takes " + Twine(workspaceBytes) +
                               " bytes, over its bound of " + Twine(*bound));
  return results;
}

llvm::Expected<SmallVector<Array>>
CompiledFunction::run(ArrayRef<Array> inputs) {
  SmallVector<InputType> types;
  for (auto [input, type] :
       llvm::zip_equal(inputs, program.getEntry().getArgumentTypes()))
    types.push_back(InputType::of("input", input, type));
  llvm::Expected<Prepared> prepared = prepareOrRetry(types);
  if (!prepared)
    return prepared.takeError();

  SmallVector<Array> first;
  for (auto [turn, threads] : llvm::enumerate(runOptions.threads)) {
    llvm::Expected<SmallVector<Array>> results = runOnce(
        *prepared, inputs, threads, turn % 2 ? Guard::Before : Guard::After);
    if (!results)
      return results;
    if (turn == 0)
      first = *results;
    else if (!haveSameBits(first, *results))
      return runOptions.device
                 ? createStringError("the bits differ between two runs")
                 : createStringError("the bits differ between " +
                                     Twine(runOptions.threads.front()) +
                                     " and " + formatCount(threads, "thread"));
  }
  return first;
}
