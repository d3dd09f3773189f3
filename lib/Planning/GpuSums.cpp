//===- GpuSums.cpp - What a plan decides about a GPU's sums ---------------===//

#include "unmat/Planning/GpuSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Analysis/TileMarks.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

/// The type from which a Map widens its result last of all, or null.
static Type getLastWidening(const Node &node) {
  if (node.kind != Kind::Map || !node.type.isF32())
    return nullptr;
  auto last =
      cast<MapOp>(&*node.op).getYieldedValue().getDefiningOp<arith::ExtFOp>();
  Type type = last ? last.getIn().getType() : nullptr;
  return isa_and_present<Float16Type, BFloat16Type>(type) ? type : nullptr;
}

Type unmat::getWidenedType(const Node &node) {
  return node.work == 1 && node.inputs.size() == 1 ? getLastWidening(node)
                                                   : nullptr;
}

/// Whether all that is made of the scalar `value` in its map is a multiple of
/// it.
static bool isOnlyScaled(Value value) {
  return llvm::all_of(value.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    bool scales = isa<arith::MulFOp, arith::NegFOp, arith::SelectOp>(user) ||
                  (isa<arith::DivFOp>(user) && use.getOperandNumber() == 0);
    return isa<YieldOp, arith::TruncFOp>(user) ||
           (scales && isOnlyScaled(user->getResult(0)));
  });
}

/// Whether all that is made of `value` is rounded to `type`, after a few steps
/// that scale it. A difference could magnify its error.
static bool endsRounded(Value value, Type type, int steps) {
  if (getElementTypeOrSelf(value) == type)
    return true;
  return steps > 0 && llvm::all_of(value.getUses(), [&](OpOperand &use) {
           Operation *user = use.getOwner();
           if (Operation *owner = user->getParentOp();
               isa<StreamOp, StripsOp>(owner) && isa<YieldOp>(user))
             return endsRounded(owner->getResult(use.getOperandNumber()), type,
                                steps);
           if (auto map = dyn_cast<MapOp>(user);
               map && !isOnlyScaled(
                          map.getBody()->getArgument(use.getOperandNumber())))
             return false;
           auto op = dyn_cast<CoreOp>(user);
           return op && op.getReducedIndices().empty() &&
                  endsRounded(op->getResult(0), type, steps - 1);
         });
}

static Type findFactorType(const Group &group, const Target &target,
                           const Node &node) {
  // A sum of few terms may be unrolled in another kernel, and must have
  // the same bits here. So it does not use tensor cores.
  constexpr int64_t kLeastLong = 16, kLeastShort = 4;
  constexpr int kMaxSteps = 8;
  if (!(target.isGpu() || target.multipliesPairs) ||
      node.kind != Kind::Reduce || node.combiner != Combiner::Sum ||
      !node.type.isF32() || node.inputs.size() != 2 || node.reduced.empty() ||
      (target.isGpu() && node.reduced.size() > 1) ||
      static_cast<double>(group.axes[node.reduced.back()].size) <=
          policy::kFewTerms)
    return nullptr;
  // All copies of a repeated sum must have the same bits. Tensor cores round
  // differently, and some copy may have too few rows to use them.
  if (CoreOp(node.op).getPin() == Pin::Repeated)
    return nullptr;
  const Node &lhs = *node.inputs[0], &rhs = *node.inputs[1];
  auto getLongest = [&](AxisSet axes) {
    int64_t longest = 0;
    for (int axis : axes.list())
      longest = std::max(longest, group.axes[axis].size);
    return longest;
  };
  int64_t rows = getLongest(lhs.dims - rhs.dims);
  int64_t columns = getLongest(rhs.dims - lhs.dims);
  if (!(lhs.dims & rhs.dims).contains(node.reduced.back()) ||
      std::max(rows, columns) < kLeastLong ||
      std::min(rows, columns) < kLeastShort)
    return nullptr;

  // The weights of a shifted sum lie between 0 and 1, and the largest is 1, so
  // rounding them costs no more than rounding the result does.
  if (Type narrow = getLastWidening(rhs);
      narrow && (getLastWidening(lhs) == narrow ||
                 (lhs.kind == Kind::Weight &&
                  endsRounded(node.op->getResult(0), narrow, kMaxSteps))))
    return target.isGpu() || narrow.isBF16() ? narrow : nullptr;
  return target.allowsTf32 ? FloatTF32Type::get(node.type.getContext())
                           : nullptr;
}

Type unmat::getTensorCoreType(const Nest &nest, const Node &node) {
  return findFactorType(nest.group, nest.target, node);
}

int unmat::getPairedAxis(const Nest &nest, const Node &node) {
  return !nest.target.isGpu() && getTensorCoreType(nest, node)
             ? node.reduced.back()
             : kNoAxis;
}

/// Truncation makes a sum of this many positive terms about 1e-5 too low.
static constexpr int64_t kMaxUnbrokenTerms = 1024;

static bool mayBeLong(const Axis &axis) {
  return !axis.isStatic || axis.size > kMaxUnbrokenTerms;
}

bool unmat::isSummedInRuns(const Nest &nest, const Node &node) {
  if (!getTensorCoreType(nest, node))
    return false;
  int axis = node.reduced.front();
  // A part of a shifted sum starts from zero in each tile.
  return node.sweeps.contains(axis) ? mayBeLong(nest.group.axes[axis])
                                    : nest.getTile(axis) > kMaxUnbrokenTerms;
}

int64_t unmat::getLeastOrderedTile(const Group &group, const Target &target,
                                   int axis) {
  constexpr int64_t kTermsOfOneInstruction = 16;
  for (const std::unique_ptr<Node> &node : group.nodes)
    if (node->sweeps.contains(axis) && findFactorType(group, target, *node))
      return mayBeLong(group.axes[axis]) ? kTensorCoreRun
                                         : kTermsOfOneInstruction;
  return 1;
}

static void findRecomputed(const Nest &nest, const Scope &scope,
                           SmallPtrSetImpl<const Node *> &seen,
                           SmallPtrSetImpl<const Node *> &found) {
  for (const Scope::Step &step : scope.steps) {
    if (step.sweep)
      findRecomputed(nest, step.sweep->body, seen, found);
    if (!step.compute)
      continue;
    for (const Buffer *write : step.compute->writes) {
      const Node *node = write->node;
      if (node->isRounded() &&
          (!seen.insert(node).second ||
           !(node->sweeps & nest.schedule.ordered).empty()))
        found.insert(node);
    }
  }
}

SmallPtrSet<const Node *, 4> unmat::findRecomputedSums(const Nest &nest) {
  SmallPtrSet<const Node *, 4> seen, found;
  findRecomputed(nest, nest.task, seen, found);
  return found;
}
