//===- Kernels.cpp - The vector code of a series --------------------------===//

#include "Kernels.h"

#include "Blocks.h"

#include <algorithm>
#include <utility>

using namespace mlir::unmat;
using namespace mlir::unmat::series;

namespace {

/// The kernels keep a block for each of up to `kGroup` sums in registers.
template <int kLanes, int kGroup>
class Code {
public:
  INLINE static void addMoments(const Problem &problem,
                                const Expansion &expansion, Span span,
                                double *moments, void *scratch) {
    // Sums of sums round less than one long sum.
    constexpr int64_t kRun = 8192;
    for (int64_t begin = span.begin; begin < span.end; begin += kRun)
      forEachGroup<Gather>(problem.countMomentsOfTerm(), problem, expansion,
                           Span{begin, std::min(begin + kRun, span.end)},
                           moments, static_cast<Scratch *>(scratch));
  }

  INLINE static void evaluate(const Problem &problem,
                              const Expansion &expansion, Span span,
                              const double *coefficients, bool isFirst,
                              void *scratch) {
    auto &tables = *static_cast<Scratch *>(scratch);
    int degree = expansion.approximation.degree;
    for (int64_t point = span.begin; point < span.end; point += kPoints) {
      Terms terms;
      prepare(problem, problem.rows, expansion.rows, point, degree,
              problem.basis.outer.count(degree), tables, terms);
      if (problem.has(Flag::kIsShifted))
        terms.argument.addTimes(
            raiseShift(problem, point, isFirst, terms.argument), -1);
      for (int k = problem.squares; k < problem.gaps; ++k)
        terms.gaps[k].fill(-expansion.columns.centre[k]);
      terms.computeParts(problem);
      Sums sums;
      forEachGroup<Evaluate>(problem.countSums(), problem, degree, coefficients,
                             tables, sums);
      for (int weight = 0; weight < problem.weights; ++weight)
        joinSides(problem, terms, &sums[weight * problem.parts]);
      accumulate(problem, point, isFirst, sums);
    }
  }

  INLINE static void sumDirectly(const Problem &problem, Span rows,
                                 Span columns, bool isFirst) {
    std::array<Block, kMaxCoordinates + 1> own;
    for (int64_t point = rows.begin; point < rows.end; point += kPoints) {
      for (int field = 0; field <= problem.coordinates; ++field)
        own[field].load(problem.rows, field, point);
      Terms terms;
      Block shift = {};
      if (problem.has(Flag::kIsShifted)) {
        shift.fill(-HUGE_VAL);
        for (int64_t column = columns.begin; column < columns.end; ++column) {
          pair(problem, own.data(), column, terms);
          shift.raiseTo(terms.argument);
        }
        shift = raiseShift(problem, point, isFirst, shift);
      }
      Sums sums;
      std::fill_n(sums.begin(), problem.countSums(), Block());
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        pair(problem, own.data(), column, terms);
        terms.argument.addTimes(shift, -1);
        terms.computeParts(problem);
        Block *sum = sums.data();
        for (int weight = 1; weight <= problem.weights; ++weight) {
          double factor =
              problem.columns.get(problem.coordinates + weight, column);
          for (int part = 0; part < problem.parts; ++part)
            (sum++)->addTimes(terms.parts[part], factor);
        }
      }
      accumulate(problem, point, isFirst, sums);
    }
  }

private:
  using Block = series::Block<kLanes>;
  using Vector = Block::Vector;
  using Sums = std::array<Block, kMaxSums>;
  static constexpr int kVectors = Block::kVectors, kPoints = Block::kPoints;

  /// Of a block of pairs, or of the share that one side has in them.
  struct Terms {
    INLINE void computeFunction(const Problem &problem) {
      if (problem.has(Flag::kIsWave))
        return argument.getWave(parts[0], parts[1]);
      parts[0] = argument;
      parts[0].exponentiate();
    }
    INLINE void computeParts(const Problem &problem) {
      computeFunction(problem);
      for (int power = 1; power <= problem.powers; ++power)
        for (int k = 0; k < problem.gaps; ++k)
          parts[problem.getPart(k, power)].setProduct(
              parts[power > 1 ? problem.getPart(k, power - 1) : 0], gaps[k]);
    }

    Block argument;
    std::array<Block, kMaxCoordinates> gaps;
    std::array<Block, 1 + (kMaxCoordinates * abi::Series::kMaxPowers)> parts;
  };

