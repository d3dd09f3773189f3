//===- Target.h - What plans and kernels know of a processor --------------===//

#ifndef UNMAT_ANALYSIS_TARGET_H
#define UNMAT_ANALYSIS_TARGET_H

#include "unmat/Analysis/OpCosts.h"

#include <cstdint>
#include <optional>
#include <string>

namespace mlir::unmat {

struct Target {
  enum class Isa : uint8_t { SSE, AVX2, AVX512, NEON, PTX };

  /// What passes assume when given no `cpu`, on every host.
  static constexpr const char *kDefaultCpu = "x86-64-v3";

  /// The name of a GPU's architecture with its options, such as
  /// "sm_90+tf32+cublas".
  static std::string nameGpu(StringRef architecture, bool allowsTf32,
                             bool hasCublas);

  /// Describes `cpu`: a name that LLVM knows for x86-64 or AArch64, "native",
  /// or an NVIDIA architecture from "sm_80" on. Returns nothing for any other
  /// name.
  static std::optional<Target> lookUp(StringRef cpu);

  /// On a GPU a core is a multiprocessor, a task is a block of threads, the
  /// lanes are a warp, and scratch is shared memory and registers.
  bool isGpu() const { return isa == Isa::PTX; }

  /// The elements of `bytes` bytes each in one vector.
  int64_t getLanes(int64_t bytes) const { return vectorBytes / bytes; }

  const OpCosts &getOpCosts() const {
    return isGpu() ? kGpuOpCosts : kCpuOpCosts;
  }

  /// The first-level cache of every CPU. Addresses that are a multiple of
  /// kCacheWayBytes apart share one of its sets, which holds kCacheWays lines.
  static constexpr int64_t kCacheLineBytes = 64, kCacheWayBytes = 4096;
  static constexpr int64_t kCacheWays = 8;
  /// Of every GPU's multiprocessor: its registers of 32 bits, the most blocks
  /// that it runs at once, and the cycles that it waits for global memory.
  static constexpr double kGpuRegisters = 65536, kGpuBlocks = 16;
  static constexpr double kGpuLatency = 600;

  /// For LLVM. A CPU's features turn on those in Runtime/Features.h that it
  /// has, and turn off all other extensions.
  std::string triple, cpu, features;

  Isa isa = Isa::SSE;
  bool hasFma = false;
  /// Whether one instruction adds two products of bf16 to each lane of f32.
  bool multipliesPairs = false;
  /// Whether it has AMX for bf16, which libraries use and generated code does
  /// not.
  bool hasMatrixTiles = false;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// Cache sizes for one core, at the low end of current processors.
  int64_t l1Bytes = int64_t{32} << 10;
  int64_t l2Bytes = int64_t{512} << 10;
  /// How much slower a task runs if its scratch outgrows the second cache.
  double spillSlowdown = 0.15;

  /// Of a nominal machine. Plans must not depend on the real count, or results
  /// would.
  int64_t cores = 4;
  /// Enough tasks to keep a large machine busy, and so the most chunks that a
  /// reduction is split into.
  int64_t wantedTasks = 128;
  /// What a task's tiles and a split may take when there is no budget.
  int64_t maxScratchBytes = int64_t{6} << 20;
  int64_t maxPartialBytes = int64_t{4} << 20;
  /// The cache that all cores share.
  int64_t sharedCacheBytes = int64_t{8} << 20;
  /// The bytes that a core moves in the time of one vector operation, from the
  /// shared cache and from memory.
  double cacheBandwidth = 24, memoryBandwidth = 8;

  /// 90 for sm_90, and 0 for a CPU.
  int computeCapability = 0;
  /// The shared memory of a multiprocessor, all of which one block may ask for.
  int64_t sharedMemoryBytes = 0;
  /// The most threads that a multiprocessor runs at once.
  int64_t threadsPerCore = 0;
  /// Whether f32 products may round their factors to TF32.
  bool allowsTf32 = false;
  /// Whether matrix products may go to cuBLAS.
  bool hasCublas = false;

  /// The multiply-adds of a large matrix product that one multiprocessor does
  /// in a cycle, by the type of the factors.
  struct ProductRates {
    double narrow, tf32, f32, f64;
  };
  ProductRates ownRates = {}, cublasRates = {};
};

} // namespace mlir::unmat

#endif // UNMAT_ANALYSIS_TARGET_H
