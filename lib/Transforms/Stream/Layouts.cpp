//===- Layouts.cpp - The order of an intermediate's dimensions ------------===//

#include "Layouts.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "unmat/Planning/MatrixProduct.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::unmat;

using Permutation = SmallVector<int64_t>;

/// The dimensions of what `use` reads, in the order that its owner writes them.
static std::optional<Permutation> getWantedOrder(OpOperand &use) {
  auto reader = dyn_cast<MapOp>(use.getOwner());
  if (!reader)
    return std::nullopt;
  auto op = cast<CoreOp>(*reader);
  SmallVector<unsigned> written = op.getResultMap(0).flatten();
  const FactorMap &read = op.getInputMap(use.getOperandNumber());
  auto getPlace = [&](int64_t dim) -> ptrdiff_t {
    const Factors &factors = read.getDims()[dim];
    return factors.empty()
               ? -1
               : llvm::find(written, factors.back()) - written.begin();
  };
  Permutation order = llvm::to_vector(llvm::seq<int64_t>(read.getRank()));
  llvm::stable_sort(order, [&](int64_t lhs, int64_t rhs) {
    return getPlace(lhs) < getPlace(rhs);
  });
  return order;
}

static FactorMap permute(const FactorMap &map, const Permutation &order) {
  return FactorMap(applyPermutation(map.getDims(), order));
}

/// Changes the order of the dimensions of a result that only core ops read.
static void permuteResult(CoreOp op, const Permutation &order) {
  MLIRContext *context = op.getContext();
  auto permuteAt = [&](ArrayAttr maps, unsigned position) {
    auto all = llvm::to_vector(maps);
    all[position] = FactorMapAttr::get(
        context, permute(cast<FactorMapAttr>(all[position]).getValue(), order));
    return ArrayAttr::get(context, all);
  };
  auto visit = [](Operation *core, auto &&action) {
    TypeSwitch<Operation *>(core).Case<MapOp, ContractOp>(action);
  };
  visit(op, [&](auto own) {
    own.setResultMapsAttr(permuteAt(own.getResultMapsAttr(), 0));
  });
  Value result = op->getResult(0);
  auto type = cast<RankedTensorType>(result.getType());
  result.setType(type.clone(applyPermutation(type.getShape(), order)));
  for (OpOperand &use : result.getUses())
    visit(use.getOwner(), [&](auto reader) {
      reader.setInputMapsAttr(
          permuteAt(reader.getInputMapsAttr(), use.getOperandNumber()));
    });
}

static bool isProduct(Operation *op) {
  auto contract = dyn_cast<ContractOp>(op);
  return contract && contract.getCombiner() == Combiner::Sum &&
         !contract.getScatter() && !contract.getScan() &&
         contract.getInputs().size() >= 2 && !op->use_empty();
}

static void chooseLayout(ContractOp op) {
  if (!isProduct(op))
    return;
  Value result = op.getResult(0);
  std::optional<Permutation> order = getWantedOrder(*result.use_begin());
  if (!order || llvm::any_of(result.getUses(), [&](OpOperand &use) {
        return getWantedOrder(use) != order;
      }))
    return;
  FactorMap before = cast<CoreOp>(*op).getResultMap(0);
  FactorMap after = permute(before, *order);
  SmallVector<unsigned> indices = before.flatten();
  if (!indices.empty() && indices.back() != after.flatten().back())
    permuteResult(CoreOp(op), *order);
}

void unmat::chooseLayouts(Block &block) {
  for (ContractOp op : block.getOps<ContractOp>())
    chooseLayout(op);
}

/// The indices of a product as eager would store them: those of both factors,
/// then those of the factor that has more of its own, then the other's.
static SmallVector<unsigned> orderProduct(CoreOp op) {
  SmallVector<unsigned> kept = op.getResultMap(0).flatten(), batch;
  std::array<SmallVector<unsigned>, 2> sides;
  for (unsigned side : {0, 1})
    for (unsigned index : op.getInputMap(side).flatten())
      if (llvm::is_contained(kept, index))
        (op.getInputMap(1 - side).uses(index) ? batch : sides[side])
            .push_back(index);
  bool endsInFirst = !kept.empty() && llvm::is_contained(sides[0], kept.back());
  if (sides[0].size() == sides[1].size() ? endsInFirst
                                         : sides[0].size() < sides[1].size())
    std::swap(sides[0], sides[1]);
  return llvm::to_vector(llvm::concat<unsigned>(batch, sides[0], sides[1]));
}

/// The indices of a map in the order of its last input that has them all.
static SmallVector<unsigned> orderMap(CoreOp op) {
  SmallVector<Access> accesses = op.getAccesses();
  for (const Access &access : llvm::reverse(accesses))
    if (access.map.flatten().size() == op.getNumIndices())
      return access.map.flatten();
  return op.getResultMap(0).flatten();
}

void unmat::prepareForCublas(Block &block) {
  for (CoreOp op : block.getOps<CoreOp>()) {
    bool isPair = isProduct(op) && op.getInputs().size() == 2;
    for (OpOperand &factor : op->getOpOperands().take_front(isPair ? 2 : 0))
      if (Operation *map = factor.get().getDefiningOp();
          getWidenedValue(map) && !map->hasOneUse())
        factor.set(OpBuilder(op).clone(*map)->getResult(0));
    if (!(isPair || isa<MapOp>(op)) ||
        !llvm::all_of(op->getUsers(), llvm::IsaPred<CoreOp>))
      continue;
    SmallVector<unsigned> indices = isPair ? orderProduct(op) : orderMap(op);
    const FactorMap &map = op.getResultMap(0);
    auto getPlace = [&](int64_t dim) -> ptrdiff_t {
      return map[dim].empty()
                 ? -1
                 : llvm::find(indices, map[dim].back()) - indices.begin();
    };
    Permutation order = llvm::to_vector(llvm::seq<int64_t>(map.getRank()));
    llvm::stable_sort(order, [&](int64_t lhs, int64_t rhs) {
      return getPlace(lhs) < getPlace(rhs);
    });
    if (permute(map, order).flatten() != map.flatten())
      permuteResult(op, order);
  }
}
