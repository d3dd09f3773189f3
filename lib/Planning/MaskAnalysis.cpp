//===- MaskAnalysis.cpp - Tiles that a mask of indices rules out ----------===//

#include "unmat/Planning/MaskAnalysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "unmat/Analysis/Combiners.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;
using Predicate = arith::CmpIPredicate;

namespace {

/// What holds for every element of a tile.
struct Fact {
  /// The value is `constant` if `when` holds, or always if that is null.
  struct Case {
    Attribute constant;
    Value when;
  };

  SmallVector<Case, 2> cases = {};
  /// An integer lies between these if `isBounded` holds, or always if that is
  /// null.
  Value low = nullptr, high = nullptr, isBounded = nullptr;
  /// The value is this Load, whose tile is small enough to look at.
  const Node *load = nullptr;
};

class MaskAnalysis {
public:
  MaskAnalysis(ImplicitLocOpBuilder &builder, TileFacts &tile)
      : builder(builder), tile(tile) {}

  /// The condition under which `sink` is left as it is, or null.
  Value findIdle(const Node &sink) {
    if (sink.sweeps.empty() ||
        !llvm::is_contained({Kind::Reduce, Kind::ShiftedMerge, Kind::Scatter},
                            sink.kind))
      return nullptr;
    // Look through the reduction over one tile to the terms themselves.
    const Node *node = &sink;
    if (sink.kind == Kind::ShiftedMerge || sink.isShift)
      node = sink.inputs[0]->inputs[0];
    bool isSum = node->combiner == Combiner::Sum;
    if (!isSum && node->inputs.size() != 1)
      return nullptr;

    ArrayRef<const Node *> factors = node->inputs;
    if (node->kind == Kind::Scatter)
      factors =
          factors.take_front(cast<ContractOp>(&*node->op).getNumFactors());
    Value idle;
    for (auto [position, input] : llvm::enumerate(factors)) {
      SmallVector<const Node *> hidden(factors);
      hidden.erase(hidden.begin() + position);
      if (sink.kind == Kind::ShiftedMerge)
        llvm::append_range(hidden, llvm::drop_begin(sink.inputs[1]->inputs));
      for (Fact::Case known : visit(*input).cases)
        if (known.when &&
            (node->isShift ? isInfinite(known.constant)
                           : isEqual(known.constant,
                                     getIdentity(node->combiner, node->type,
                                                 node->isUnsigned))))
          if (Value hides = andAreFinite(known.when, hidden))
            idle = either(idle, hides);
    }
    return idle;
  }

private:
  static constexpr size_t kMaxCases = 4;

  Value both(Value lhs, Value rhs) {
    if (!lhs || !rhs)
      return lhs ? lhs : rhs;
    return arith::AndIOp::create(builder, lhs, rhs);
  }

  Value either(Value lhs, Value rhs) {
    return lhs ? arith::OrIOp::create(builder, lhs, rhs) : rhs;
  }

  /// Null if one of `factors` has no known bound.
  Value andAreFinite(Value condition, ArrayRef<const Node *> factors) {
    for (const Node *factor : factors) {
      if (!isa<FloatType>(factor->type))
        continue;
      Value isFinite = tile.createIsFinite(*factor, nullptr);
      if (!isFinite)
        return nullptr;
      condition = both(condition, isFinite);
    }
    return condition;
  }

  static bool isInfinite(Attribute constant) {
    auto real = dyn_cast<FloatAttr>(constant);
    return real && real.getValue().isNegInfinity();
  }

  static bool isZero(Attribute constant) {
    return matchPattern(constant, m_AnyZeroFloat()) ||
           matchPattern(constant, m_Zero());
  }

  static bool isEqual(Attribute lhs, Attribute rhs) {
    return lhs == rhs || (isZero(lhs) && isZero(rhs));
  }

