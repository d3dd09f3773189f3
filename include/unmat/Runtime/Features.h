//===- Features.h - The instructions that generated code may use ----------===//

// The compiler turns off every extension that is not listed here, and the
// runtime can test for each one that is. So none goes unchecked, whatever a new
// processor or a new LLVM brings. The names are LLVM's.

#ifndef UNMAT_RUNTIME_FEATURES_H
#define UNMAT_RUNTIME_FEATURES_H

#include <array>
#include <cstdint>
#include <string_view>

namespace mlir::unmat::features {

/// One word of the answer to a CPUID instruction.
struct CpuidWord {
  enum Register : uint8_t { EAX, EBX, ECX, EDX };
  uint32_t leaf, subleaf;
  Register where;
};

inline constexpr CpuidWord kLeaf1Ecx{1, 0, CpuidWord::ECX};
inline constexpr CpuidWord kLeaf7Ebx{7, 0, CpuidWord::EBX};
inline constexpr CpuidWord kLeaf7Ecx{7, 0, CpuidWord::ECX};
inline constexpr CpuidWord kLeaf7Edx{7, 0, CpuidWord::EDX};
inline constexpr CpuidWord kSubleaf1Eax{7, 1, CpuidWord::EAX};
inline constexpr CpuidWord kSubleaf1Edx{7, 1, CpuidWord::EDX};
inline constexpr CpuidWord kExtendedEcx{0x80000001, 0, CpuidWord::ECX};

/// The bits of XCR0 by which the system says that it saves a set of registers.
inline constexpr uint32_t kAvxState = 0x6;
inline constexpr uint32_t kAvx512State = 0xE6;
inline constexpr uint32_t kApxState = 1 << 19;

struct X86Feature {
  std::string_view name;
  CpuidWord word;
  int bit;
  uint32_t state = 0;
  uint32_t avx10Version = 0;
};

inline constexpr auto kX86 = std::to_array<X86Feature>({
    {"sse3", kLeaf1Ecx, 0},
    {"ssse3", kLeaf1Ecx, 9},
    {"sse4.1", kLeaf1Ecx, 19},
    {"sse4.2", kLeaf1Ecx, 20},
    {"movbe", kLeaf1Ecx, 22},
    {"popcnt", kLeaf1Ecx, 23},
    {"bmi", kLeaf7Ebx, 3},
    {"bmi2", kLeaf7Ebx, 8},
    {"gfni", kLeaf7Ecx, 8},
    {"lzcnt", kExtendedEcx, 5},
    {"sse4a", kExtendedEcx, 6},
    {"prfchw", kExtendedEcx, 8},
    {"tbm", kExtendedEcx, 21},
    {"avx", kLeaf1Ecx, 28, kAvxState},
    {"f16c", kLeaf1Ecx, 29, kAvxState},
    {"fma", kLeaf1Ecx, 12, kAvxState},
    {"avx2", kLeaf7Ebx, 5, kAvxState},
    {"avxvnni", kSubleaf1Eax, 4, kAvxState},
    {"avxifma", kSubleaf1Eax, 23, kAvxState},
    {"avxvnniint8", kSubleaf1Edx, 4, kAvxState},
    {"avxneconvert", kSubleaf1Edx, 5, kAvxState},
    {"avxvnniint16", kSubleaf1Edx, 10, kAvxState},
    {"xop", kExtendedEcx, 11, kAvxState},
    {"fma4", kExtendedEcx, 16, kAvxState},
    {"avx512f", kLeaf7Ebx, 16, kAvx512State},
    {"avx512dq", kLeaf7Ebx, 17, kAvx512State},
    {"avx512ifma", kLeaf7Ebx, 21, kAvx512State},
    {"avx512cd", kLeaf7Ebx, 28, kAvx512State},
    {"avx512bw", kLeaf7Ebx, 30, kAvx512State},
    {"avx512vl", kLeaf7Ebx, 31, kAvx512State},
    {"avx512vbmi", kLeaf7Ecx, 1, kAvx512State},
    {"avx512vbmi2", kLeaf7Ecx, 6, kAvx512State},
    {"avx512vnni", kLeaf7Ecx, 11, kAvx512State},
    {"avx512bitalg", kLeaf7Ecx, 12, kAvx512State},
    {"avx512vpopcntdq", kLeaf7Ecx, 14, kAvx512State},
    {"avx512fp16", kLeaf7Edx, 23, kAvx512State},
    {"avx512bf16", kSubleaf1Eax, 5, kAvx512State},
    {"avx10.1", kSubleaf1Edx, 19, kAvx512State, 1},
    {"avx10.2", kSubleaf1Edx, 19, kAvx512State, 2},
    // LLVM divides APX into these parts.
    {"egpr", kSubleaf1Edx, 21, kApxState},
    {"push2pop2", kSubleaf1Edx, 21, kApxState},
    {"ppx", kSubleaf1Edx, 21, kApxState},
    {"ndd", kSubleaf1Edx, 21, kApxState},
    {"ccmp", kSubleaf1Edx, 21, kApxState},
    {"nf", kSubleaf1Edx, 21, kApxState},
    {"cf", kSubleaf1Edx, 21, kApxState},
    {"zu", kSubleaf1Edx, 21, kApxState},
});

struct AArch64Feature {
  std::string_view name;
  /// 1 for Linux's AT_HWCAP, and 2 for its AT_HWCAP2.
  int word;
  int bit;
};

inline constexpr auto kAArch64 = std::to_array<AArch64Feature>({
    {"lse", 1, 8},
    {"fullfp16", 1, 10},
    {"dotprod", 1, 20},
    {"sve", 1, 22},
    {"sve2", 2, 1},
    {"bf16", 2, 14},
});

} // namespace mlir::unmat::features

#endif // UNMAT_RUNTIME_FEATURES_H
