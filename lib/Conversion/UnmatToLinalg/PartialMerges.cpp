//===- PartialMerges.cpp - Merges the chunks of a split reduction ---------===//
//
// A merge is itself a reduction, over the chunks, so it is written in core ops
// and lowered like any other group.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"
#include "Scalars.h"
#include "Tiles.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::unmat;

/// The best of the chunks' best, whose slots `ranked` names. Chunks and slots
/// are in the order of positions, so ties still go to the first.
static SmallVector<CoreOp>
createTopKMerge(ImplicitLocOpBuilder &builder, const Node &node,
                SmallVector<OpFoldResult> extents, unsigned ranked,
                const Access &terms, Value positions, const FactorMap &merged) {
  // Index 0 now runs over all the chunks' slots.
  OpFoldResult slots = extents[ranked];
  extents[0] = compute<arith::MulIOp>(builder, extents[0], slots);
  // In a map whose indices start at `first`.
  auto lookUp = [&](ImplicitLocOpBuilder body, Value tensor, Value candidate,
                    unsigned first) -> Value {
    auto getPlace = [&](const Factors &dim) -> Value {
      if (dim.empty())
        return arith::ConstantIndexOp::create(body, 0);
      if (dim[0] == 0)
        return arith::DivUIOp::create(body, candidate,
                                      materialize(body, slots));
      if (dim[0] == ranked)
        return arith::RemUIOp::create(body, candidate,
                                      materialize(body, slots));
      return IndexOp::create(body, body.getIndexType(), dim[0] - first);
    };
    return tensor::ExtractOp::create(
        body, tensor, llvm::map_to_vector(terms.map.getDims(), getPlace));
  };

  SmallVector<OpFoldResult> inLine = extents;
  inLine[ranked] = builder.getIndexAttr(1);
  auto candidates = MapOp::create(
      builder, inLine, ArrayRef<Access>(), FactorMap::identity(inLine.size()),
      [&](OpBuilder &nested, Location loc, ValueRange) {
        return lookUp({loc, nested}, terms.tensor,
                      IndexOp::create(nested, loc, nested.getIndexType(), 0),
                      0);
      });
  auto renamed =
      llvm::map_to_vector(llvm::seq<unsigned>(extents.size()),
                          [](unsigned index) { return Factors{index}; });
  renamed[ranked].clear();
  auto best = ContractOp::create(
      builder, Reduction{node.combiner, node.isUnsigned, ranked}, extents,
      Access{candidates, FactorMap(renamed)}, merged);
  if (!positions)
    return {candidates, best};

  // The look-up has the indices of the result alone.
  for (auto [index, factors] : llvm::drop_begin(llvm::enumerate(renamed)))
    factors = {static_cast<unsigned>(index - 1)};
  FactorMap map = merged.substitute(renamed);
  return {
      candidates, best,
      MapOp::create(builder, ArrayRef(extents).drop_front(),
                    Access{best.getResult(1), map}, map,
                    [&](OpBuilder &nested, Location loc, ValueRange winner) {
                      Value candidate = arith::IndexCastOp::create(
                          nested, loc, nested.getIndexType(), winner[0]);
                      return lookUp({loc, nested}, positions, candidate, 1);
                    })};
}

/// Returns core ops, the last of which has the merged value as its first
/// result.
static SmallVector<CoreOp>
createMerge(ImplicitLocOpBuilder &builder, const Nest &nest,
            const Group::Root &root, ValueRange partials, OpFoldResult chunks) {
  // Index 0 is the chunk, and the root's axes follow.
  SmallVector<OpFoldResult> extents = {chunks};
  SmallVector<Factors> indices(nest.group.axes.size());
  for (unsigned axis : root.store->map.flatten()) {
    indices[axis] = {static_cast<unsigned>(extents.size())};
    extents.push_back(nest.group.axes[axis].extent);
  }
  auto getPartial = [&](const Node *store) {
    SmallVector<Factors> dims = {{0}};
    for (int axis : getFactoredLayout(store->map))
      dims.push_back(axis == kNoAxis ? Factors() : indices[axis]);
    return Access{
        partials[llvm::find(nest.stores, store) - nest.stores.begin()],
        FactorMap(dims)};
  };
  const Node &node = root.store->inputs.front()->getOwner();
  Access own = getPartial(root.store);
  FactorMap merged(own.map.getDims().drop_front());
  auto reduce = [&](Combiner combiner, bool isUnsigned,
                    ArrayRef<Access> inputs) {
    return ContractOp::create(builder, Reduction{combiner, isUnsigned}, extents,
                              inputs, merged);
  };

  if (node.kind == Node::Kind::TopK) {
    bool isTerms = &node == root.store->inputs.front();
    return createTopKMerge(builder, node, extents,
                           indices[node.getSlotAxis()][0],
                           isTerms ? own : getPartial(root.companionStore),
                           isTerms ? nullptr : own.tensor, merged);
  }
  if (!root.companionStore)
    return {reduce(node.combiner, node.isUnsigned, own)};
  Access extremes = getPartial(root.companionStore);
  if (node.kind == Node::Kind::ShiftedMerge)
    return {reduce(Combiner::ShiftedSum, false, {extremes, own})};

  // The first position among the chunks that hold the extreme.
  ContractOp best = reduce(node.combiner, node.isUnsigned, extremes);
  auto positions = MapOp::create(
      builder, extents,
      ArrayRef<Access>{extremes, {best.getResult(0), merged}, own}, own.map,
      [&](OpBuilder &nested, Location loc, ValueRange elements) -> Value {
        ImplicitLocOpBuilder body(loc, nested);
        Value ties = createTies(body, elements[0], elements[1]);
        return arith::SelectOp::create(body, ties, elements[2],
                                       createLargest(body, node.type));
      });
  return {best, positions,
          reduce(Combiner::Min, false, Access{positions, own.map})};
}

Value unmat::emitPartialMerge(ImplicitLocOpBuilder &builder, const Nest &nest,
                              const Group::Root &root, ValueRange partials,
                              OpFoldResult chunks,
                              ArrayRef<Value> destination) {
  builder.setLoc(root.store->op->getLoc());
  return emitAuxiliary(builder, nest,
                       createMerge(builder, nest, root, partials, chunks),
                       destination);
}
