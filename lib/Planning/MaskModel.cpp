//===- MaskModel.cpp - How many tiles a mask leaves to compute ------------===//

#include "unmat/Planning/MaskModel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "unmat/Planning/MaskAnalysis.h"
#include "llvm/ADT/TypeSwitch.h"

#include <random>

using namespace mlir;
using namespace mlir::unmat;
using Function = int64_t (*)(int64_t, int64_t);

namespace {

/// Any tile. Its ends along each axis are two arguments of the block.
class AnyTile : public TileFacts {
public:
  AnyTile(ImplicitLocOpBuilder &builder, SizeHints &hints)
      : builder(builder), hints(hints) {}

  std::pair<Value, Value> getRange(int axis) override {
    if (axis == kNoAxis) {
      Value zero = arith::ConstantIndexOp::create(builder, 0);
      return {zero, zero};
    }
    Block *block = builder.getBlock();
    return {block->getArgument(2 * axis), block->getArgument((2 * axis) + 1)};
  }

  Value getScalar(Value index) override {
    return arith::ConstantIndexOp::create(builder, hints.estimate(index));
  }

  Value createIsFinite(const Node &, Value) override {
    return arith::ConstantIntOp::create(builder, 1, 1);
  }

  Value createIsAbove(const Node &, TypedAttr, Value when) override {
    return when;
  }

private:
  ImplicitLocOpBuilder &builder;
  SizeHints &hints;
};

} // namespace

/// Arithmetic wraps, as in the IR, where the analysis then distrusts the
/// result.
template <typename Operator, typename Integer = uint64_t>
static int64_t apply(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(
      Operator()(static_cast<Integer>(lhs), static_cast<Integer>(rhs)));
}

/// The analysis makes only signed comparisons of order.
static Function getComparison(arith::CmpIOp op) {
  switch (op.getPredicate()) {
  case arith::CmpIPredicate::slt:
    return apply<std::less<>, int64_t>;
  case arith::CmpIPredicate::sle:
    return apply<std::less_equal<>, int64_t>;
  case arith::CmpIPredicate::sgt:
    return apply<std::greater<>, int64_t>;
  default:
    return apply<std::greater_equal<>, int64_t>;
  }
}

static Function getFunction(Operation *op) {
  return TypeSwitch<Operation *, Function>(op)
      .Case([](arith::AddIOp) { return apply<std::plus<>>; })
      .Case([](arith::SubIOp) { return apply<std::minus<>>; })
      .Case([](arith::MulIOp) { return apply<std::multiplies<>>; })
      .Case([](arith::DivSIOp) { return apply<std::divides<>, int64_t>; })
      .Case([](arith::AndIOp) { return apply<std::bit_and<>>; })
      .Case([](arith::OrIOp) { return apply<std::bit_or<>>; })
      .Case([](arith::MinSIOp) {
        return +[](int64_t lhs, int64_t rhs) { return std::min(lhs, rhs); };
      })
      .Case([](arith::MaxSIOp) {
        return +[](int64_t lhs, int64_t rhs) { return std::max(lhs, rhs); };
      })
      .Case<arith::CmpIOp>(getComparison)
      .DefaultUnreachable("the mask analysis makes no such op");
}

std::unique_ptr<MaskModel> MaskModel::build(const Group &group,
                                            SizeHints &hints) {
  if (!mayHaveMask(group))
    return nullptr;
  Block block;
  Location loc = group.nodes.front()->op->getLoc();
  ImplicitLocOpBuilder builder(loc, loc.getContext());
  builder.setInsertionPointToEnd(&block);
  for (size_t count = 2 * group.axes.size(); count > 0; --count)
    block.addArgument(builder.getIndexType(), builder.getLoc());
  auto nodes = llvm::map_to_vector(
      group.nodes, [](const auto &node) -> const Node * { return node.get(); });
  AnyTile tile(builder, hints);
  SmallVector<Value> conditions = createAreIdle(builder, tile, nodes);
  if (llvm::all_equal(conditions))
    return nullptr;
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (op.use_empty() && !llvm::is_contained(conditions, op.getResult(0)))
      op.erase();

  auto model = std::make_unique<MaskModel>();
  DenseMap<Value, unsigned> slots;
  llvm::hash_code hash(0);
  auto addConstant = [&](Value value, int64_t constant) {
    slots.try_emplace(value, model->start.size());
    model->start.push_back(constant);
    hash = llvm::hash_combine(hash, constant);
  };
  for (Value end : block.getArguments())
    addConstant(end, 0);
  // A true `i1` is then -1, which is as good as 1 in a conjunction.
  for (auto constant : block.getOps<arith::ConstantOp>())
    addConstant(constant, *getConstantIntValue(constant.getResult()));
  for (Operation &op : block) {
    if (isa<arith::ConstantOp>(op))
      continue;
    Instruction next = {getFunction(&op), slots.at(op.getOperand(0)),
                        slots.at(op.getOperand(1))};
    hash = llvm::hash_combine(hash, reinterpret_cast<uintptr_t>(next.apply),
                              next.lhs, next.rhs);
    slots.try_emplace(op.getResult(0),
                      model->start.size() + model->instructions.size());
    model->instructions.push_back(next);
  }
  for (auto [node, condition] : llvm::zip_equal(nodes, conditions)) {
    if (!condition)
      continue;
    model->conditions[node] = slots.at(condition);
    hash = llvm::hash_combine(hash, node->id, slots.at(condition));
  }
  for (auto [position, axis] : llvm::enumerate(group.axes))
    if (axis.fullSize > 0 &&
        !(block.getArgument(2 * position).use_empty() &&
          block.getArgument((2 * position) + 1).use_empty()))
      model->axes.emplace_back(position, axis.fullSize);
  model->signature = hash;
  return model;
}

double MaskModel::estimateShare(ArrayRef<const Node *> reductions,
                                ArrayRef<int64_t> tiles) const {
  constexpr int64_t kSamples = 1024;
  SmallVector<int64_t> key;
  for (const Node *node : reductions) {
    if (!conditions.contains(node))
      return 1;
    key.push_back(node->id);
  }
  double count = 1;
  for (auto [axis, size] : axes) {
    key.push_back(tiles[axis]);
    count *= static_cast<double>(llvm::divideCeil(size, tiles[axis]));
  }
  auto [known, isNew] = shares.try_emplace(std::move(key), 1);
  if (!isNew || reductions.empty())
    return known->second;

  // Takes every tile if they are few. The standard fixes this generator's
  // numbers, so every host makes the same plan.
  std::mt19937_64 random(0); // NOLINT(cert-msc*,bugprone-random-generator-seed)
  auto samples = static_cast<uint64_t>(std::min<double>(count, kSamples));
  double needed = 0;
  SmallVector<int64_t> slots = start;
  for (uint64_t sample : llvm::seq(samples)) {
    slots.truncate(start.size());
    uint64_t rest = sample;
    for (auto [axis, size] : axes) {
      uint64_t trips = llvm::divideCeil(size, tiles[axis]);
      auto first =
          static_cast<int64_t>((count > kSamples ? random() : rest) % trips) *
          tiles[axis];
      rest /= trips;
      auto place = 2 * static_cast<size_t>(axis);
      slots[place] = first;
      slots[place + 1] = first + std::min(tiles[axis], size - first) - 1;
    }
    for (const Instruction &next : instructions)
      slots.push_back(next.apply(slots[next.lhs], slots[next.rhs]));
    needed += llvm::any_of(reductions, [&](const Node *node) {
      return slots[conditions.at(node)] == 0;
    });
  }
  return known->second = std::max(needed, 1.0) / static_cast<double>(samples);
}