  Fact visit(const Node &node) {
    if (auto found = nodes.find(&node); found != nodes.end())
      return found->second;
    if (node.kind != Kind::Map)
      return {};
    auto map = cast<MapOp>(&*node.op);
    DenseMap<Value, Fact> facts;
    for (auto [argument, input] :
         llvm::zip_equal(map.getBody()->getArguments(), node.inputs)) {
      Fact fact = visit(*input);
      if (input->kind == Kind::Load && input->dims != node.dims)
        fact.load = input;
      facts[argument] = fact;
    }
    auto lookUp = [&](Value value) {
      return value.getParentBlock() == map.getBody() ? facts.lookup(value)
                                                     : getUniform(value);
    };
    for (Operation &op : map.getBody()->without_terminator()) {
      if (op.getNumResults() != 1)
        continue;
      Fact fact;
      if (auto index = dyn_cast<IndexOp>(op))
        fact = getRange(node.axes[index.getIndex()]);
      else if (op.hasTrait<OpTrait::ConstantLike>())
        fact = getUniform(op.getResult(0));
      else if (op.getNumRegions() == 0)
        fact =
            transfer(node, op, llvm::map_to_vector(op.getOperands(), lookUp));
      facts[op.getResult(0)] = fact;
    }
    Fact result = lookUp(map.getYieldedValue());
    return nodes[&node] = result;
  }

  Fact getRange(int axis) {
    auto [low, high] = tile.getRange(axis);
    return bound(low, high, nullptr, builder.getIndexType());
  }

  /// A constant, or an index from outside the map.
  Fact getUniform(Value value) {
    Attribute constant;
    matchPattern(value, m_Constant(&constant));
    Fact fact;
    Value own = value.getType().isIndex() && !constant ? tile.getScalar(value)
                                                       : nullptr;
    if (auto integer = dyn_cast_if_present<IntegerAttr>(constant))
      own = arith::ConstantIndexOp::create(builder,
                                           integer.getValue().getSExtValue());
    if (own)
      fact = bound(own, own, nullptr, value.getType());
    if (constant)
      fact.cases.push_back({constant, nullptr});
    return fact;
  }

  /// An interval is trusted only while it neither wraps in `type` nor could
  /// overflow in the next operation.
  Fact bound(Value low, Value high, Value isBounded, Type type) {
    unsigned bits =
        type.isIndex() ? 32 : std::min(type.getIntOrFloatBitWidth(), 32U);
    if (bits == 1)
      return {};
    int64_t limit = int64_t{1} << (bits - 1);
    Value above = compare(Predicate::sgt, low,
                          arith::ConstantIndexOp::create(builder, -limit));
    Value below = compare(Predicate::slt, high,
                          arith::ConstantIndexOp::create(builder, limit));
    return {{}, low, high, both(isBounded, both(above, below))};
  }

  Value compare(Predicate predicate, Value lhs, Value rhs) {
    return builder.createOrFold<arith::CmpIOp>(predicate, lhs, rhs);
  }

  template <typename Op>
  Value apply(Value lhs, Value rhs) {
    return builder.createOrFold<Op>(lhs, rhs);
  }

  Fact transfer(const Node &node, Operation &op, ArrayRef<Fact> operands) {
    bool hasBounds =
        !operands.empty() &&
        llvm::all_of(operands, [](const Fact &f) { return f.low; });
    Fact fact = hasBounds ? transferBounds(op, operands) : Fact();
    if (fact.cases.empty())
      fact.cases = transferCases(node, op, operands);
    fact.cases.truncate(std::min(fact.cases.size(), kMaxCases));
    return fact;
  }

