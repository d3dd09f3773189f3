//===- HostRegions.cpp - What unmat can compile of a host's program -------===//

#include "unmat/Conversion/HostRegions.h"

#include "Support.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "unmat/Conversion/Import.h"
#include "unmat/Dialect/CoreOps.h"
#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace mlir::unmat;

/// The operands of `op`, and what its bodies use from outside.
static llvm::SetVector<Value> getUsedValues(Operation *op) {
  llvm::SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

static bool isOwn(Operation *op) {
  return isa_and_present<UnmatDialect>(op->getDialect());
}

/// A tensor constant that is not a splat is an input like any other.
static bool isDenseConstant(Operation *op) {
  ElementsAttr elements;
  return matchPattern(op, m_Constant(&elements)) &&
         isa<TensorType>(op->getResult(0).getType()) &&
         !isa<SplatElementsAttr>(elements);
}

static bool isKnown(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return importer::hasSupportedTypes(op) && importer::hasConstantAxis(dim);
  if (isa<tensor::CastOp, tensor::FromElementsOp, tensor::SplatOp>(op))
    return importer::hasSupportedTypes(op);
  if (isDenseConstant(op))
    return false;
  return isOwn(op) || isSupportedArithmetic(op) || isImportable(op);
}

/// Whether a copy of `op`, which is known, costs nothing once it is imported.
static bool isCheap(Operation *op) {
  return !isOwn(op) &&
         (op->hasTrait<OpTrait::ConstantLike>() ||
          isa<linalg::FillOp, tensor::EmptyOp, tensor::FromElementsOp,
              tensor::SplatOp>(op) ||
          llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>));
}

namespace {

/// Known ops stay *open* until an op that stays in place needs their results.
/// What it needs is then cut into regions, and all else remains open.
class HostRegionFinder {
public:
  void visit(Block &block);

  SmallVector<HostRegion, 0> regions;

private:
  bool isOpen(Value value) const {
    return open.contains(value.getDefiningOp());
  }
  bool canJoin(Operation *op) const;
  void close(SmallVector<Operation *> pending);
  void addHostRegion(SmallVector<Operation *> ops);
  void sort(SmallVectorImpl<Operation *> &ops) const {
    llvm::sort(ops, [&](Operation *lhs, Operation *rhs) {
      return order.at(lhs) < order.at(rhs);
    });
  }

  DenseMap<Operation *, size_t> order;
  DenseSet<Operation *> open, cheap;
};

} // namespace

bool HostRegionFinder::canJoin(Operation *op) const {
  // One on the shape of an open value must not force that to be stored.
  if (auto assertion = dyn_cast<cf::AssertOp>(op))
    return isOpen(assertion.getArg());
  // The host may update its own tensor in place, and a region would copy it.
  if (isa<tensor::InsertOp, tensor::InsertSliceOp>(op)) {
    Value dest = op->getOperand(1);
    if (!isOpen(dest) && !cheap.contains(dest.getDefiningOp()))
      return false;
  }
  // An element of an open tensor joins, so that the tensor need not be stored.
  // No integer follows from it within the region, as that could become a size.
  auto isInteger = [](Type type) { return type.isIntOrIndex(); };
  auto isOpenNumber = [&](Value operand) {
    return isa<FloatType, ComplexType>(operand.getType()) && isOpen(operand) &&
           importer::mayDependOnData(operand);
  };
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return isOpen(extract.getTensor()) && !isInteger(extract.getType()) &&
           importer::hasSupportedTypes(op);
  if (llvm::any_of(op->getResultTypes(), isInteger) &&
      llvm::any_of(op->getOperands(), isOpenNumber))
    return false;
  return isKnown(op);
}

void HostRegionFinder::visit(Block &block) {
  SmallVector<Operation *> checks;
  for (Operation &op : block) {
    order.try_emplace(&op, order.size());
    llvm::SetVector<Value> used = getUsedValues(&op);
    auto usedOpen = llvm::filter_to_vector(
        used, [&](Value value) { return isOpen(value); });
    if (canJoin(&op)) {
      (usedOpen.empty() && isCheap(&op) ? cheap : open).insert(&op);
      if (isa<cf::AssertOp, RequireOp>(op))
        checks.push_back(&op);
      continue;
    }
    SmallVector<Operation *> needed;
    // An op that stays may rely on the checks before it.
    if (!isa<cf::AssertOp>(op) && !isPure(&op))
      needed = std::exchange(checks, {});
    for (Value value : usedOpen)
      needed.push_back(value.getDefiningOp());
    if (!op.hasTrait<OpTrait::IsTerminator>())
      close(std::move(needed));
  }
  close(llvm::to_vector(open));
}

void HostRegionFinder::close(SmallVector<Operation *> pending) {
  SmallVector<Operation *> ops;
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    if (!op || !open.erase(op))
      continue;
    ops.push_back(op);
    for (Value used : getUsedValues(op))
      pending.push_back(used.getDefiningOp());
  }
  sort(ops);
  DenseMap<Operation *, unsigned> numbers;
  llvm::IntEqClasses components(ops.size());
  for (auto [number, op] : llvm::enumerate(ops)) {
    numbers[op] = number;
    for (Value used : getUsedValues(op))
      components.join(number, numbers.lookup_or(used.getDefiningOp(), number));
  }
  components.compress();
  SmallVector<SmallVector<Operation *>, 0> groups(components.getNumClasses());
  for (auto [number, op] : llvm::enumerate(ops))
    groups[components[number]].push_back(op);
  for (SmallVector<Operation *> &group : groups)
    addHostRegion(std::move(group));
}