  /// The sums that stay in a core's own cache, unless one term needs more.
  static constexpr int64_t kLaneSums = 2048;
  struct Scratch {
    std::array<Block, Basis::kMaxHalf> outer, inner;
    /// The moments of some terms, lane by lane.
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): as in a Block.
    Vector sums[std::max(kLaneSums, Basis::kMaxHalf *kGroup)];
  };
  static_assert(sizeof(Scratch) <= Kernels::kScratchBytes);

  /// The argument and the gaps of a block of `rows` with one column.
  INLINE static void pair(const Problem &problem, const Block *rows,
                          int64_t column, Terms &terms) {
    Block argument = rows[0];
    argument.add(problem.columns.get(0, column));
    for (int k = 0; k < problem.coordinates; ++k) {
      double other = problem.columns.get(k + 1, column);
      if (k >= problem.squares) {
        argument.addTimes(rows[k + 1], other);
        terms.gaps[k].fill(-other);
        continue;
      }
      Block gap = rows[k + 1];
      gap.add(-other);
      argument.addProduct(gap, gap, problem.scales[k]);
      terms.gaps[k] = gap;
    }
    terms.argument = argument;
  }

  /// Turns the polynomial of each part of one weight into its sum, by the rule
  /// for the sum of two angles or for a power of a difference.
  INLINE static void joinSides(const Problem &problem, const Terms &rows,
                               Block *sums) {
    Block plain = sums[0];
    sums[0].setProduct(rows.parts[0], plain);
    if (problem.has(Flag::kIsWave)) {
      sums[0].addProduct(rows.parts[1], sums[1], -1);
      sums[1].setProduct(rows.parts[0], sums[1]);
      return sums[1].addProduct(rows.parts[1], plain);
    }
    for (int k = 0; k < problem.gaps; ++k) {
      int first = problem.getPart(k, 1), second = first + 1;
      if (problem.powers > 1) {
        sums[second].setProduct(rows.parts[0], sums[second]);
        sums[second].addProduct(rows.parts[first], sums[first], -2);
        sums[second].addProduct(rows.parts[second], plain);
      }
      Block ofColumns = sums[first];
      sums[first].setProduct(rows.parts[first], plain);
      sums[first].addProduct(rows.parts[0], ofColumns, -1);
    }
  }

  INLINE static void accumulate(const Problem &problem, int64_t point,
                                bool isFirst, Sums &sums) {
    for (int sum = 0; sum < problem.countSums(); ++sum) {
      if (!isFirst) {
        Block before;
        before.load(problem.sums, sum, point);
        sums[sum].addTimes(before, 1);
      }
      sums[sum].store(problem.sums, sum, point);
    }
  }

  /// The shift of a row is the largest argument that it has met. Returns that,
  /// and scales the sums so far to it.
  INLINE static Block raiseShift(const Problem &problem, int64_t point,
                                 bool isFirst, const Block &argument) {
    Block shift = argument;
    if (!isFirst) {
      Block factor;
      factor.load(problem.sums, problem.countSums(), point);
      shift.raiseTo(factor);
      factor.addTimes(shift, -1);
      factor.exponentiate();
      for (int sum = 0; sum < problem.countSums(); ++sum) {
        Block own;
        own.load(problem.sums, sum, point);
        own.setProduct(own, factor);
        own.store(problem.sums, sum, point);
      }
    }
    shift.store(problem.sums, problem.countSums(), point);
    return shift;
  }

  INLINE static void fill(const Monomials &monomials, int64_t count,
                          const Block *variables, Block *table) {
    table[0].fill(1);
    for (int64_t next = 1; next < count; ++next)
      table[next].setProduct(table[monomials[next].parent],
                             variables[monomials[next].variable]);
  }

  /// Computes the argument and the gaps of a block of one side, its inner
  /// monomials, and the first `outers` of its outer ones.
  INLINE static void prepare(const Problem &problem, const Fields &fields,
                             const Expansion::Side &side, int64_t point,
                             int degree, int64_t outers, Scratch &tables,
                             Terms &terms) {
    std::array<Block, kMaxCoordinates> variables;
    Block argument;
    argument.load(fields, 0, point);
    argument.add(side.base);
    for (int k = 0; k < problem.coordinates; ++k) {
      Block x;
      x.load(fields, k + 1, point);
      for (int own = 0; own < kVectors; ++own) {
        Vector gap = terms.gaps[k][own] = x[own] - side.origin[k];
        argument[own] += ((side.curve[k] * gap) + side.slope[k]) * gap;
        variables[k][own] = (x[own] - side.centre[k]) * side.scale[k];
      }
    }
    terms.argument = argument;
    const Basis &basis = problem.basis;
    fill(basis.outer, outers, variables.data(), tables.outer.data());
    fill(basis.inner, basis.inner.count(degree), variables.data(),
         tables.inner.data());
  }

  /// Calls `Step::run<count>` with the first of each group of `sums`.
  template <typename Step, int kCount = kGroup, typename... Arguments>
  INLINE static void forEachGroup(int sums, Arguments &&...arguments) {
    int first = kCount == kGroup ? 0 : sums - (sums % kGroup);
    if (kCount == kGroup || sums - first == kCount)
      for (; first + kCount <= sums; first += kCount)
        Step::template run<kCount>(first, arguments...);
    if constexpr (kCount > 1)
      forEachGroup<Step, kCount - 1>(sums, arguments...);
  }

  /// With few sums, several outer monomials share each load of an inner one.
  template <int kCount>
  static constexpr int kOuters = kGroup / kCount;

  /// The terms of a few outer monomials, with a block for each and each sum.
  template <int kCount, typename Entry>
  struct Strip {
    /// It starts at the first of `left`. Each term has `stride` entries, and
    /// `next` is moved past them.
    INLINE Strip(const Basis &basis, int degree, Span left, Entry *&next,
                 int64_t stride)
        : stride(stride) {
      for (int row = 0; row < kOuters<kCount>; ++row) {
        outers[row] = std::min(left.begin + row, left.end - 1);
        counts[row] =
            row < left.size()
                ? basis.inner.count(degree - basis.outer[outers[row]].degree)
                : 0;
        entries[row] = std::exchange(next, next + (counts[row] * stride));
      }
    }

    /// Calls `Step::visit` on each term and sum. Later rows have fewer terms.
    template <typename Step, int kRows = kOuters<kCount>>
    INLINE void sweep(const Scratch &tables, int64_t inner = 0) {
      for (; inner < counts[kRows - 1]; ++inner) {
        Block monomial = tables.inner[inner];
        for (int row = 0; row < kRows; ++row)
          for (int w = 0; w < kCount; ++w)
            Step::visit(blocks[row][w], monomial,
                        entries[row][(inner * stride) + w]);
      }
      if constexpr (kRows > 1)
        sweep<Step, kRows - 1>(tables, inner);
    }

    int64_t stride;
    std::array<int64_t, kOuters<kCount>> outers, counts;
    std::array<Entry *, kOuters<kCount>> entries;
    std::array<std::array<Block, kCount>, kOuters<kCount>> blocks = {};
  };

  struct Gather {
    template <int kCount>
    INLINE static void run(int first, const Problem &problem,
                           const Expansion &expansion, Span span,
                           double *moments, Scratch *tables) {
      const Basis &basis = problem.basis;
      int degree = expansion.approximation.degree + problem.powers;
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
        for (int64_t point = span.begin; point < span.end; point += kPoints)
          addBlock<kCount>(first, problem, expansion, point, {begin, end},
                           *tables);
        for (int64_t term = 0; term < terms;
             ++term, moments += problem.countMomentsOfTerm())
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
      int degree = expansion.approximation.degree + problem.powers;
      Terms terms;
      prepare(problem, problem.columns, expansion.columns, point, degree,
              outers.end, tables, terms);
      terms.computeFunction(problem);
      std::array<Block, kCount> weights;
      for (int w = 0; w < kCount; ++w) {
        auto [weight, part] =
            std::div(first + w, problem.has(Flag::kIsWave) ? 2 : 1);
        weights[w].load(problem.columns, problem.coordinates + 1 + weight,
                        point);
        weights[w].setProduct(weights[w], terms.parts[part]);
      }
      Vector *sums = tables.sums;
      for (int64_t outer = outers.begin; outer < outers.end;
           outer += kOuters<kCount>) {
        Strip<kCount, Vector> strip(basis, degree, {outer, outers.end}, sums,
                                    kCount);
        for (int row = 0; row < kOuters<kCount>; ++row)
          for (int w = 0; w < kCount; ++w)
            strip.blocks[row][w].setProduct(weights[w],
                                            tables.outer[strip.outers[row]]);
        strip.template sweep<Gather>(tables);
      }
    }

    INLINE static void visit(Block &scaled, const Block &monomial,
                             Vector &sum) {
      Vector total = sum;
      for (int own = 0; own < kVectors; ++own)
        total += scaled[own] * monomial[own];
      sum = total;
    }
  };

  struct Evaluate {
    template <int kCount>
    INLINE static void run(int first, const Problem &problem, int degree,
                           const double *coefficients, const Scratch &tables,
                           Sums &values) {
      const Basis &basis = problem.basis;
      std::array<Block, kCount> totals = {};
      coefficients += first;
      int64_t outers = basis.outer.count(degree);
      for (int64_t outer = 0; outer < outers; outer += kOuters<kCount>) {
        Strip<kCount, const double> strip(basis, degree, {outer, outers},
                                          coefficients, problem.countSums());
        strip.template sweep<Evaluate>(tables);
        for (int row = 0; row < kOuters<kCount>; ++row)
          for (int w = 0; w < kCount; ++w)
            totals[w].addProduct(strip.blocks[row][w],
                                 tables.outer[strip.outers[row]]);
      }
      std::ranges::copy(totals, values.begin() + first);
    }

    INLINE static void visit(Block &sum, const Block &monomial,
                             double coefficient) {
      sum.addTimes(monomial, coefficient);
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
      const double *coefficients, bool isFirst, void *scratch) {               \
    Code<lanes, group>::evaluate(problem, expansion, span, coefficients,       \
                                 isFirst, scratch);                            \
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
