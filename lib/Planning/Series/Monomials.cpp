//===- Monomials.cpp - A scalar as a polynomial of its two sides ----------===//

#include "Monomials.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::unmat;

static constexpr size_t kMaxTerms = 128;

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

Monomial Separator::getFactor(Value value, bool isInverse) {
  Monomial factor = {.usesRows = getSides(value) == kRows};
  if (APFloat real(0.0);
      matchPattern(value, m_ConstantFloat(&real)) && real.isFiniteNonZero())
    factor.ofRows.scale =
        isInverse ? 1 / real.convertToDouble() : real.convertToDouble();
  else
    (getSides(value) == kColumns ? factor.ofColumns : factor.ofRows)
        .factors.push_back({value, isInverse});
  return factor;
}

static std::optional<Polynomial>
multiply(const std::optional<Polynomial> &lhs,
         const std::optional<Polynomial> &rhs) {
  if (!lhs || !rhs || lhs->size() * rhs->size() > kMaxTerms)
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
      llvm::append_range(own.exponentials, right.exponentials);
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
    return Polynomial{{.differences = {{lhs, rhs, -sign}}}};
  if (getSides(lhs) == kColumns && getSides(rhs) == kRows)
    return Polynomial{{.ofRows = {sign}, .differences = {{rhs, lhs, -sign}}}};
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
  auto isSquare = [](const Monomial &term) {
    return term.ofRows.scale > 0 && term.ofRows.factors.empty() &&
           term.ofColumns.factors.empty() && term.differences.size() == 2 &&
           llvm::all_equal(term.differences);
  };
  return square && llvm::all_of(*square, isSquare) ? square : std::nullopt;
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
  if (isa<math::ExpOp, math::Exp2Op>(op))
    return Polynomial{{.exponentials = {op->getResult(0)}}};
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
