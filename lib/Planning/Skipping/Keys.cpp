//===- Keys.cpp - What to sort the two axes of a search by ----------------===//

#include "Keys.h"

#include "Draft.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "unmat/Planning/Conditions.h"

using namespace mlir;
using namespace mlir::unmat;

namespace {

/// A set of operands of the rows, and one of the columns, with a bit for each.
using Sources = std::array<uint64_t, 2>;

/// Any row, and any block of columns.
class AnyBlock : public Draft {
public:
  AnyBlock(const Group &group, int rows, int columns)
      : Draft(group), rows(rows), columns(columns) {}

  bool isByElement() const override { return true; }

  Ends getRange(int axis) override {
    if (axis == columns)
      return {};
    Value position = createUnknown(builder.getIndexType());
    return {position, position};
  }

  Ends getBounds(const Node &load, const Fixed &fixed) override {
    bool isOfColumns = load.dims.contains(columns);
    Value low = createUnknown(load.type);
    Value high = isOfColumns ? createUnknown(load.type) : low;
    size_t side = isOfColumns ? 1 : 0;
    if ((isOfColumns || load.dims.contains(rows)) &&
        operands[side].size() < std::numeric_limits<uint64_t>::digits) {
      sources[low][side] = sources[high][side] = uint64_t{1}
                                                 << operands[side].size();
      operands[side].push_back({&load, fixed});
    }
    return {low, high};
  }

  Value getScalar(Value scalar) override {
    return createUnknown(scalar.getType());
  }
  Value getState(const Node &reduction) override {
    return createUnknown(reduction.type);
  }
  Value getSum(const Node &sum, ArrayRef<const Node *>) override {
    return sum.reduced.size() == 1 ? createUnknown(sum.type) : nullptr;
  }

  std::array<SmallVector<Search::Key>, 2> operands;
  DenseMap<Value, Sources> sources;

private:
  int rows, columns;
};

} // namespace

/// Coordinates are subtracted or compared. Failing that they are multiplied,
/// and what is only added, such as a radius or a norm, comes last.
static size_t rankMeeting(Operation &op) {
  if (isa<arith::SubFOp, arith::SubIOp, arith::CmpFOp, arith::CmpIOp>(op))
    return 0;
  return isa<arith::MulFOp, arith::MulIOp, math::FmaOp>(op) ? 1 : 2;
}

/// The operands that meet, for each rank. They do so where an op has one value
/// that is made of the rows' alone, and one that is made of the columns'.
static std::array<Sources, 3> findMeetings(AnyBlock &draft) {
  std::array<Sources, 3> byRank = {};
  for (Operation &op : draft.block) {
    Sources all = {}, alone = {};
    for (Value operand : op.getOperands()) {
      auto [ofRows, ofColumns] = draft.sources.lookup(operand);
      all = {all[0] | ofRows, all[1] | ofColumns};
      if (ofRows == 0 || ofColumns == 0)
        alone = {alone[0] | ofRows, alone[1] | ofColumns};
    }
    for (Value result : op.getResults())
      draft.sources[result] = all;
    if (Sources &met = byRank[rankMeeting(op)]; alone[0] != 0 && alone[1] != 0)
      met = {met[0] | alone[0], met[1] | alone[1]};
  }
  return byRank;
}

std::optional<Keys> unmat::findKeys(const Group &group,
                                    ArrayRef<const Node *> reductions, int rows,
                                    int columns) {
  AnyBlock draft(group, rows, columns);
  Keys keys;
  SmallVector<Value> conditions;
  for (Verdict verdict : judgeTile(draft.builder, draft, group, reductions)) {
    if (isNever(verdict.isIdle) && isNever(verdict.isUniform))
      return std::nullopt;
    keys.reasons |= verdict.reasons;
    conditions.append({verdict.isIdle, verdict.isUniform});
  }
  draft.keepOnly(conditions);
  keys.work = static_cast<double>(llvm::count_if(
      draft.block, [](auto &op) { return op.getNumOperands() != 0; }));
  std::array<Sources, 3> byRank = findMeetings(draft);
  const Sources *best =
      llvm::find_if(byRank, [](const Sources &met) { return met[0] != 0; });
  if (best == byRank.end())
    return std::nullopt;
  keys.areCoordinates = best == byRank.begin();
  for (auto [met, operands, own] :
       llvm::zip_equal(*best, draft.operands, keys.ofSide))
    for (auto [position, operand] : llvm::enumerate(operands))
      if ((met >> position) % 2 == 1)
        own.push_back(operand);
  return keys;
}
