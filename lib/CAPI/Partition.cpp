//===- Partition.cpp - What a front end asks the compiler -----------------===//

#include "unmat-c/Partition.h"

#include "Handles.h"
#include "mlir/Parser/Parser.h"
#include "unmat/Analysis/Target.h"
#include "unmat/ExecutionEngine/ObjectCache.h"
#include "unmat/Pipelines/Passes.h"
#include "unmat/Pipelines/Pipelines.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::capi;

static llvm::Expected<std::string> partition(StringRef text,
                                             StringRef options) {
  constexpr StringRef kName = "<graph>";
  llvm::SourceMgr sources;
  llvm::Expected<Source> source = makeSource(text, kName);
  if (!source)
    return source.takeError();
  sources.AddNewSourceBuffer(std::move(*source), SMLoc());

  std::string answer, fault;
  auto noteFault = [&](const Twine &cause) {
    fault = fault.empty() ? cause.str() : fault;
    return failure();
  };
  std::unique_ptr<Pass> pass = createUnmatPartition(answer);
  if (failed(pass->initializeOptions(options, noteFault)))
    return makeError(kName, fault, ErrorKind::Input);

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &message) {
    if (message.getSeverity() == DiagnosticSeverity::Error)
      (void)noteFault(message.str());
  });
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  auto passes = PassManager::on<ModuleOp>(&context);
  passes.addPass(std::move(pass));
  // Parsing has verified the module, and nothing is made from what is left.
  passes.enableVerifier(false);
  if (!module || failed(passes.run(*module)))
    return makeError(kName, fault);
  return answer;
}

/// An answer may take many plans, so it is kept beside the compiled code.
static llvm::Expected<std::string> findAnswer(StringRef text,
                                              StringRef options) {
  ObjectCache cache(ObjectCache::getDefaultFolder());
  Target host = Target::lookUp("native").value_or(Target());
  std::string key =
      cache.makeKey({"partition", host.cpu, host.features,
                     host.hasMatrixTiles ? "tiles" : "", options, text});
  if (std::optional<std::string> known = cache.load(key))
    return *known;
  llvm::Expected<std::string> answer = partition(text, options);
  if (answer)
    cache.store(key, *answer);
  return answer;
}

UnmatError unmatPartition(UnmatStringRef source, UnmatStringRef options,
                          UnmatText *answer) {
  if (!answer)
    return refuseNull("the place for the answer");
  answer->ptr = nullptr;
  if (isMissing(source) || isMissing(options))
    return refuseNull("the data of a string");
  return guard([&]() -> llvm::Error {
    llvm::Expected<std::string> json =
        findAnswer(toText(source), toText(options));
    if (!json)
      return json.takeError();
    answer->ptr = new std::string(std::move(*json));
    return llvm::Error::success();
  });
}
