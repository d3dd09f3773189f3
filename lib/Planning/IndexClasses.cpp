//===- IndexClasses.cpp - Loop indices that range over the same data ------===//

#include "unmat/Planning/IndexClasses.h"

#include "unmat/Analysis/Extents.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::unmat;

static Factors withoutUnits(CoreOp op, ArrayRef<unsigned> indices) {
  return llvm::filter_to_vector<2>(indices, [&](unsigned index) {
    return op.getStaticExtents()[index] != 1;
  });
}

static std::optional<IndexPairs> matchMaps(CoreOp reader, const FactorMap &read,
                                           CoreOp other,
                                           const FactorMap &otherMap) {
  SmallVector<OpFoldResult> readerExtents = reader.getExtents();
  SmallVector<OpFoldResult> otherExtents = other.getExtents();
  IndexPairs pairs;
  for (auto [readDim, otherDim] :
       llvm::zip_equal(read.getDims(), otherMap.getDims())) {
    Factors ours = withoutUnits(reader, readDim);
    Factors theirs = withoutUnits(other, otherDim);
    if (ours.size() != theirs.size())
      return std::nullopt;
    for (auto [our, their] : llvm::zip_equal(ours, theirs)) {
      // A lone factor is the whole dimension, however its extent is written.
      if (ours.size() > 1 &&
          Extent::of(readerExtents[our]) != Extent::of(otherExtents[their]))
        return std::nullopt;
      pairs.emplace_back(our, their);
    }
  }
  return pairs;
}

bool unmat::accumulatesInPlace(Operation *op) {
  auto contract = dyn_cast<ContractOp>(op);
  if (!contract)
    return false;
  std::optional<uint32_t> slot = contract.getSlot();
  return !contract.getReduction().scatter.empty() ||
         (slot && ShapedType::isDynamic(contract.getStaticExtents()[*slot]));
}

std::optional<unsigned> unmat::getScanIndex(Operation *op) {
  auto contract = dyn_cast<ContractOp>(op);
  return contract ? contract.getScan() : std::nullopt;
}

std::optional<IndexPairs> unmat::matchIndices(CoreOp consumer,
                                              unsigned position) {
  Value input = consumer.getInputs()[position];
  auto producer = input.getDefiningOp<CoreOp>();
  if (!producer || accumulatesInPlace(producer))
    return std::nullopt;
  return matchMaps(
      consumer, consumer.getInputMap(position), producer,
      producer.getResultMap(cast<OpResult>(input).getResultNumber()));
}

static bool usesEveryIndex(CoreOp op, const FactorMap &map) {
  return llvm::all_of(llvm::seq(op.getNumIndices()), [&](unsigned index) {
    return op.getStaticExtents()[index] == 1 || map.uses(index);
  });
}

IndexClasses::IndexClasses(ArrayRef<CoreOp> ops) {
  unsigned count = 0;
  for (CoreOp op : ops) {
    firstIndex[op] = count;
    count += op.getNumIndices();
  }
  classes.grow(count);
  SmallVector<IndexPairs> links;
  auto link = [&](CoreOp reader, CoreOp other, IndexPairs pairs) {
    for (auto &[ours, theirs] : pairs) {
      ours += firstIndex[reader];
      theirs += firstIndex[other];
    }
    links.push_back(std::move(pairs));
  };

  // Ops that pass once over the same tensor, such as its maximum and its sum,
  // can share a sweep. A product passes over its operands many times, so a
  // common operand is no reason to link it.
  DenseMap<Value, std::pair<CoreOp, unsigned>> firstPass;
  for (CoreOp op : ops) {
    for (auto [position, access] : llvm::enumerate(op.getAccesses())) {
      if (firstIndex.contains(access.tensor.getDefiningOp())) {
        if (std::optional<IndexPairs> pairs = matchIndices(op, position))
          link(op, access.tensor.getDefiningOp<CoreOp>(), *pairs);
      } else if (usesEveryIndex(op, access.map)) {
        auto [other, otherPosition] =
            firstPass.try_emplace(access.tensor, op, position).first->second;
        std::optional<IndexPairs> pairs =
            matchMaps(op, access.map, other, other.getInputMap(otherPosition));
        if (pairs && other != op)
          link(op, other, *pairs);
      }
    }
  }
  // Links of more indices go first. A matrix tells its rows from its columns,
  // where a vector that is read along both would confuse them.
  llvm::stable_sort(links, [](const IndexPairs &lhs, const IndexPairs &rhs) {
    return lhs.size() > rhs.size();
  });
  join(ops, links);
}

void IndexClasses::join(ArrayRef<CoreOp> ops, ArrayRef<IndexPairs> links) {
  // For the leader of each class, the ops that have an index in it.
  SmallVector<BitVector, 0> members;
  for (auto [position, op] : llvm::enumerate(ops))
    members.append(CoreOp(op).getNumIndices(),
                   BitVector(ops.size()).set(position));
  for (const IndexPairs &link : links) {
    for (auto [ours, theirs] : link) {
      unsigned lhs = classes.findLeader(ours), rhs = classes.findLeader(theirs);
      if (members[lhs].anyCommon(members[rhs]))
        continue;
      unsigned leader = classes.join(lhs, rhs);
      members[leader] |= members[leader == lhs ? rhs : lhs];
    }
  }
}
