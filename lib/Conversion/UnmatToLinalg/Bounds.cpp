//===- Bounds.cpp - How large the floats of a kernel can be ---------------===//

#include "Bounds.h"

#include "Kernel.h"
#include "Tiles.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

/// Kernels do no arithmetic in 16 bits.
static Type getBoundType(Type type) {
  return type.isF64() ? type : Float32Type::get(type.getContext());
}

Value Magnitudes::get(const Access &access, ArrayRef<OpFoldResult> extents) {
  ContractOp &maximum = maxima[access.tensor];
  if (maximum)
    return maximum.getResult(0);
  kernel =
      block->findAncestorOpInBlock(*builder.getInsertionBlock()->getParentOp());
  ImplicitLocOpBuilder before(builder.getLoc(), kernel);
  FactorMap all = FactorMap::identity(extents.size());
  Value sizes = MapOp::create(
      before, extents, access, all,
      [](OpBuilder &body, Location loc, ValueRange elements) -> Value {
        Value element = elements[0];
        if (Type type = getBoundType(element.getType());
            type != element.getType())
          element = arith::ExtFOp::create(body, loc, type, element);
        return math::AbsFOp::create(body, loc, element);
      });
  maximum = ContractOp::create(before, Reduction{Combiner::Max}, extents,
                               Access{sizes, all}, FactorMap());
  return maximum.getResult(0);
}

Value Magnitudes::get(const Node &load) {
  if (load.isPanel)
    return nullptr;
  // A diagonal's factors get an index each, so that all of the tensor counts.
  SmallVector<OpFoldResult> extents;
  SmallVector<Factors> dims(load.map.getDims());
  for (Factors &dim : dims)
    for (unsigned &factor : dim) {
      extents.push_back(nest.group.axes[factor].fullExtent);
      factor = extents.size() - 1;
    }
  return get({load.tensor, FactorMap(dims)}, extents);
}

Value Magnitudes::get(Value gathered) {
  auto type = cast<RankedTensorType>(gathered.getType());
  if (!type.hasStaticShape())
    return nullptr;
  return get({gathered, FactorMap::identity(type.getRank())},
             getAsIndexOpFoldResult(type.getContext(), type.getShape()));
}

void Magnitudes::emit() {
  if (maxima.empty())
    return;
  eraseDeadScalars(kernel);
  ImplicitLocOpBuilder before(kernel->getLoc(), kernel);
  for (ContractOp maximum : llvm::make_second_range(maxima)) {
    auto sizes = maximum.getInputs().front().getDefiningOp<CoreOp>();
    if (maximum->use_empty()) {
      maximum.erase();
      sizes.erase();
      continue;
    }
    emitAuxiliary(before, nest, {sizes, maximum}, {}, kMagnitudePartialBytes);
  }
}

Value Bounds::number(double value, Type type) {
  return arith::ConstantOp::create(
      builder, builder.getFloatAttr(getBoundType(type), value));
}

Value Bounds::createIsFinite(Interval interval) {
  if (!interval.low)
    return nullptr;
  Value size = arith::MaximumFOp::create(
      builder, interval.high, arith::NegFOp::create(builder, interval.low));
  return arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, size,
                               number(HUGE_VAL, size.getType()));
}

Bounds::Interval Bounds::aroundZero(Value magnitude) {
  if (!magnitude)
    return {};
  Value size = tensor::ExtractOp::create(builder, magnitude, ValueRange());
  return {arith::NegFOp::create(builder, size), size};
}

Bounds::Interval Bounds::join(Interval lhs, Interval rhs) {
  return {arith::MinimumFOp::create(builder, lhs.low, rhs.low),
          arith::MaximumFOp::create(builder, lhs.high, rhs.high)};
}

/// For an op that is monotonic in each operand while the other is fixed.
template <typename Op>
Bounds::Interval Bounds::applyAtCorners(Interval lhs, Interval rhs) {
  Interval all;
  for (Value left : {lhs.low, lhs.high}) {
    for (Value right : {rhs.low, rhs.high}) {
      Value corner = Op::create(builder, left, right);
      all = all.low ? join(all, {corner, corner}) : Interval{corner, corner};
    }
  }
  return all;
}

Bounds::Interval Bounds::reduce(const Node &node) {
  Interval term = visit(*node.inputs.front());
  for (const Node *input : llvm::drop_begin(node.inputs)) {
    Interval factor = visit(*input);
    if (!term.low || !factor.low)
      return {};
    term = applyAtCorners<arith::MulFOp>(term, factor);
  }
  if (!term.low || node.combiner == Combiner::Product)
    return {};
  Value zero = number(0, node.type);
  if (node.combiner != Combiner::Sum)
    return term;
  if (node.inputs.size() == 2 && node.inputs[0] == node.inputs[1])
    term.low = zero;
  Value count = number(2, node.type);
  for (int axis : node.reduced) {
    Value extent = arith::IndexCastOp::create(
        builder, builder.getI64Type(),
        materialize(builder, nest.group.axes[axis].fullExtent));
    count = arith::MulFOp::create(
        builder, count,
        arith::SIToFPOp::create(builder, count.getType(), extent));
  }
  return applyAtCorners<arith::MulFOp>(term, {zero, count});
}

