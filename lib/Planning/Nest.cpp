//===- Nest.cpp - The loops and tiles of one group ------------------------===//

#include "unmat/Planning/Nest.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Planning/MaskModel.h"
#include "unmat/Planning/MatrixProduct.h"
#include "unmat/Planning/TopKScratch.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

Schedule Schedule::of(StreamOp stream) {
  auto toAxis = [](std::optional<uint32_t> axis) {
    return axis ? static_cast<int>(*axis) : kNoAxis;
  };
  Schedule schedule = {llvm::to_vector(stream.getTiles()),
                       toAxis(stream.getLanes()),
                       toAxis(stream.getSplit()),
                       stream.getChunks(),
                       AxisSet(),
                       stream.getLibrary(),
                       stream.getBounded()};
  if (schedule.tiles.size() <= AxisSet::kCapacity && stream.getOrdered())
    schedule.ordered = AxisSet::of(*stream.getOrdered());
  return schedule;
}

bool unmat::isScannedInBlocks(const Group &group, const Node &scan) {
  bool isSum =
      scan.combiner == Combiner::Sum || scan.combiner == Combiner::ShiftedSum;
  if (!isSum || !isa<FloatType>(scan.type) || scan.along == kNoAxis)
    return false;
  const Axis &axis = group.axes[scan.along];
  return !axis.isStatic || axis.size > kSumBlock;
}

double unmat::roundToCacheLine(double bytes) {
  return std::ceil(bytes / Target::kCacheLineBytes) * Target::kCacheLineBytes;
}

double unmat::getMagnitudeBytes(const Group &group, bool hasMask) {
  bool sumsFloats = false;
  double tensors = 0;
  for (const std::unique_ptr<Node> &node : group.nodes) {
    sumsFloats |= !node->sweeps.empty() && isa<FloatType>(node->type);
    tensors += node->kind == Kind::Load ? 1 : 0;
    if (node->kind == Kind::Map)
      node->op->walk([&](tensor::ExtractOp) { ++tensors; });
  }
  // The kernel that is running has one line of scratch.
  return sumsFloats && hasMask
             ? ((tensors + 1) * roundToCacheLine(1)) + kMagnitudePartialBytes
             : 0;
}

AxisSet Sweep::getInnerAxes() const {
  AxisSet axes;
  for (const Scope::Step &step : body.steps) {
    if (!step.sweep)
      continue;
    axes = axes | step.sweep->getInnerAxes();
    axes.insert(step.sweep->axis);
  }
  return axes.without(axis);
}

const Buffer &Sweep::getState(const Node &node) const {
  const Node &owner = node.getOwner();
  const Buffer *state = *llvm::find_if(
      carried, [&](const Buffer *buffer) { return buffer->node == &owner; });
  return &owner == &node ? *state : *state->companion;
}

SmallVector<const Node *> Nest::getSkippable(const Sweep &sweep) const {
  SmallVector<const Node *> reductions;
  for (const Buffer *buffer : sweep.carried) {
    // A loop over a kept axis still has to write its tile, unless that was
    // filled beforehand.
    if (!buffer->node->sweeps.contains(sweep.axis) &&
        !(buffer->output && isFilledFirst(*buffer->node)))
      return {};
    reductions.push_back(buffer->node);
  }
  return reductions;
}

std::optional<AxisSet> Nest::getBlockAxes(const Sweep &sweep,
                                          const Node &load) const {
  if (!schedule.isBounded || !group.mask || load.isPanel ||
      !llvm::is_contained(group.mask->getLoads(), &load))
    return std::nullopt;
  // Tiles count from the start of their strip, so they line up with no blocks.
  return (load.dims & tiled) - sweep.getInnerAxes() - group.strips;
}

bool Nest::isOneElement(const Node &load, AxisSet blockAxes) const {
  return blockAxes == load.dims && getTileVolume(blockAxes) == 1;
}

