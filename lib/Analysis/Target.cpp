//===- Target.cpp - What plans and kernels know of a processor ------------===//

#include "unmat/Analysis/Target.h"

#include "unmat/Runtime/Features.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;
using namespace mlir::unmat;

/// Whether a processor has each extension, by its name in LLVM.
using FeatureMap = llvm::StringMap<bool>;

/// The flags that turn on those of `checked` that are `present`, and turn off
/// the rest of `extensions`.
template <typename Table>
static std::string joinFlags(ArrayRef<StringRef> extensions,
                             const Table &checked, const FeatureMap &present) {
  SmallVector<StringRef> used;
  for (const auto &feature : checked)
    if (present.lookup(feature.name))
      used.push_back(feature.name);
  // Turning one off also turns off those that imply it, so those come first.
  SmallVector<std::string> flags;
  for (StringRef name : extensions)
    if (!llvm::is_contained(used, name))
      flags.push_back(("-" + name).str());
  for (StringRef name : used)
    flags.push_back(("+" + name).str());
  return llvm::join(flags, ",");
}

static SmallVector<StringRef> listX86Extensions() {
  SmallVector<StringRef> names = {
#define X86_FEATURE(ENUM, NAME) NAME,
#include "llvm/TargetParser/X86TargetParser.def"
  };
  constexpr std::array<StringRef, 13> kLeftAlone{
      // Every x86-64 has these.
      "64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2", "x87",
      // These are settings, and hold no instructions.
      "evex512", "vzeroupper",
      // The back end does not know these names, and would print a warning.
      "apxf", "avx5124fmaps", "avx5124vnniw"};
  llvm::erase_if(names, [&](StringRef name) {
    return llvm::is_contained(kLeftAlone, name);
  });
  return names;
}

static void describeX86(Target &target, const FeatureMap &present) {
  auto has = [&](StringRef name) { return present.lookup(name); };
  target.triple = "x86_64-unknown-linux-gnu";
  target.features = joinFlags(listX86Extensions(), features::kX86, present);
  target.hasFma = has("fma");
  if (has("avx512dq") && has("avx512bw") && has("avx512vl")) {
    target.isa = Target::Isa::AVX512;
    target.multipliesPairs = has("avx512bf16");
    target.hasMatrixTiles = has("amx-bf16");
    target.vectorBytes = 64;
    target.vectorRegisters = 32;
    target.l2Bytes = int64_t{1} << 20;
  } else if (has("avx2") && has("fma")) {
    target.isa = Target::Isa::AVX2;
    target.vectorBytes = 32;
    // The shared cache keeps up with vectors of this width.
    target.spillSlowdown = 0;
  }
}

static void describeAArch64(Target &target, const FeatureMap &present) {
  SmallVector<StringRef> extensions;
  for (const auto &extension : llvm::AArch64::Extensions) {
    StringRef name = extension.PosTargetFeature.substr(1);
    // Linux needs these two of every processor.
    if (!name.empty() && name != "fp-armv8" && name != "neon")
      extensions.push_back(name);
  }
  target.triple = "aarch64-unknown-linux-gnu";
  target.features = joinFlags(extensions, features::kAArch64, present);
  target.isa = Target::Isa::NEON;
  target.hasFma = true;
  target.vectorRegisters = 32;
}

// LLVM lists a processor without the features that its others imply.

static FeatureMap getX86Features(StringRef cpu) {
  SmallVector<StringRef> listed;
  llvm::X86::getFeaturesForCPU(cpu, listed);
  FeatureMap present;
  for (StringRef name : listed) {
    present[name] = true;
    llvm::X86::updateImpliedFeatures(name, /*Enabled=*/true, present);
  }
  return present;
}

static FeatureMap getAArch64Features(StringRef cpu) {
  llvm::AArch64::ExtensionSet extensions;
  if (auto known = llvm::AArch64::parseCpu(cpu))
    extensions.addCPUDefaults(*known);
  std::vector<StringRef> flags;
  extensions.toLLVMFeatureList(flags);
  FeatureMap present;
  for (StringRef flag : flags)
    present[flag.drop_front()] = flag.starts_with("+");
  return present;
}

