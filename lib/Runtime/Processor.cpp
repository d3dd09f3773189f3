//===- Processor.cpp - The features of the processor that runs this -------===//

#include "unmat/Runtime/Processor.h"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

using namespace mlir;
using namespace mlir::unmat;
using features::CpuidWord;

static bool hasBit(uint64_t word, int bit) { return (word >> bit & 1) != 0; }

std::vector<std::string_view>
unmat::findAbsentX86Features(const std::function<uint32_t(CpuidWord)> &cpuid,
                             uint32_t savedState) {
  uint32_t avx10Version = cpuid({0x24, 0, CpuidWord::EBX}) & 0xFF;
  std::vector<std::string_view> absent;
  for (const features::X86Feature &feature : features::kX86)
    if (!hasBit(cpuid(feature.word), feature.bit) ||
        (savedState & feature.state) != feature.state ||
        avx10Version < feature.avx10Version)
      absent.push_back(feature.name);
  return absent;
}

#if defined(__x86_64__)

/// A leaf that the processor does not have reads as zero.
static uint32_t readCpuid(CpuidWord word) {
  std::array<unsigned, 4> answer{};
  auto &[eax, ebx, ecx, edx] = answer;
  __get_cpuid_count(word.leaf, word.subleaf, &eax, &ebx, &ecx, &edx);
  return answer[word.where];
}

static uint32_t readSavedState() {
  uint32_t low = 0, high = 0;
  if ((readCpuid(features::kLeaf1Ecx) & bit_OSXSAVE) != 0)
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

#endif

static std::vector<std::string_view> findAbsentFeatures() {
  std::vector<std::string_view> absent;
#if defined(__x86_64__)
  absent = findAbsentX86Features(readCpuid, readSavedState());
#elif defined(__aarch64__)
  for (const features::AArch64Feature &feature : features::kAArch64)
    if (!hasBit(getauxval(feature.word == 1 ? AT_HWCAP : AT_HWCAP2),
                feature.bit))
      absent.push_back(feature.name);
#endif
  return absent;
}

std::string unmat::listMissingFeatures(std::string_view names) {
  static const std::vector<std::string_view> absent = findAbsentFeatures();
  std::string missing;
  for (size_t end = 0; (end = names.find(' ')) != std::string_view::npos;
       names.remove_prefix(end + 1))
    if (std::ranges::count(absent, names.substr(0, end)) != 0)
      missing.append(missing.empty() ? "" : ", ").append(names.substr(0, end));
  return missing;
}
