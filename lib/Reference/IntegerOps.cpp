//===- IntegerOps.cpp - Pointwise ops from integers to integers -----------===//

#include "Arithmetic.h"
#include "ScalarOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/APInt.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace mlir::unmat::reference;
namespace ops = llvm::APIntOps;

using Integers = ArrayRef<APInt>;
using IntegerFunction = std::function<APInt(Integers)>;

static APInt makeLike(const APInt &model, uint64_t value) {
  return APInt(64, value).trunc(model.getBitWidth());
}

/// A division or a remainder by zero gives zero.
static IntegerFunction orZero(const IntegerFunction &divide) {
  return [=](Integers x) { return x[1].isZero() ? x[1] : divide(x); };
}

static APInt power(Integers x) {
  APInt base = x[0], result = makeLike(base, 1);
  // The reciprocal truncates to zero, unless the base is 1 or -1.
  if (x[1].isNegative() && !base.isOne() && !base.isAllOnes())
    return makeLike(base, 0);
  for (unsigned bit = 0; bit < x[1].getActiveBits(); ++bit, base *= base)
    if (x[1][bit])
      result *= base;
  return result;
}

/// The functions by op name. A second result is under the name and `#1`.
static const llvm::StringMap<IntegerFunction> &getFunctions() {
  using Rounding = APInt::Rounding;
  auto signExtend = [](Integers x) { return x[0].sext(64); };
  auto zeroExtend = [](Integers x) { return x[0].zext(64); };
  auto add = [](Integers x) { return x[0] + x[1]; };
  auto multiply = [](Integers x) { return x[0] * x[1]; };
  static const llvm::StringMap<IntegerFunction> functions = {
      {"arith.addi", add},
      {"arith.addui_extended", add},
      {"arith.addui_extended#1",
       [](Integers x) { return APInt(1, (x[0] + x[1]).ult(x[0])); }},
      {"arith.subi", [](Integers x) { return x[0] - x[1]; }},
      {"arith.muli", multiply},
      {"arith.mulsi_extended", multiply},
      {"arith.mulsi_extended#1",
       [](Integers x) { return ops::mulhs(x[0], x[1]); }},
      {"arith.mului_extended", multiply},
      {"arith.mului_extended#1",
       [](Integers x) { return ops::mulhu(x[0], x[1]); }},
      {"arith.divsi", orZero([](Integers x) { return x[0].sdiv(x[1]); })},
      {"arith.divui", orZero([](Integers x) { return x[0].udiv(x[1]); })},
      {"arith.remsi", orZero([](Integers x) { return x[0].srem(x[1]); })},
      {"arith.remui", orZero([](Integers x) { return x[0].urem(x[1]); })},
      {"arith.ceildivsi", orZero([](Integers x) {
         return ops::RoundingSDiv(x[0], x[1], Rounding::UP);
       })},
      {"arith.ceildivui", orZero([](Integers x) {
         return ops::RoundingUDiv(x[0], x[1], Rounding::UP);
       })},
      {"arith.floordivsi", orZero([](Integers x) {
         return ops::RoundingSDiv(x[0], x[1], Rounding::DOWN);
       })},
      {"arith.andi", [](Integers x) { return x[0] & x[1]; }},
      {"arith.ori", [](Integers x) { return x[0] | x[1]; }},
      {"arith.xori", [](Integers x) { return x[0] ^ x[1]; }},
      {"arith.shli", [](Integers x) { return x[0].shl(x[1]); }},
      {"arith.shrsi", [](Integers x) { return x[0].ashr(x[1]); }},
      {"arith.shrui", [](Integers x) { return x[0].lshr(x[1]); }},
      {"arith.maxsi", [](Integers x) { return ops::smax(x[0], x[1]); }},
      {"arith.maxui", [](Integers x) { return ops::umax(x[0], x[1]); }},
      {"arith.minsi", [](Integers x) { return ops::smin(x[0], x[1]); }},
      {"arith.minui", [](Integers x) { return ops::umin(x[0], x[1]); }},
      {"arith.extsi", signExtend},
      {"arith.extui", zeroExtend},
      {"arith.trunci", signExtend},
      {"arith.index_cast", signExtend},
      {"arith.index_castui", zeroExtend},
      {"math.absi", [](Integers x) { return x[0].abs(); }},
      {"math.ctlz", [](Integers x) { return APInt(64, x[0].countl_zero()); }},
      {"math.cttz", [](Integers x) { return APInt(64, x[0].countr_zero()); }},
      {"math.ctpop", [](Integers x) { return APInt(64, x[0].popcount()); }},
      {"math.ipowi", power}};
  return functions;
}

static IntegerFunction lookUpFunction(OpResult result) {
  if (auto compare = dyn_cast<arith::CmpIOp>(result.getOwner()))
    return [predicate = compare.getPredicate()](Integers x) {
      return APInt(1, arith::applyCmpPredicate(predicate, x[0], x[1]));
    };
  std::string name = result.getOwner()->getName().getStringRef().str();
  return getFunctions().lookup(result.getResultNumber() ? name + "#1" : name);
}

ScalarFunction unmat::reference::getIntegerFunction(OpResult result) {
  IntegerFunction function = lookUpFunction(result);
  if (!function)
    return {};
  Format format = *Format::of(result.getOwner()->getOperand(0).getType());
  return [=](Scalars operands) {
    SmallVector<APInt, 2> integers;
    bool isOpen = false;
    for (const Scalar &operand : operands) {
      integers.emplace_back(format.width, format.toUnsigned(operand.integer));
      isOpen |= operand.isOpen();
    }
    return openIf(isOpen, Scalar::ofInteger(function(integers).getSExtValue()));
  };
}