static std::optional<Target> describeHost() {
  Target target;
  target.cpu = llvm::sys::getHostCPUName().str();
  // A hypervisor may hide features that the processor's name implies.
  FeatureMap present = llvm::sys::getHostCPUFeatures();
  llvm::Triple triple(llvm::sys::getProcessTriple());
  if (triple.isAArch64()) {
    // LLVM asks this host about only a few, so its name decides the others.
    for (const auto &feature : getAArch64Features(target.cpu))
      present.try_emplace(feature.first(), feature.second);
    describeAArch64(target, present);
  } else if (triple.getArch() == llvm::Triple::x86_64) {
    describeX86(target, present);
  } else {
    return std::nullopt;
  }
  target.triple = triple.str();
  return target;
}

static constexpr StringRef kTf32Suffix = "+tf32", kCublasSuffix = "+cublas";

std::string Target::nameGpu(StringRef architecture, bool allowsTf32,
                            bool hasCublas) {
  return (architecture + (allowsTf32 ? kTf32Suffix : "") +
          (hasCublas ? kCublasSuffix : ""))
      .str();
}

static std::optional<Target> describeGpu(StringRef name) {
  Target target;
  target.hasCublas = name.consume_back(kCublasSuffix);
  target.allowsTf32 = name.consume_back(kTf32Suffix);
  target.cpu = name.str();
  constexpr std::array kCapabilities = {80,  86,  87,  88,  89,  90,
                                        100, 101, 103, 110, 120, 121};
  const auto *capability = llvm::find_if(kCapabilities, [&](int known) {
    return name == "sm_" + std::to_string(known);
  });
  if (capability == kCapabilities.end())
    return std::nullopt;
  target.computeCapability = *capability;
  target.triple = "nvptx64-nvidia-cuda";
  target.isa = Target::Isa::PTX;
  target.hasFma = true;
  target.vectorBytes = 128;
  target.vectorRegisters = 255;
  target.l1Bytes = int64_t{128} << 10;
  target.l2Bytes = int64_t{256} << 10;
  // An H100, and an A100 for what came before it.
  target.cores = *capability >= 90 ? 132 : 108;
  target.wantedTasks = 8192;
  int64_t kibibytes = 99;
  if (*capability == 80 || *capability == 87)
    kibibytes = 163;
  else if (*capability >= 90 && *capability <= 110)
    kibibytes = 227;
  target.sharedMemoryBytes = kibibytes << 10;
  target.threadsPerCore = *capability == 80 || kibibytes == 227 ? 2048 : 1536;
  // Tiles must fit there even if none stays in registers.
  target.maxScratchBytes = (kibibytes - 3) << 10;
  target.maxPartialBytes = int64_t{32} << 20;
  target.sharedCacheBytes = int64_t{20} << 20;
  target.cacheBandwidth = 6;
  target.memoryBandwidth = 3;
  target.ownRates = {.narrow = 512, .tf32 = 256, .f32 = 80, .f64 = 32};
  target.cublasRates = {.narrow = 900, .tf32 = 450, .f32 = 112, .f64 = 56};
  // These have matrix instructions that only cuBLAS uses.
  if (*capability >= 90 && *capability <= 110)
    target.cublasRates = {.narrow = 1600, .tf32 = 800, .f32 = 112, .f64 = 120};
  return target;
}

std::optional<Target> Target::lookUp(StringRef cpu) {
  if (cpu.starts_with("sm_"))
    return describeGpu(cpu);
  if (cpu == "native")
    return describeHost();
  Target target;
  target.cpu = cpu.str();
  if (llvm::X86::parseArchX86(cpu, /*Only64Bit=*/true) != llvm::X86::CK_None)
    describeX86(target, getX86Features(cpu));
  else if (llvm::AArch64::parseCpu(cpu))
    describeAArch64(target, getAArch64Features(cpu));
  else
    return std::nullopt;
  return target;
}
