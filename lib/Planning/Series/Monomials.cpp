//===- Monomials.cpp - A scalar as a polynomial of its two sides ----------===//

#include "Monomials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::unmat;

static constexpr size_t kMaxTerms = 128, kMaxFactors = 32;

bool unmat::isEntire(Operation *op) {
  return isa<math::ExpOp, math::Exp2Op, math::SinOp, math::CosOp>(op);
}

Separator::Sides Separator::getSides(Value value) {
  if (auto found = sides.find(value); found != sides.end())
    return found->second;
  auto ofAxes = [&](AxisSet axes) {
    return (axes.contains(rows) ? kRows : 0) |
           (axes.contains(columns) ? kColumns : 0);
  };
  int own = kNeither;
  Operation *op = value.getDefiningOp();
  if (std::optional<PointProgram::Leaf> leaf = program.getLeaf(value)) {
    if (!leaf->node)
      own = ofAxes(AxisSet::of(ArrayRef(leaf->axis)));
    else
      own = leaf->node->kind == Node::Kind::Load ? ofAxes(leaf->node->dims)
                                                 : kUnknown;
  } else if (!program.isOutside(value)) {
    own = op->getNumRegions() == 0 ? kNeither : kUnknown;
    for (Value operand : op->getOperands())
      own |= getSides(operand);
  }
  return sides[value] = static_cast<Sides>(own);
}

/// Whether two loads read one element, though perhaps along other short axes.
static bool isSameRead(const PointProgram::Leaf &lhs,
                       const PointProgram::Leaf &rhs) {
  auto isSameDim = [&](const Factors &left, const Factors &right) {
    // The extents of several factors would have to match too.
    if (left.size() != 1 || right.size() != 1)
      return left.empty() && right.empty();
    OpFoldResult position = lhs.fixed.lookUp(static_cast<int>(left.front()));
    return position == rhs.fixed.lookUp(static_cast<int>(right.front())) &&
           (position || left == right);
  };
  return lhs.node->tensor == rhs.node->tensor &&
         llvm::equal(lhs.node->map.getDims(), rhs.node->map.getDims(),
                     isSameDim);
}

Value Separator::getFirstRead(Value value) {
  std::optional<PointProgram::Leaf> leaf = program.getLeaf(value);
  if (!leaf || !leaf->node)
    return value;
  for (Value read : reads)
    if (read == value || isSameRead(*program.getLeaf(read), *leaf))
      return read;
  return reads.emplace_back(value);
}

Monomial Separator::getFactor(Value value, bool isInverse) {
  Monomial factor = {.usesRows = getSides(value) == kRows};
  if (APFloat real(0.0);
      matchPattern(value, m_ConstantFloat(&real)) && real.isFiniteNonZero())
    factor.ofRows.scale =
        isInverse ? 1 / real.convertToDouble() : real.convertToDouble();
  else
    (getSides(value) == kColumns ? factor.ofColumns : factor.ofRows)
        .factors.push_back({getFirstRead(value), isInverse});
  return factor;
}

/// Whether `sum` adds squared differences whose factors have one sign.
static bool isSumOfSquares(const Polynomial &sum) {
  return llvm::all_of(sum, [&](const Monomial &term) {
    return term.ofRows == sum.front().ofRows &&
           term.ofColumns == sum.front().ofColumns &&
           term.functions == sum.front().functions &&
           term.differences.size() == 2 && llvm::all_equal(term.differences);
  });
}

/// Whether `sum` adds exponentials that have positive constants for factors.
static bool isSumOfExponentials(const Polynomial &sum) {
  return llvm::all_of(sum, [](const Monomial &term) {
    return term.ofRows.scale > 0 && term.ofRows.factors.empty() &&
           term.ofColumns.factors.empty() && term.differences.empty() &&
           llvm::all_of(term.functions,
                        llvm::IsaPred<math::ExpOp, math::Exp2Op>);
  });
}

static bool mayCancel(const Polynomial &sum) {
  return sum.size() > 1 && !isSumOfSquares(sum) && !isSumOfExponentials(sum);
}

