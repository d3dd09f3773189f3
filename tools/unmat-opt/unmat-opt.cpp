//===- unmat-opt.cpp - Runs unmat's passes on MLIR files ------------------===//

#include "Support/CommandLine.h"
#include "Support/OutputFiles.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::unmat;

static int optimize(StringRef inputPath, const std::string &outputPath,
                    DialectRegistry &registry,
                    const MlirOptMainConfig &config) {
  llvm::Expected<Source> source =
      readSource(inputPath, [&](MLIRContext &context) {
        context.appendDialectRegistry(registry);
        // The dialects of an IRDL file are loaded only later.
        context.allowUnregisteredDialects(
            config.shouldAllowUnregisteredDialects() ||
            !config.getIrdlFile().empty());
      });
  if (!source)
    return reportOutcome(source.takeError());
  if (llvm::Error error = checkOutputs({outputPath}))
    return reportOutcome(std::move(error));
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (failed(MlirOptMain(stream, std::move(*source), registry, config))) {
    // With --split-input-file, the parts that succeeded are still of use.
    if (outputPath == "-")
      llvm::outs() << text;
    return EXIT_FAILURE;
  }
  return reportOutcome(writeOutputs(
      {outputPath}, [&](size_t, raw_ostream &file) { file << text; }));
}

int main(int argc, char **argv) {
  registerTransformsPasses();
  registerPassesAndPipelines();
  DialectRegistry registry;
  registerDialects(registry);
  // A host's program may hold any upstream op.
  registerAllDialects(registry);
  registerAllExtensions(registry);
  auto [inputPath, outputPath] =
      registerAndParseCLIOptions(argc, argv, "The unmat optimiser\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  // Upstream's driver serves these, which read no input.
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(
        MlirOptMain(argc, argv, inputPath, outputPath, registry));
  llvm::InitLLVM printsStackTraces(argc, argv);
  return optimize(inputPath, outputPath, registry, config);
}