double Nest::getBoundBytes() const {
  if (!schedule.isBounded || !group.mask)
    return 0;
  double bytes = 0;
  for (const Node *load : group.mask->getLoads()) {
    SmallVector<AxisSet> seen;
    for (const Sweep &sweep : sweeps) {
      std::optional<AxisSet> axes = getBlockAxes(sweep, *load);
      if (!axes || isOneElement(*load, *axes) ||
          llvm::is_contained(seen, *axes))
        continue;
      seen.push_back(*axes);
      double own = std::max<double>(getElementBytes(load->type), 4);
      for (int axis : axes->list())
        own *= static_cast<double>(
            llvm::divideCeilSigned(group.axes[axis].size, getTile(axis)));
      bytes += 2 * roundToCacheLine(own);
    }
  }
  return bytes;
}

double Nest::estimateShare(const Sweep &sweep) const {
  if (!group.mask)
    return 1;
  AxisSet whole = sweep.getInnerAxes();
  SmallVector<int64_t> tiles;
  for (auto [position, axis] : llvm::enumerate(group.axes)) {
    auto own = static_cast<int>(position);
    tiles.push_back(whole.contains(own) ? std::max<int64_t>(axis.size, 1)
                                        : getTile(own));
  }
  return group.mask->estimateShare(getSkippable(sweep), tiles);
}

Type Buffer::getType() const {
  return paired == kNoAxis ? node->type
                           : IntegerType::get(node->type.getContext(), 32);
}

double Buffer::getBytes() const {
  if (output || !isUsed)
    return 0;
  auto bytes = static_cast<double>(getElementBytes(node->type));
  for (int64_t size : shape)
    bytes *= static_cast<double>(size);
  return roundToCacheLine(bytes);
}

bool Nest::isAtomic() const {
  const Node &root = *group.roots.front().store->inputs.front();
  return target.isGpu() && root.kind == Kind::Scatter &&
         root.combiner != Combiner::Product &&
         (root.type.isInteger(32) || root.type.isInteger(64));
}

int64_t Nest::getTile(int axis) const {
  if (axis == kNoAxis)
    return 1;
  return tiled.contains(axis) ? schedule.tiles[axis]
                              : std::max<int64_t>(group.axes[axis].size, 1);
}

double Nest::getTileVolume(AxisSet axes) const {
  double volume = 1;
  for (int axis : axes.list())
    volume *= static_cast<double>(getTile(axis));
  return volume;
}

int64_t Nest::getLanes(Type type) const {
  return target.getLanes(std::clamp<int64_t>(getElementBytes(type), 4, 8));
}

/// A sum's block is kSumBlock (512) terms for a product or a dynamic extent.
/// Otherwise it is about the square root of the sum's length: a power of two
/// from 64 to 512. On a GPU, or along several axes, it is always kSumBlock.
int64_t Nest::getBlock(const Node &sum) const {
  // Shorter blocks would cost more to add up than they save in rounding.
  constexpr uint64_t kLeastBlock = 64;
  if (!sum.isRounded() || sum.reduced.size() != 1 || target.isGpu())
    return kSumBlock;
  // A matrix product is fastest in long blocks. A sum that recomputes a part of
  // a product must use the same blocks, to get the same bits.
  const Axis &axis = group.axes[sum.reduced.front()];
  bool isProduct =
      sum.inputs.size() > 1 &&
      (sum.isCopied() || llvm::none_of(sum.inputs, [&](const Node *input) {
         return input->dims == sum.domain;
       }));
  if (isProduct || !isa<Attribute>(axis.fullExtent))
    return kSumBlock;
  // With as many blocks as terms in each, the rounding errors are least.
  auto root =
      static_cast<uint64_t>(std::sqrt(static_cast<double>(axis.fullSize)));
  return static_cast<int64_t>(
      std::clamp<uint64_t>(llvm::bit_ceil(root), kLeastBlock, kSumBlock));
}

int64_t Nest::getBlock(const TileOperation &op, int axis) const {
  if (axis == op.lanes)
    return 16 * kSumBlock;
  int64_t block = kSumBlock;
  for (const Buffer *write : op.writes)
    if (hasState(write->node))
      block = std::min(block, getBlock(*write->node));
  return block;
}