/// As written, the error of (a - b) * (c - d) is small where both factors are.
/// Multiplied out it is not.
static std::optional<Polynomial>
multiply(const std::optional<Polynomial> &lhs,
         const std::optional<Polynomial> &rhs) {
  if (!lhs || !rhs || lhs->size() * rhs->size() > kMaxTerms ||
      (mayCancel(*lhs) && mayCancel(*rhs)))
    return std::nullopt;
  Polynomial product;
  for (const Monomial &left : *lhs) {
    for (const Monomial &right : *rhs) {
      Monomial &own = product.emplace_back(left);
      own.ofRows.scale *= right.ofRows.scale;
      own.usesRows |= right.usesRows;
      llvm::append_range(own.ofRows.factors, right.ofRows.factors);
      llvm::append_range(own.ofColumns.factors, right.ofColumns.factors);
      llvm::append_range(own.differences, right.differences);
      llvm::append_range(own.functions, right.functions);
      if (own.ofRows.factors.size() + own.ofColumns.factors.size() +
              own.differences.size() + own.functions.size() >
          kMaxFactors)
        return std::nullopt;
    }
  }
  return product;
}

static Polynomial getConstant(double value) { return {Monomial{{value}}}; }

static std::optional<Polynomial> add(std::optional<Polynomial> lhs,
                                     const std::optional<Polynomial> &rhs) {
  if (!lhs || !rhs || lhs->size() + rhs->size() > kMaxTerms)
    return std::nullopt;
  llvm::append_range(*lhs, *rhs);
  return lhs;
}

std::optional<Polynomial> Separator::separateSum(Value lhs, Value rhs,
                                                 double sign) {
  if (getSides(lhs) == kRows && getSides(rhs) == kColumns)
    return Polynomial{
        {.differences = {{getFirstRead(lhs), getFirstRead(rhs), -sign}}}};
  if (getSides(lhs) == kColumns && getSides(rhs) == kRows)
    return Polynomial{
        {.ofRows = {sign},
         .differences = {{getFirstRead(rhs), getFirstRead(lhs), -sign}}}};
  std::optional<Polynomial> second = multiply(separate(rhs), getConstant(sign));
  if (matchPattern(lhs, m_AnyZeroFloat()))
    return second;
  return matchPattern(rhs, m_AnyZeroFloat()) ? separate(lhs)
                                             : add(separate(lhs), second);
}

std::optional<Polynomial> Separator::separateProduct(Value lhs, Value rhs) {
  auto root = lhs.getDefiningOp<math::SqrtOp>();
  if (lhs != rhs || !root || getSides(lhs) != kBoth)
    return multiply(separate(lhs), separate(rhs));
  // The square of a distance is the sum under its root.
  std::optional<Polynomial> square = separate(root.getOperand());
  if (!square || !isSumOfSquares(*square))
    return std::nullopt;
  const Monomial &term = square->front();
  bool isPositive = term.ofRows.scale > 0 && term.ofRows.factors.empty() &&
                    term.ofColumns.factors.empty() && term.functions.empty();
  return isPositive ? square : std::nullopt;
}

std::optional<Polynomial> Separator::separateBoth(Operation *op) {
  Value first = op->getOperand(0), last = op->getOperands().back();
  if (isa<arith::AddFOp, arith::SubFOp>(op))
    return separateSum(first, last, isa<arith::AddFOp>(op) ? 1 : -1);
  if (isa<arith::MulFOp>(op))
    return separateProduct(first, last);
  if (isa<math::FmaOp>(op)) {
    std::optional<Polynomial> product =
        separateProduct(first, op->getOperand(1));
    return matchPattern(last, m_AnyZeroFloat()) ? product
                                                : add(product, separate(last));
  }
  if (isa<arith::DivFOp>(op) && getSides(last) < kBoth)
    return multiply(separate(first),
                    Polynomial{getFactor(last, /*isInverse=*/true)});
  if (isa<arith::NegFOp>(op))
    return multiply(separate(first), getConstant(-1));
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return separate(first);
  if (isEntire(op))
    return Polynomial{{.functions = {op}}};
  return std::nullopt;
}

std::optional<Polynomial> Separator::separate(Value value) {
  Type type = value.getType();
  if (!(type.isF32() || type.isF64()) || getSides(value) > kBoth)
    return std::nullopt;
  if (getSides(value) != kBoth)
    return Polynomial{getFactor(value, /*isInverse=*/false)};
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  std::optional<Polynomial> polynomial = op ? separateBoth(op) : std::nullopt;
  return known[value] = polynomial;
}
