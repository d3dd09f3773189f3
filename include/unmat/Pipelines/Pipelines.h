//===- Pipelines.h - The order of passes ----------------------------------===//

#ifndef UNMAT_PIPELINES_PIPELINES_H
#define UNMAT_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "unmat/Analysis/Target.h"

namespace mlir::unmat {

/// The oldest GPU, whose code every later one runs.
constexpr const char *kDefaultArchitecture = "sm_80";

struct CompileOptions {
  /// A name that Target::lookUp knows, which may be that of a GPU.
  std::string cpu = Target::kDefaultCpu;
  /// Such as "64MiB". Empty for none.
  std::string budget;
  bool strict = false;
  /// Whether passes explain themselves.
  bool remarks = false;
  /// The option of --unmat-stream. Only tests and benchmarks change it.
  std::string search = "auto";
};

// The stages, in order. Each takes a pass manager on a module.

/// Surface ops become core ops, and conditions on extents `unmat.require`.
void buildNormalizeStage(OpPassManager &pm);
/// Core ops become cheaper core ops, on types that kernels compute in.
void buildSimplifyStage(OpPassManager &pm, const CompileOptions &options);
/// The part of that stage that only changes types, and which may meet streams.
void buildLegalizeStage(OpPassManager &pm);
/// Every core op goes into an `unmat.stream`.
void buildStreamStage(OpPassManager &pm, const CompileOptions &options);
/// Streams become scf loops around linalg tiles, on tensors.
void buildLinalgStage(OpPassManager &pm, const CompileOptions &options);
/// Those become LLVM functions, called as Runtime/Abi.h describes.
void buildLLVMStage(OpPassManager &pm, const CompileOptions &options);
/// The same for a GPU, as Runtime/DeviceAbi.h describes.
void buildNVVMStage(OpPassManager &pm, const CompileOptions &options);

/// Adds the dialects and interfaces that the stages need.
void registerDialects(DialectRegistry &registry);
/// Registers the passes, `--unmat-to-linalg`, `-llvm` and `-nvvm`.
void registerPassesAndPipelines();

} // namespace mlir::unmat

#endif // UNMAT_PIPELINES_PIPELINES_H
