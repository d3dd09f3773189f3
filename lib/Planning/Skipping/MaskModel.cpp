//===- MaskModel.cpp - How many tiles a mask leaves to compute ------------===//

#include "unmat/Planning/MaskModel.h"

#include "Draft.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "unmat/Planning/Conditions.h"
#include "llvm/ADT/TypeSwitch.h"

#include <random>

using namespace mlir;
using namespace mlir::unmat;
using Function = int64_t (*)(int64_t, int64_t);

using Kind = Node::Kind;

/// The Loads for which bounds on blocks cost next to nothing. A mask is spread
/// over an axis that it lacks, unlike the operand of a ReLU.
static SmallVector<const Node *> findBoundable(const Group &group) {
  constexpr double kLeastPoints = 1 << 22, kLeastReuse = 256;
  auto getVolume = [&](AxisSet axes) {
    double volume = 1;
    for (int axis : axes.list())
      volume *= static_cast<double>(group.axes[axis].fullSize);
    return volume;
  };
  double points = 0;
  for (const std::unique_ptr<Node> &node : group.nodes)
    points = std::max(points, getVolume(node->domain));
  if (points < kLeastPoints)
    return {};
  SmallVector<const Node *> loads;
  SmallVector<AxisSet> spread(group.nodes.size());
  for (const std::unique_ptr<Node> &node : llvm::reverse(group.nodes)) {
    AxisSet own = spread[node->id] | node->dims;
    if (node->kind == Kind::Load && own != node->dims &&
        points >= kLeastReuse * getVolume(node->dims))
      loads.push_back(node.get());
    if (node->kind == Kind::Map)
      for (const Node *input : node->inputs)
        spread[input->id] = spread[input->id] | own;
  }
  return loads;
}

/// A quick test, since most groups have no mask.
static bool mayHaveMask(const Group &group, bool hasBoundable) {
  bool hasIndex = false, compares = false, sweeps = false, hasMaps = false;
  for (const std::unique_ptr<Node> &node : group.nodes) {
    sweeps |= !node->sweeps.empty();
    if (node->kind != Kind::Map)
      continue;
    hasMaps = true;
    node->op->walk([&](Operation *op) {
      hasIndex |= isa<IndexOp>(op);
      compares |= isa<arith::CmpIOp>(op);
    });
  }
  return sweeps && ((hasIndex && compares) || (hasMaps && hasBoundable));
}

namespace {

/// Any tile. Its ends along each axis are the first arguments of the block.
class AnyTile : public Draft {
public:
  AnyTile(const Group &group, const Target &target, SizeHints &hints,
          ArrayRef<const Node *> boundable)
      : Draft(group), target(target), hints(hints), boundable(boundable) {
    for (size_t count = 2 * group.axes.size(); count > 0; --count)
      createUnknown(builder.getIndexType());
  }

  Ends getRange(int axis) override {
    return {block.getArgument(2 * axis), block.getArgument((2 * axis) + 1)};
  }

  Ends getBounds(const Node &load, const Fixed &) override {
    if (!llvm::is_contained(boundable, &load))
      return {};
    return ends
        .emplace_back(&load,
                      Ends{createUnknown(load.type), createUnknown(load.type)})
        .second;
  }

  /// A GPU's states are spread over the registers of its threads.
  Value createIsAbove(const Node &node, TypedAttr, Value when) override {
    return node.kind == Kind::Load || !target.isGpu() ? when : nullptr;
  }

  Value getScalar(Value scalar) override {
    if (!scalar.getType().isIndex())
      return nullptr;
    return arith::ConstantIndexOp::create(builder, hints.estimate(scalar));
  }

  SmallVector<std::pair<const Node *, Ends>> ends;

private:
  const Target &target;
  SizeHints &hints;
  ArrayRef<const Node *> boundable;
};

} // namespace

/// Arithmetic wraps, as in the IR, where the analysis then distrusts the
/// result.
template <typename Operator, typename Integer = uint64_t>
static int64_t apply(int64_t lhs, int64_t rhs) {
  return static_cast<int64_t>(
      Operator()(static_cast<Integer>(lhs), static_cast<Integer>(rhs)));
}

static Function getComparison(arith::CmpIOp op) {
  switch (op.getPredicate()) {
  case arith::CmpIPredicate::slt:
    return apply<std::less<>, int64_t>;
  case arith::CmpIPredicate::sle:
    return apply<std::less_equal<>, int64_t>;
  case arith::CmpIPredicate::sgt:
    return apply<std::greater<>, int64_t>;
  case arith::CmpIPredicate::sge:
    return apply<std::greater_equal<>, int64_t>;
  default:
    return nullptr;
  }
}