  Fact transferBounds(Operation &op, ArrayRef<Fact> operands) {
    const Fact &lhs = operands.front(), &rhs = operands.back();
    Value isBounded = both(lhs.isBounded, rhs.isBounded);
    Type type = op.getResult(0).getType();
    auto between = [&](Value low, Value high) {
      return bound(low, high, isBounded, type);
    };
    if (isa<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(op))
      return between(lhs.low, lhs.high);
    if (isa<arith::AddIOp>(op)) {
      Value low = apply<arith::AddIOp>(lhs.low, rhs.low);
      return between(low, apply<arith::AddIOp>(lhs.high, rhs.high));
    }
    if (isa<arith::SubIOp>(op)) {
      Value low = apply<arith::SubIOp>(lhs.low, rhs.high);
      return between(low, apply<arith::SubIOp>(lhs.high, rhs.low));
    }
    if (isa<math::AbsIOp>(op)) {
      Value zero = arith::ConstantIndexOp::create(builder, 0);
      Value negatedLow = apply<arith::SubIOp>(zero, lhs.low);
      Value negatedHigh = apply<arith::SubIOp>(zero, lhs.high);
      Value low = apply<arith::MaxSIOp>(
          apply<arith::MaxSIOp>(lhs.low, negatedHigh), zero);
      return between(low, apply<arith::MaxSIOp>(lhs.high, negatedLow));
    }
    if (isa<arith::MulIOp>(op)) {
      auto [low, high] = applyAtCorners<arith::MulIOp>(lhs, rhs);
      return between(low, high);
    }
    if (isa<arith::DivSIOp, arith::FloorDivSIOp>(op))
      return divide(op, lhs, rhs, isBounded);
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return compareBounds(comparison.getPredicate(), lhs, rhs, isBounded);
    return {};
  }

  /// The least and the greatest result of an op that is monotonic in each
  /// operand.
  template <typename Op>
  std::pair<Value, Value> applyAtCorners(const Fact &lhs, const Fact &rhs) {
    Value low, high;
    for (Value left : {lhs.low, lhs.high}) {
      for (Value right : {rhs.low, rhs.high}) {
        Value corner = apply<Op>(left, right);
        low = low ? apply<arith::MinSIOp>(low, corner) : corner;
        high = high ? apply<arith::MaxSIOp>(high, corner) : corner;
      }
    }
    return {low, high};
  }

  /// Nothing is known unless the divisor is positive, and the dividend is not
  /// negative. Both ways to round then agree.
  Fact divide(Operation &op, const Fact &lhs, Fact rhs, Value isBounded) {
    Value zero = arith::ConstantIndexOp::create(builder, 0);
    Value one = arith::ConstantIndexOp::create(builder, 1);
    isBounded = both(isBounded, compare(Predicate::sge, lhs.low, zero));
    isBounded = both(isBounded, compare(Predicate::sge, rhs.low, one));
    rhs.low = apply<arith::MaxSIOp>(rhs.low, one);
    rhs.high = apply<arith::MaxSIOp>(rhs.high, one);
    auto [low, high] = applyAtCorners<arith::DivSIOp>(lhs, rhs);
    return bound(low, high, isBounded, op.getResult(0).getType());
  }

  Fact compareBounds(Predicate predicate, const Fact &lhs, const Fact &rhs,
                     Value isBounded) {
    if (predicate >= Predicate::ult) {
      // Unsigned and signed agree on what is not negative.
      Value least = apply<arith::MinSIOp>(lhs.low, rhs.low);
      isBounded =
          both(isBounded, compare(Predicate::sge, least,
                                  arith::ConstantIndexOp::create(builder, 0)));
      predicate = static_cast<Predicate>(static_cast<uint64_t>(predicate) -
                                         static_cast<uint64_t>(Predicate::ult) +
                                         static_cast<uint64_t>(Predicate::slt));
    }
    Fact fact;
    for (bool outcome : {true, false}) {
      Predicate own = outcome ? predicate : arith::invertPredicate(predicate);
      if (own == Predicate::eq)
        continue;
      Value holds;
      if (own != Predicate::sgt && own != Predicate::sge)
        holds = compare(own == Predicate::ne ? Predicate::slt : own, lhs.high,
                        rhs.low);
      if (own != Predicate::slt && own != Predicate::sle)
        holds =
            either(holds, compare(own == Predicate::ne ? Predicate::sgt : own,
                                  lhs.low, rhs.high));
      fact.cases.push_back(
          {builder.getBoolAttr(outcome), both(isBounded, holds)});
    }
    return fact;
  }

