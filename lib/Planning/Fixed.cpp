//===- Fixed.cpp - Axes that are held at one position ---------------------===//

#include "unmat/Planning/Fixed.h"

using namespace mlir;
using namespace mlir::unmat;

Fixed Fixed::with(int axis, OpFoldResult position) const {
  Fixed result = *this;
  llvm::erase_if(result.positions,
                 [&](const auto &entry) { return entry.first == axis; });
  result.positions.emplace_back(axis, position);
  llvm::sort(result.positions, llvm::less_first());
  return result;
}

Fixed Fixed::restrictTo(AxisSet axes) const {
  Fixed result = *this;
  llvm::erase_if(result.positions, [&](const auto &entry) {
    return !axes.contains(entry.first);
  });
  return result;
}

OpFoldResult Fixed::lookUp(int axis) const {
  for (auto [own, position] : positions)
    if (own == axis)
      return position;
  return {};
}