/// Null for an op that the model does not evaluate.
static Function getFunction(Operation *op) {
  return TypeSwitch<Operation *, Function>(op)
      .Case([](arith::AddIOp) { return apply<std::plus<>>; })
      .Case([](arith::SubIOp) { return apply<std::minus<>>; })
      .Case([](arith::MulIOp) { return apply<std::multiplies<>>; })
      .Case([](arith::DivSIOp) {
        return +[](int64_t lhs, int64_t rhs) {
          return rhs > 0 ? lhs / rhs : 0;
        };
      })
      .Case([](arith::AndIOp) { return apply<std::bit_and<>>; })
      .Case([](arith::OrIOp) { return apply<std::bit_or<>>; })
      .Case([](arith::XOrIOp) { return apply<std::bit_xor<>>; })
      .Case<arith::CmpIOp>(getComparison)
      .Default(Function());
}

std::unique_ptr<MaskModel>
MaskModel::build(const Group &group, const Target &target, SizeHints &hints) {
  SmallVector<const Node *> boundable = findBoundable(group);
  if (!mayHaveMask(group, !boundable.empty()))
    return nullptr;
  AnyTile tile(group, target, hints, boundable);
  auto nodes = llvm::map_to_vector(
      group.nodes, [](const auto &node) -> const Node * { return node.get(); });
  auto conditions = llvm::map_to_vector(
      judgeTile(tile.builder, tile, group, nodes),
      [](const Verdict &verdict) { return verdict.isIdle; });
  if (llvm::all_of(conditions, isNever))
    return nullptr;
  tile.keepOnly(conditions);

  auto model = std::make_unique<MaskModel>();
  DenseMap<Value, unsigned> slots;
  llvm::hash_code hash(0);
  auto addConstant = [&](Value value, int64_t constant) {
    slots.try_emplace(value, model->start.size());
    model->start.push_back(constant);
    hash = llvm::hash_combine(hash, constant);
  };
  ValueRange ranges =
      tile.block.getArguments().take_front(2 * group.axes.size());
  for (Value end : ranges)
    addConstant(end, 0);
  for (auto [load, ends] : tile.ends) {
    if (!tile.isKept(ends.low) && !tile.isKept(ends.high))
      continue;
    model->loads.push_back(load);
    hash = llvm::hash_combine(hash, load->id);
    if (load->type.isInteger(1)) {
      addConstant(ends.low, 0);
      addConstant(ends.high, 1);
    }
  }
  // What rests on data gets no slot, and a test of it is taken to fail.
  SmallVector<Operation *> computed;
  DenseSet<Value> known(llvm::from_range, llvm::make_first_range(slots));
  for (Operation &op : tile.block) {
    Value result = op.getResult(0);
    bool isCondition = result.getType().isInteger(1);
    if (std::optional<int64_t> constant = getConstantIntValue(result))
      addConstant(result, isCondition ? *constant & 1 : *constant);
    else if ((getFunction(&op) || isa<arith::SelectOp>(op)) &&
             llvm::all_of(op.getOperands(),
                          [&](Value value) { return known.contains(value); }))
      computed.push_back(&op);
    else if (isCondition)
      addConstant(result, 0);
    else
      continue;
    known.insert(result);
  }
  for (Operation *op : computed) {
    ValueRange operands = op->getOperands();
    Instruction next = {getFunction(op),
                        slots.at(operands[operands.size() - 2]),
                        slots.at(operands.back()), slots.at(operands.front())};
    hash = llvm::hash_combine(hash, reinterpret_cast<uintptr_t>(next.apply),
                              next.lhs, next.rhs, next.condition);
    slots.try_emplace(op->getResult(0),
                      model->start.size() + model->instructions.size());
    model->instructions.push_back(next);
  }
  for (auto [node, condition] : llvm::zip_equal(nodes, conditions)) {
    if (isNever(condition))
      continue;
    model->conditions[node] = slots.at(condition);
    hash = llvm::hash_combine(hash, node->id, slots.at(condition));
  }
  for (auto [position, axis] : llvm::enumerate(group.axes))
    if (axis.fullSize > 0 && (tile.isKept(ranges[2 * position]) ||
                              tile.isKept(ranges[(2 * position) + 1])))
      model->axes.emplace_back(position, axis.fullSize);
  model->signature = hash;
  return model;
}

AxisSet MaskModel::getLabelledAxes() const {
  AxisSet labelled;
  for (const Node *load : loads)
    if (!isa<FloatType>(load->type))
      labelled = labelled | load->dims;
  // A position may be compared with a label, such as the length of a row.
  return labelled.empty()
             ? labelled
             : labelled | AxisSet::of(llvm::make_first_range(axes));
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
    for (const Instruction &next : instructions) {
      int64_t lhs = slots[next.lhs], rhs = slots[next.rhs];
      int64_t chosen = slots[next.condition] != 0 ? lhs : rhs;
      slots.push_back(next.apply ? next.apply(lhs, rhs) : chosen);
    }
    needed += llvm::any_of(reductions, [&](const Node *node) {
      return slots[conditions.at(node)] == 0;
    });
  }
  return known->second = std::max(needed, 1.0) / static_cast<double>(samples);
}