Bounds::Interval Bounds::visit(const Node &node) {
  if (!isa<FloatType>(node.type))
    return {};
  if (node.kind == Kind::Map)
    return visit(node, cast<MapOp>(&*node.op).getYieldedValue());
  if (auto found = known.find({&node, nullptr}); found != known.end())
    return found->second;
  Interval interval;
  if (node.kind == Kind::Load)
    interval = aroundZero(magnitudes.get(node));
  else if (node.kind == Kind::Reduce && !node.isShift)
    interval = reduce(node);
  return known[{&node, nullptr}] = interval;
}

Bounds::Interval Bounds::visit(const Node &node, Value scalar) {
  Type type = scalar.getType();
  if (!isa<FloatType>(type))
    return {};
  if (APFloat real(0.0); matchPattern(scalar, m_ConstantFloat(&real))) {
    Value own = number(real.convertToDouble(), type);
    return {own, own};
  }
  Operation *op = scalar.getDefiningOp();
  if (!node.op->isAncestor(scalar.getParentBlock()->getParentOp()))
    return {};
  if (!op)
    return visit(*node.inputs[cast<BlockArgument>(scalar).getArgNumber()]);
  if (auto found = known.find({&node, scalar}); found != known.end())
    return found->second;

  Interval interval;
  if (auto gather = dyn_cast<tensor::ExtractOp>(op)) {
    interval = aroundZero(magnitudes.get(gather.getTensor()));
  } else if (isa<arith::SIToFPOp, arith::UIToFPOp>(op) && !type.isF16()) {
    // Positions and distances are far below 2^63, but their types do not say.
    double size = std::ldexp(
        1,
        static_cast<int>(op->getOperand(0).getType().getIntOrFloatBitWidth()));
    interval = {number(isa<arith::UIToFPOp>(op) ? 0 : -size, type),
                number(size, type)};
  } else {
    SmallVector<Value> values(op->getOperands());
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      unsigned result = cast<OpResult>(scalar).getResultNumber();
      values = {branch.thenYield().getOperand(result),
                branch.elseYield().getOperand(result)};
    }
    SmallVector<Interval> operands;
    for (Value value : values)
      if (!value.getType().isInteger(1))
        operands.push_back(visit(node, value));
    if (!operands.empty() &&
        llvm::all_of(operands, [](Interval own) { return own.low; }))
      interval = transfer(op, operands);
  }
  return known[{&node, scalar}] = interval;
}

Bounds::Interval Bounds::transfer(Operation *op, ArrayRef<Interval> operands) {
  Interval lhs = operands.front(), rhs = operands.back();
  Type type = op->getResult(0).getType();
  auto unless = [&](Value isSafe, Interval interval) -> Interval {
    Value notANumber = number(NAN, type);
    return {
        arith::SelectOp::create(builder, isSafe, interval.low, notANumber),
        arith::SelectOp::create(builder, isSafe, interval.high, notANumber)};
  };
  auto isLess = [&](Value left, Value right) -> Value {
    return arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT, left,
                                 right);
  };
  auto applyAtEnds = [&]() -> Interval {
    auto apply = [&](Value end) -> Value {
      Value result = builder
                         .create(builder.getLoc(),
                                 op->getName().getIdentifier(), end, type)
                         ->getResult(0);
      return type == getBoundType(type)
                 ? result
                 : arith::ExtFOp::create(builder, getBoundType(type), result);
    };
    Value first = apply(lhs.low), second = apply(lhs.high);
    return join({first, first}, {second, second});
  };

  if (isa<arith::SelectOp, scf::IfOp>(op))
    return join(lhs, rhs);
  if (isa<arith::ExtFOp>(op) && lhs.low.getType() == type)
    return lhs;
  if (isa<arith::AddFOp>(op))
    return applyAtCorners<arith::AddFOp>(lhs, rhs);
  if (isa<arith::SubFOp>(op))
    return applyAtCorners<arith::SubFOp>(lhs, rhs);
  if (isa<arith::MaximumFOp>(op))
    return applyAtCorners<arith::MaximumFOp>(lhs, rhs);
  if (isa<arith::MinimumFOp>(op))
    return applyAtCorners<arith::MinimumFOp>(lhs, rhs);
  if (isa<arith::NegFOp, arith::ExtFOp, arith::TruncFOp, math::ExpOp,
          math::Exp2Op, math::SqrtOp, math::RsqrtOp, math::LogOp, math::Log1pOp,
          math::TanhOp, math::ErfOp>(op))
    return applyAtEnds();

  Value zero = number(0, type);
  if (isa<math::AbsFOp>(op))
    return join(applyAtEnds(), {zero, zero});
  if (isa<math::SinOp, math::CosOp>(op))
    return unless(createIsFinite(lhs), {number(-1, type), number(1, type)});
  if (isa<arith::MulFOp>(op)) {
    Interval product = applyAtCorners<arith::MulFOp>(lhs, rhs);
    if (op->getOperand(0) == op->getOperand(1))
      product.low = zero;
    // The corners would miss an infinity times a zero between them.
    return unless(createIsFinite(product), product);
  }
  if (isa<arith::DivFOp>(op))
    return unless(arith::OrIOp::create(builder, isLess(zero, rhs.low),
                                       isLess(rhs.high, zero)),
                  applyAtCorners<arith::DivFOp>(lhs, rhs));
  return {};
}
