//===- Kernels.cpp - The vector code of a series --------------------------===//
//
// It is written once, for any width of vector, and inlined into a function for
// each instruction set. No vector is passed by value, since the way to do that
// depends on the instruction set.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

using namespace mlir::unmat;
using namespace mlir::unmat::series;

#define INLINE [[gnu::always_inline]] inline

namespace {

/// A *block* is four vectors of points. The kernels keep one for each of up to
/// `kGroup` weights in registers.
template <int kLanes, int kGroup>
class Code {
public:
  INLINE static void addMoments(const Problem &problem,
                                const Expansion &expansion, Span span,
                                double *moments, void *scratch) {
    // Sums of sums round less than one long sum.
    constexpr int64_t kRun = 8192;
    for (int64_t begin = span.begin; begin < span.end; begin += kRun)
      forEachGroup<Gather>(problem.weights, problem, expansion,
                           Span{begin, std::min(begin + kRun, span.end)},
                           moments, static_cast<Scratch *>(scratch));
  }

  INLINE static void evaluate(const Problem &problem,
                              const Expansion &expansion, Span span,
                              const double *moments, bool isFirst,
                              void *scratch) {
    auto &tables = *static_cast<Scratch *>(scratch);
    int degree = expansion.approximation.degree;
    for (int64_t point = span.begin; point < span.end; point += kBlock) {
      Block factor;
      prepare(problem, problem.rows, expansion.rows, point, degree,
              problem.basis.outer.count(degree), tables, factor);
      applyShift(problem, point, isFirst, factor);
      exponentiate(factor);
      forEachGroup<Evaluate>(problem.weights, problem, degree, point, moments,
                             isFirst, tables, factor);
    }
  }

  INLINE static void sumDirectly(const Problem &problem, Span rows,
                                 Span columns, bool isFirst) {
    std::array<Block, kMaxCoordinates + 1> own;
    std::array<Block, abi::Series::kMaxWeights> sums;
    for (int64_t point = rows.begin; point < rows.end; point += kBlock) {
      for (int field = 0; field <= problem.coordinates; ++field)
        load(problem.rows, field, point, own[field]);
      std::fill_n(sums.begin(), problem.weights, Block());
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        Block term = own[0];
        for (Vector &part : term.parts)
          part += problem.columns.get(0, column);
        for (int k = 0; k < problem.coordinates; ++k) {
          double other = problem.columns.get(k + 1, column);
          for (int part = 0; part < kParts; ++part) {
            Vector x = own[k + 1][part], gap = x - other;
            term[part] +=
                k < problem.squares ? problem.scales[k] * gap * gap : x * other;
          }
        }
        applyShift(problem, point, isFirst && column == columns.begin, term);
        exponentiate(term);
        for (int w = 0; w < problem.weights; ++w)
          sums[w].addTimes(
              term, problem.columns.get(problem.coordinates + 1 + w, column));
      }
      for (int w = 0; w < problem.weights; ++w)
        accumulate(problem.sums, w, point, isFirst, sums[w]);
    }
  }

private:
  static constexpr int kParts = 4, kBlock = kParts * kLanes;
  // NOLINTBEGIN(modernize-use-using,modernize-avoid-c-arrays): GCC drops the
  // attributes from an alias, and from the argument of a template.
  typedef double Vector __attribute__((vector_size(kLanes * 8)));
  typedef float Floats __attribute__((vector_size(kLanes * 4)));
  typedef uint64_t Bits __attribute__((vector_size(kLanes * 8)));

  struct Block {
    INLINE Vector &operator[](int part) { return parts[part]; }
    INLINE const Vector &operator[](int part) const { return parts[part]; }
    INLINE void addTimes(const Block &block, double factor) {
      for (int part = 0; part < kParts; ++part)
        parts[part] += block[part] * factor;
    }
    INLINE void setProduct(const Block &lhs, const Block &rhs) {
      for (int part = 0; part < kParts; ++part)
        parts[part] = lhs[part] * rhs[part];
    }

    Vector parts[kParts];
  };

  /// The sums that stay in a core's own cache, unless one term needs more.
  static constexpr int64_t kLaneSums = 2048;
  struct Scratch {
    Block outer[Basis::kMaxHalf], inner[Basis::kMaxHalf];
    /// The moments of some terms, lane by lane.
    Vector sums[std::max(kLaneSums, Basis::kMaxHalf *kGroup)];
  };
  // NOLINTEND(modernize-use-using,modernize-avoid-c-arrays)
  static_assert(sizeof(Scratch) <= Kernels::kScratchBytes);

  INLINE static void load(const Fields &fields, int64_t field, int64_t point,
                          Block &block) {
    const std::byte *address = fields.getAddress(field, point);
    if (fields.isWide) {
      std::memcpy(&block, address, sizeof(block));
      return;
    }
    for (int part = 0; part < kParts; ++part) {
      Floats narrow;
      std::memcpy(&narrow, address + (part * sizeof(narrow)), sizeof(narrow));
      block[part] = __builtin_convertvector(narrow, Vector);
    }
  }

