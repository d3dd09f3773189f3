//===- FeaturesTest.cpp - Every processor that LLVM knows -----------------===//

// Prints each fault. LLVM's back ends are the oracle: their tables of
// processors are not the ones that Target reads.

#include "unmat/Analysis/Target.h"
#include "unmat/Runtime/Processor.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <set>

using namespace mlir;
using namespace mlir::unmat;
using features::CpuidWord;
using Names = std::set<std::string_view>;

static void expect(bool holds, const Twine &claim) {
  if (!holds)
    llvm::errs() << "it does not hold that " << claim << "\n";
}

/// What the back end turns on for the processor, after `flags`.
static Names askBackEnd(const Target &target, StringRef flags) {
  llvm::Triple triple(target.triple);
  std::string error;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createMCSubtargetInfo(triple, target.cpu, flags));
  Names names;
  for (const auto &feature : subtarget->getEnabledProcessorFeatures())
    names.insert(feature.Key);
  return names;
}

static Names listRequired(const Target &target) {
  Names names;
  for (StringRef flag : llvm::split(target.features, ','))
    if (flag.consume_front("+"))
      names.insert(flag);
  return names;
}

/// Each of `extensions` that the code may use is required, and each that is
/// required is one that the processor has.
static void testRequirements(const Target &target, const Names &extensions) {
  Names usable = askBackEnd(target, target.features);
  Names required = listRequired(target), own = askBackEnd(target, "");
  for (std::string_view name : extensions)
    expect(usable.contains(name) == required.contains(name),
           target.cpu + " requires " + StringRef(name) + " if it may use it");
  for (std::string_view name : required)
    expect(own.contains(name), target.cpu + " has " + StringRef(name));
}

static Names listAbsent(uint32_t avx10Version, uint32_t savedState) {
  auto answer = [&](CpuidWord word) {
    return word.leaf == 0x24 ? ~0xFFU | avx10Version : ~0U;
  };
  std::vector<std::string_view> absent =
      findAbsentX86Features(answer, savedState);
  return {absent.begin(), absent.end()};
}

static void testX86Processors() {
  Names extensions = {
#define X86_FEATURE(ENUM, NAME) NAME,
#include "llvm/TargetParser/X86TargetParser.def"
  };
  for (std::string_view name : askBackEnd(*Target::lookUp("x86-64"), ""))
    extensions.erase(name);
  extensions.erase("evex512");
  std::vector<std::string_view> detectable =
      findAbsentX86Features([](CpuidWord) { return 0U; }, 0);

  SmallVector<StringRef> cpus;
  llvm::X86::fillValidCPUArchList(cpus, /*Only64Bit=*/true);
  expect(cpus.size() > 50, "LLVM lists its x86 processors");
  for (StringRef cpu : cpus) {
    Target target = *Target::lookUp(cpu);
    testRequirements(target, extensions);
    Names own = askBackEnd(target, ""), required = listRequired(target);
    bool hasAvx2 = own.contains("avx2") && own.contains("fma");
    int64_t bytes = own.contains("avx512vl") ? 64 : 16 << int{hasAvx2};
    expect(target.vectorBytes == bytes && target.hasFma == own.contains("fma"),
           cpu + " is planned with its widest vectors");
    for (std::string_view name : required)
      expect(llvm::is_contained(detectable, name),
             "the runtime can miss " + StringRef(name));
    for (std::string_view name : detectable)
      expect(!own.contains(name) || required.contains(name),
             cpu + " keeps " + StringRef(name));
  }
}

static void testAArch64Processors() {
  Names extensions;
  for (const auto &extension : llvm::AArch64::Extensions)
    extensions.insert(extension.PosTargetFeature.substr(1));
  extensions.erase("fp-armv8");
  extensions.erase("neon");
  SmallVector<StringRef> cpus;
  llvm::AArch64::fillValidCPUArchList(cpus);
  expect(cpus.size() > 50, "LLVM lists its AArch64 processors");
  for (StringRef cpu : cpus)
    testRequirements(*Target::lookUp(cpu), extensions);
}

static void testDetection() {
  expect(listAbsent(2, ~0U).empty(), "a processor may have everything");
  expect(listAbsent(1, ~0U) == Names{"avx10.2"}, "AVX10 has versions");
  expect(listAbsent(2, 0xE7) ==
             Names{"ccmp", "cf", "egpr", "ndd", "nf", "ppx", "push2pop2", "zu"},
         "APX needs the system to save its registers");
  Names withOnlyAvx = listAbsent(2, 0x7);
  expect(withOnlyAvx.contains("avx512f") && !withOnlyAvx.contains("avx2"),
         "so does AVX-512");

  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  for (const features::X86Feature &feature : features::kX86)
    if (host.contains(feature.name))
      expect(listMissingFeatures(std::string(feature.name) + " ").empty() ==
                 host[feature.name],
             "LLVM agrees whether this host has " + StringRef(feature.name));
}

int main() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64TargetMC();
  testX86Processors();
  testAArch64Processors();
  testDetection();
  return 0;
}
