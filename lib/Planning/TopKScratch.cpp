//===- TopKScratch.cpp - What a top-k needs beside its slots --------------===//

#include "unmat/Planning/TopKScratch.h"

using namespace mlir;
using namespace mlir::unmat;

TopKScratch::TopKScratch(const Nest &nest, const Node &topK) {
  auto integer = [&](unsigned width) {
    return IntegerType::get(topK.type.getContext(), width);
  };
  auto set = [&](unsigned role, ArrayRef<int64_t> shape, Type element) {
    tensors.resize(std::max<size_t>(tensors.size(), role + 1));
    tensors[role] = RankedTensorType::get(shape, element);
  };
  int lanes = nest.getPlacement(&topK).lanes;
  isByRow = topK.sweeps.contains(lanes);
  if (!isByRow) {
    AxisSet rows = topK.domain - topK.sweeps;
    layout = rows.without(lanes).list();
    if (rows.contains(lanes))
      layout.push_back(lanes);
    auto shape = llvm::map_to_vector(
        layout, [&](int axis) { return nest.getTile(axis); });
    set(kFlag, {}, integer(1));
    set(kTerms, shape, topK.type);
    set(kPositions, shape, integer(64));
    return;
  }

  Type key = integer(std::max(topK.type.getIntOrFloatBitWidth(), 32U));
  Type count = integer(32);
  int64_t slots = nest.getTile(topK.getSlotAxis());
  int64_t batch = getBatch(slots), pool = batch + kBlock;
  set(kKeys, nest.getTile(lanes), key);
  for (ByRow role : {kWinners, kBlockWinners, kRunWinners, kFilled})
    set(role, {}, count);
  set(kColumns, batch, key);
  set(kColumnRanks, batch, count);
  set(kBound, {}, key);
  set(kPool, pool, count);
  set(kPoolKeys, pool, key);
  set(kPoolRanks, pool, count);
  set(kSlotKeys, slots, key);
  set(kSlotRanks, slots, count);
  set(kTies, slots + pool, count);
  set(kMergedTerms, slots + pool, topK.type);
  set(kMergedPositions, slots + pool, integer(64));
}

double TopKScratch::getBytes() const {
  double bytes = 0;
  for (RankedTensorType type : tensors) {
    auto own = static_cast<double>(getElementBytes(type.getElementType()));
    for (int64_t size : type.getShape())
      own *= static_cast<double>(size);
    bytes += roundToCacheLine(own);
  }
  return bytes;
}