void HostRegionFinder::addHostRegion(SmallVector<Operation *> ops) {
  // A region may borrow little more than it holds, which keeps the time linear.
  size_t room = 64 + 16 * ops.size();
  HostRegion &region = regions.emplace_back();
  DenseSet<Operation *> members(llvm::from_range, ops), borrowed;
  llvm::SetVector<Value> inputs;
  SmallVector<Operation *> pending = ops;
  for (size_t next = 0; next < pending.size(); ++next) {
    for (Value used : getUsedValues(pending[next])) {
      Operation *source = used.getDefiningOp();
      if (members.contains(source) || borrowed.contains(source))
        continue;
      if (cheap.contains(source) &&
          (borrowed.size() < room || source->getNumOperands() == 0)) {
        borrowed.insert(source);
        pending.push_back(source);
      } else {
        inputs.insert(used);
      }
    }
  }
  region.borrowed.assign(pending.begin() + ops.size(), pending.end());
  sort(region.borrowed);
  region.inputs.assign(inputs.begin(), inputs.end());

  Block *block = ops.front()->getBlock();
  auto isOutside = [&](Operation *user) {
    return !members.contains(block->findAncestorOpInBlock(*user));
  };
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), isOutside))
        region.outputs.push_back(result);
  region.ops = std::move(ops);
}

SmallVector<HostRegion, 0> unmat::findHostRegions(Operation *root) {
  HostRegionFinder finder;
  walkSequentialBlocks(root, [&](Block &block) { finder.visit(block); });
  return std::move(finder.regions);
}

func::FuncOp HostRegion::outline(OpBuilder &builder, SizeHints &hints,
                                 IRMapping &mapping) const {
  Location loc = ops.back()->getLoc();
  auto function = func::FuncOp::create(
      builder, loc, "region",
      builder.getFunctionType(ValueRange(inputs), ValueRange(outputs)));
  Block *body = function.addEntryBlock();
  SmallVector<DictionaryAttr> attributes;
  for (auto [input, argument] : llvm::zip_equal(inputs, body->getArguments())) {
    mapping.map(input, argument);
    argument.setLoc(input.getLoc());
    NamedAttrList own;
    if (input.getType().isIndex() || isa<RankedTensorType>(input.getType()))
      own.set(UnmatDialect::kSizeHintAttrName,
              builder.getDenseI64ArrayAttr(
                  input.getType().isIndex()
                      ? SmallVector<int64_t>{hints.estimate(input)}
                      : hints.estimateShape(input)));
    attributes.push_back(own.getDictionary(builder.getContext()));
  }
  function.setAllArgAttrs(attributes);

  OpBuilder inside = OpBuilder::atBlockEnd(body);
  for (Operation *op : llvm::concat<Operation *const>(borrowed, ops))
    inside.clone(*op, mapping);
  func::ReturnOp::create(inside, loc,
                         llvm::map_to_vector(outputs, [&](Value output) {
                           return mapping.lookup(output);
                         }));
  return function;
}

/// The new ops go where the region ends. Other regions' ops that use its
/// results before then move after it.
static void delayEarlyUsers(const HostRegion &region) {
  Operation *last = region.ops.back();
  DenseSet<Operation *> seen(llvm::from_range, region.ops);
  SmallVector<Operation *> early;
  SmallVector<Value> pending = region.outputs;
  while (!pending.empty()) {
    for (Operation *nested : pending.pop_back_val().getUsers()) {
      Operation *user = last->getBlock()->findAncestorOpInBlock(*nested);
      if (!user || !seen.insert(user).second || !user->isBeforeInBlock(last))
        continue;
      early.push_back(user);
      llvm::append_range(pending, user->getResults());
    }
  }
  llvm::sort(early, [](Operation *lhs, Operation *rhs) {
    return rhs->isBeforeInBlock(lhs);
  });
  for (Operation *user : early)
    user->moveAfter(last);
}

static void replace(const HostRegion &region, func::FuncOp function) {
  delayEarlyUsers(region);
  Block &body = function.front();
  IRMapping mapping;
  mapping.map(body.getArguments(), region.inputs);
  OpBuilder builder(region.ops.back());
  for (Operation &op : body.without_terminator())
    builder.clone(op, mapping);
  for (auto [output, result] :
       llvm::zip_equal(region.outputs, body.getTerminator()->getOperands()))
    Value(output).replaceAllUsesWith(mapping.lookup(result));
  for (Operation *op : llvm::reverse(region.ops))
    op->erase();
}

void unmat::replaceHostRegions(ArrayRef<HostRegion> regions,
                               ArrayRef<OwningOpRef<func::FuncOp>> functions) {
  // Last first, so that the inputs of each still exist.
  DenseSet<Operation *> borrowed;
  for (auto [region, function] :
       llvm::reverse(llvm::zip_equal(regions, functions))) {
    if (!function)
      continue;
    replace(region, function.get());
    borrowed.insert_range(region.borrowed);
  }
  SmallVector<Operation *> pending = llvm::to_vector(borrowed);
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    if (!borrowed.contains(op) || !op->use_empty())
      continue;
    for (Value operand : op->getOperands())
      pending.push_back(operand.getDefiningOp());
    borrowed.erase(op);
    op->erase();
  }
}