int Nest::getBlockedAxis(const TileOperation &op) const {
  // On a GPU, the terms that each thread takes of a tile already form a block.
  if (target.isGpu())
    return kNoAxis;
  for (const Buffer *write : op.writes) {
    const Node *node = write->node;
    if (hasState(node) && node->isRounded() && node->reduced.size() == 1 &&
        getTile(node->reduced[0]) > getBlock(op, node->reduced[0]))
      return node->reduced[0];
  }
  return kNoAxis;
}

bool Nest::isKept(const TileOperation &op, int axis) const {
  return !target.isGpu() && llvm::all_of(op.writes, [&](const Buffer *write) {
    return !write->output && !write->node->uses.contains(axis) &&
           (write->node->uses & tiled) == (write->node->uses & parallel);
  }) && llvm::all_of(op.reads, [](const Buffer *read) {
    return read->node->isPointwise();
  });
}

SmallVector<int> Nest::getTaskAxes() const {
  auto countKeptBytes = [&](int axis) {
    double bytes = 0;
    for (const Scope::Step &step : task.steps)
      if (step.compute && isKept(*step.compute, axis))
        for (const Buffer *write : step.compute->writes)
          bytes += write->getBytes();
    return bytes;
  };
  SmallVector<int> axes = parallel.list();
  if (axes.empty())
    return axes;
  auto last = llvm::max_element(llvm::reverse(axes), [&](int lhs, int rhs) {
    return countKeptBytes(lhs) < countKeptBytes(rhs);
  });
  std::rotate(std::prev(last.base()), last.base(), axes.end());
  return axes;
}

double Nest::getScratchBytes() const {
  double bytes = 0;
  for (const Buffer &buffer : buffers) {
    bytes += buffer.getBytes();
    if (buffer.node->kind == Kind::TopK)
      bytes += TopKScratch(*this, *buffer.node).getBytes();
  }
  return bytes;
}

std::unique_ptr<Nest> Nest::build(const Group &group, const Schedule &schedule,
                                  const Target &target) {
  if (schedule.tiles.size() != group.axes.size())
    return nullptr;
  std::unique_ptr<Nest> nest(new Nest(group, schedule, target));
  for (auto [position, axis] : llvm::enumerate(group.axes))
    if (!axis.isWhole && (!axis.isStatic || axis.size == 0 ||
                          axis.size > schedule.tiles[position]))
      nest->tiled.insert(static_cast<int>(position));
  bool isSplit = schedule.split != kNoAxis;
  if (schedule.isLibrary && (isSplit || !MatrixProduct::match(group, target)))
    return nullptr;
  // Atomic updates need a buffer of their own, which a strip is not.
  if (nest->isAtomic() && !group.strips.empty())
    return nullptr;
  if (isSplit && !nest->tiled.contains(schedule.split))
    return nullptr;
  if (isSplit && !canSplit(group, schedule.split)) {
    AxisSet axes = getRotatingAxes(group, schedule.split) & nest->tiled;
    if (axes.empty())
      return nullptr;
    nest->rotating = axes.list().back();
  }

  // A task that reduces or scans an axis needs all of it.
  nest->parallel = nest->tiled;
  for (const std::unique_ptr<Node> &node : group.nodes)
    nest->parallel = nest->parallel.without(node->along) - node->sweeps;
  for (const Group::Root &root : group.roots) {
    // Each chunk of a split top-k needs a term for every slot. Only the last
    // may have fewer, and its empty slots lose in the merge.
    const Node &value = root.store->inputs.front()->getOwner();
    if (nest->isPartial(*root.store) && value.kind == Kind::TopK &&
        nest->getTile(schedule.split) < nest->getTile(value.getSlotAxis()))
      return nullptr;
    nest->stores.push_back(root.store);
    if (root.companionStore &&
        (nest->rotates() || nest->isPartial(*root.store)))
      nest->stores.push_back(root.companionStore);
  }
  for (const Node *store : nest->stores) {
    nest->parallel = nest->parallel & store->dims;
    // A companion's store would have to loop over every axis that its merge
    // keeps, so none that the stored tensor lacks may be tiled.
    if (!((store->uses - store->dims) & nest->tiled).empty())
      return nullptr;
  }
  if (failed(nest->buildTask()))
    return nullptr;
  return nest;
}