  INLINE static void accumulate(const Fields &fields, int64_t field,
                                int64_t point, bool isFirst, Block &block) {
    if (!isFirst) {
      Block before;
      load(fields, field, point, before);
      block.addTimes(before, 1);
    }
    std::byte *address = fields.getAddress(field, point);
    if (fields.isWide) {
      std::memcpy(address, &block, sizeof(block));
      return;
    }
    for (int part = 0; part < kParts; ++part) {
      Floats narrow = __builtin_convertvector(block[part], Floats);
      std::memcpy(address + (part * sizeof(narrow)), &narrow, sizeof(narrow));
    }
  }

  /// The first exponent that a row meets is its shift.
  INLINE static void applyShift(const Problem &problem, int64_t point,
                                bool isFirst, Block &exponent) {
    if (!problem.isShifted)
      return;
    Block shift = exponent;
    if (isFirst)
      accumulate(problem.sums, problem.weights, point, true, shift);
    else
      load(problem.sums, problem.weights, point, shift);
    exponent.addTimes(shift, -1);
  }

  /// exp(x) = 2^n * exp(x - n * log(2)), by Taylor's series. It gives zero in
  /// place of a denormal.
  INLINE static void exponentiate(Block &block) {
    constexpr double kLogHigh = 0x1.62e42fee00000p-1;
    constexpr double kLogLow = 0x1.a39ef35793c76p-33;
    // A sum with this has the nearest integer in its low bits.
    constexpr double kRounder = 0x1.8p52;
    constexpr int kDegree = 13, kFractionBits = 52;
    constexpr auto kInverses = [] {
      std::array<double, kDegree + 1> inverses = {1};
      for (int n = 1; n <= kDegree; ++n)
        inverses[n] = inverses[n - 1] / n;
      return inverses;
    }();
    for (Vector &x : block.parts) {
      Vector rounded = (x * std::numbers::log2e) + kRounder;
      Vector n = rounded - kRounder;
      Vector rest = (x - (n * kLogHigh)) - (n * kLogLow);
      Vector sum = Vector() + kInverses[kDegree];
      for (int power = kDegree - 1; power >= 0; --power)
        sum = (sum * rest) + kInverses[power];
      // NOLINTNEXTLINE(*-cstyle-cast): it keeps the bits of a vector.
      sum = (Vector)((Bits)sum + ((Bits)rounded << kFractionBits));
      sum = x < -708.0 ? Vector() : sum;
      x = x < 709.0 ? sum : Vector() + HUGE_VAL;
    }
  }

  INLINE static void fill(const Monomials &monomials, int64_t count,
                          const Block *variables, Block *table) {
    for (Vector &part : table[0].parts)
      part = Vector() + 1.0;
    for (int64_t next = 1; next < count; ++next)
      table[next].setProduct(table[monomials[next].parent],
                             variables[monomials[next].variable]);
  }

  /// Computes the exponent of a block, its inner monomials, and the first
  /// `outers` of its outer ones.
  INLINE static void prepare(const Problem &problem, const Fields &fields,
                             const Expansion::Side &side, int64_t point,
                             int degree, int64_t outers, Scratch &tables,
                             Block &exponent) {
    std::array<Block, kMaxCoordinates> variables;
    load(fields, 0, point, exponent);
    for (Vector &part : exponent.parts)
      part += side.base;
    for (int k = 0; k < problem.coordinates; ++k) {
      Block x;
      load(fields, k + 1, point, x);
      for (int part = 0; part < kParts; ++part) {
        Vector gap = x[part] - side.origin[k];
        exponent[part] += ((side.curve[k] * gap) + side.slope[k]) * gap;
        variables[k][part] = (x[part] - side.centre[k]) * side.scale[k];
      }
    }
    const Basis &basis = problem.basis;
    fill(basis.outer, outers, variables.data(), tables.outer);
    fill(basis.inner, basis.inner.count(degree), variables.data(),
         tables.inner);
  }

  /// Calls `Step::run<count>` with the first of each group of weights.
  template <typename Step, int kCount = kGroup, typename... Arguments>
  INLINE static void forEachGroup(int weights, Arguments &&...arguments) {
    int first = kCount == kGroup ? 0 : weights - (weights % kGroup);
    if (kCount == kGroup || weights - first == kCount)
      for (; first + kCount <= weights; first += kCount)
        Step::template run<kCount>(first, arguments...);
    if constexpr (kCount > 1)
      forEachGroup<Step, kCount - 1>(weights, arguments...);
  }

