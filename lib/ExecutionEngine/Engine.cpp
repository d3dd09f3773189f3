//===- Engine.cpp - Compiles programs for this process --------------------===//

// The cache has two levels. The key of a call, which needs no pass, gives the
// key of its plan. That gives the object, which many calls share.

#include "unmat/ExecutionEngine/Engine.h"

#include "Host.h"
#include "unmat/Analysis/Bytes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::unmat;

Engine::Engine(CompileOptions options, const Target &target,
               StringRef cacheFolder)
    : options(std::move(options)), cache(cacheFolder) {
  settings = cache.makeKey(
      {target.triple, target.cpu, target.features, this->options.budget,
       this->options.strict ? "strict" : "", target.allowsTf32 ? "tf32" : "",
       target.hasCublas ? "cublas" : "", this->options.search});
}

llvm::Expected<Engine> Engine::create(const CompileOptions &options,
                                      StringRef cacheFolder) {
  llvm::Expected<Target> target = checkOptions(options);
  if (!target)
    return target.takeError();
  std::string missing = listMissingFeatures(*target);
  if (!missing.empty() && !target->isGpu())
    return makeError("this machine cannot run code for '" + options.cpu +
                     "': it lacks " + missing);
  return Engine(options, *target, cacheFolder);
}

std::string Engine::makeCallKey(Program &program,
                                ArrayRef<InputType> inputs) const {
  std::string types;
  for (const InputType &input : inputs) {
    types += formatType(input.elementType, input.extents);
    for (int64_t stride : input.strides)
      types += std::to_string(stride) + ",";
  }
  const llvm::MemoryBuffer &source = program.getSource();
  return cache.makeKey({"call", settings, source.getBufferIdentifier(),
                        source.getBuffer(), program.getEntry().getName(),
                        types});
}

std::string Engine::makePlanKey(ModuleOp plan) const {
  // Locations count, since the code has them in its error messages.
  std::string text;
  llvm::raw_string_ostream stream(text);
  plan.print(stream, OpPrintingFlags().enableDebugInfo().printGenericOpForm());
  return cache.makeKey({"plan", settings, text});
}

llvm::Expected<std::shared_ptr<const Executable>>
Engine::load(Program &program, StringRef planKey, StringRef object) {
  auto executable =
      Executable::load(program, object, parseBytes(options.budget));
  if (!executable)
    return executable.takeError();
  return loaded[planKey] = std::move(*executable);
}

std::shared_ptr<const Executable> Engine::find(Program &program,
                                               StringRef planKey) {
  if (std::shared_ptr<const Executable> executable = loaded.lookup(planKey))
    return executable;
  std::optional<std::string> object = cache.load(planKey);
  if (!object)
    return nullptr;
  return expectedToOptional(load(program, planKey, *object)).value_or(nullptr);
}

llvm::Expected<std::shared_ptr<const Executable>>
Engine::compile(Program &program, ArrayRef<InputType> inputs) {
  if (llvm::Error error = program.checkInputs(inputs))
    return error;
  std::string callKey = makeCallKey(program, inputs);
  if (std::optional<std::string> planKey = cache.load(callKey))
    if (std::shared_ptr<const Executable> executable = find(program, *planKey))
      return executable;

  llvm::Expected<PlannedModule> plan = planCall(program, inputs, options);
  if (!plan)
    return plan.takeError();
  removeSizeHints(**plan);
  std::string planKey = makePlanKey(**plan);
  cache.store(callKey, planKey);
  if (std::shared_ptr<const Executable> executable = find(program, planKey))
    return executable;

  llvm::Expected<std::string> object =
      emitPlan(program, std::move(*plan), options, CodeFormat::Object);
  if (!object)
    return object.takeError();
  cache.store(planKey, *object);
  return load(program, planKey, *object);
}