  /// Whether `constant` decides `op` for any finite value of its other operand.
  static bool absorbs(Operation &op, Fact::Case known) {
    if (isa<arith::OrIOp>(op))
      return known.constant == BoolAttr::get(op.getContext(), true);
    if (isa<arith::AddFOp>(op))
      return known.when && isInfinite(known.constant);
    return isa<arith::AndIOp, arith::MulIOp, arith::MulFOp>(op) && known.when &&
           isZero(known.constant);
  }

  SmallVector<Fact::Case, 2> transferCases(const Node &node, Operation &op,
                                           ArrayRef<Fact> operands) {
    SmallVector<Fact::Case, 2> cases;
    if (isa<arith::SelectOp>(op)) {
      for (Fact::Case condition : operands[0].cases)
        for (Fact::Case chosen :
             operands[isZero(condition.constant) ? 2 : 1].cases)
          cases.push_back({chosen.constant, both(condition.when, chosen.when)});
      return cases;
    }
    for (auto [position, operand] : llvm::enumerate(operands)) {
      for (Fact::Case known : operand.cases) {
        if (!absorbs(op, known))
          continue;
        if (!isa<FloatAttr>(known.constant))
          cases.push_back(known);
        else if (Value isFinite =
                     tile.createIsFinite(node, op.getOperand(1 - position)))
          cases.push_back({known.constant, both(known.when, isFinite)});
      }
    }
    // A softmax's gradient subtracts the maximum that forward saved, and
    // divides by the sum. A row that is hidden whole has -inf - -inf or 0 / 0,
    // so NaN.
    if (isa<arith::SubFOp, arith::DivFOp>(op) && operands[1].load) {
      const Node &load = *operands[1].load;
      for (auto [constant, when] : operands[0].cases)
        if (when &&
            (isa<arith::SubFOp>(op) ? isInfinite(constant) : isZero(constant)))
          if (Value isAbove =
                  tile.createIsAbove(load, cast<TypedAttr>(constant), when))
            cases.push_back({constant, isAbove});
    }
    if (operands.size() == 1)
      for (Fact::Case only : operands[0].cases)
        addFolded(op, only.constant, only.when, cases);
    if (operands.size() == 2)
      for (Fact::Case lhs : operands[0].cases)
        for (Fact::Case rhs : operands[1].cases)
          addFolded(op, {lhs.constant, rhs.constant}, both(lhs.when, rhs.when),
                    cases);
    return cases;
  }

  static void addFolded(Operation &op, ArrayRef<Attribute> constants,
                        Value when, SmallVectorImpl<Fact::Case> &cases) {
    OwningOpRef<Operation *> copy = op.clone();
    SmallVector<OpFoldResult> folded;
    if (failed(copy->fold(constants, folded)) || folded.size() != 1)
      return;
    auto constant = dyn_cast<Attribute>(folded.front());
    for (auto [operand, own] : llvm::zip_equal(copy->getOperands(), constants))
      if (folded.front() == OpFoldResult(operand))
        constant = own;
    if (isa_and_present<IntegerAttr, FloatAttr>(constant))
      cases.push_back({constant, when});
  }

  ImplicitLocOpBuilder &builder;
  TileFacts &tile;
  DenseMap<const Node *, Fact> nodes;
};

} // namespace

SmallVector<Value> unmat::createAreIdle(ImplicitLocOpBuilder &builder,
                                        TileFacts &facts,
                                        ArrayRef<const Node *> reductions) {
  MaskAnalysis analysis(builder, facts);
  return llvm::map_to_vector(
      reductions, [&](const Node *node) { return analysis.findIdle(*node); });
}

bool unmat::mayHaveMask(const Group &group) {
  bool hasIndex = false, compares = false, sweeps = false;
  for (const std::unique_ptr<Node> &node : group.nodes) {
    sweeps |= !node->sweeps.empty();
    if (node->kind == Kind::Map)
      node->op->walk([&](Operation *op) {
        hasIndex |= isa<IndexOp>(op);
        compares |= isa<arith::CmpIOp>(op);
      });
  }
  return hasIndex && compares && sweeps;
}