  struct Gather {
    template <int kCount>
    INLINE static void run(int first, const Problem &problem,
                           const Expansion &expansion, Span span,
                           double *moments, Scratch *tables) {
      const Basis &basis = problem.basis;
      int degree = expansion.approximation.degree;
      int64_t outers = basis.outer.count(degree);
      // It takes as many outer monomials at once as their sums have room for.
      for (int64_t begin = 0, end = 0; begin < outers; begin = end) {
        int64_t terms = 0;
        for (; end < outers; ++end) {
          int64_t own = basis.inner.count(degree - basis.outer[end].degree);
          if (end > begin && (terms + own) * kCount > kLaneSums)
            break;
          terms += own;
        }
        std::fill_n(tables->sums, terms * kCount, Vector());
        for (int64_t point = span.begin; point < span.end; point += kBlock)
          addBlock<kCount>(first, problem, expansion, point, {begin, end},
                           *tables);
        for (int64_t term = 0; term < terms; ++term, moments += problem.weights)
          for (int w = 0; w < kCount; ++w)
            moments[first + w] += addLanes(tables->sums[(term * kCount) + w]);
      }
    }

    INLINE static double addLanes(const Vector &vector) {
      std::array<double, kLanes> lanes;
      std::memcpy(&lanes, &vector, sizeof(vector));
      for (int half = kLanes / 2; half > 0; half /= 2)
        for (int lane = 0; lane < half; ++lane)
          lanes[lane] += lanes[lane + half];
      return lanes[0];
    }

    template <int kCount>
    INLINE static void addBlock(int first, const Problem &problem,
                                const Expansion &expansion, int64_t point,
                                Span outers, Scratch &tables) {
      const Basis &basis = problem.basis;
      int degree = expansion.approximation.degree;
      Block factor;
      prepare(problem, problem.columns, expansion.columns, point, degree,
              outers.end, tables, factor);
      exponentiate(factor);
      std::array<Block, kCount> weights;
      for (int w = 0; w < kCount; ++w) {
        load(problem.columns, problem.coordinates + 1 + first + w, point,
             weights[w]);
        weights[w].setProduct(weights[w], factor);
      }
      Vector *sum = tables.sums;
      for (int64_t outer = outers.begin; outer < outers.end; ++outer) {
        std::array<Block, kCount> scaled;
        for (int w = 0; w < kCount; ++w)
          scaled[w].setProduct(weights[w], tables.outer[outer]);
        int64_t count = basis.inner.count(degree - basis.outer[outer].degree);
        for (int64_t inner = 0; inner < count; ++inner) {
          Block monomial = tables.inner[inner];
          for (int w = 0; w < kCount; ++w, ++sum) {
            Vector own = *sum;
            for (int part = 0; part < kParts; ++part)
              own += scaled[w][part] * monomial[part];
            *sum = own;
          }
        }
      }
    }
  };

  struct Evaluate {
    template <int kCount>
    INLINE static void run(int first, const Problem &problem, int degree,
                           int64_t point, const double *moments, bool isFirst,
                           const Scratch &tables, const Block &factor) {
      const Basis &basis = problem.basis;
      std::array<Block, kCount> totals = {};
      moments += first;
      for (int64_t outer = 0; outer < basis.outer.count(degree); ++outer) {
        std::array<Block, kCount> sums = {};
        int64_t count = basis.inner.count(degree - basis.outer[outer].degree);
        for (int64_t inner = 0; inner < count; ++inner) {
          for (int w = 0; w < kCount; ++w)
            sums[w].addTimes(tables.inner[inner], moments[w]);
          moments += problem.weights;
        }
        for (int w = 0; w < kCount; ++w)
          for (int part = 0; part < kParts; ++part)
            totals[w][part] += sums[w][part] * tables.outer[outer][part];
      }
      for (int w = 0; w < kCount; ++w) {
        totals[w].setProduct(totals[w], factor);
        accumulate(problem.sums, first + w, point, isFirst, totals[w]);
      }
    }
  };
};

} // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): an attribute takes none.
#define DEFINE_KERNELS(name, attribute, lanes, group)                          \
  attribute static void name##Moments(const Problem &problem,                  \
                                      const Expansion &expansion, Span span,   \
                                      double *moments, void *scratch) {        \
    Code<lanes, group>::addMoments(problem, expansion, span, moments,          \
                                   scratch);                                   \
  }                                                                            \
  attribute static void name##Sums(                                            \
      const Problem &problem, const Expansion &expansion, Span span,           \
      const double *moments, bool isFirst, void *scratch) {                    \
    Code<lanes, group>::evaluate(problem, expansion, span, moments, isFirst,   \
                                 scratch);                                     \
  }                                                                            \
  attribute static void name##Direct(const Problem &problem, Span rows,        \
                                     Span columns, bool isFirst) {             \
    Code<lanes, group>::sumDirectly(problem, rows, columns, isFirst);          \
  }                                                                            \
  static constexpr Kernels name = {name##Moments, name##Sums, name##Direct,    \
                                   lanes};
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_KERNELS(kPortable, , 2, 2)
#ifdef __x86_64__
DEFINE_KERNELS(kAvx2, [[gnu::target("avx2,fma")]], 4, 2)
DEFINE_KERNELS(kAvx512, [[gnu::target("avx512f,avx2,fma")]], 8, 5)
#endif

const Kernels &Kernels::get() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f"))
    return kAvx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return kAvx2;
#endif
  return kPortable;
}
