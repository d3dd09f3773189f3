//===- PointProgram.cpp - The nodes of a group as scalar ops --------------===//

#include "unmat/Planning/PointProgram.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/IR/IRMapping.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Planning/Accumulate.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

PointProgram::PointProgram(const Group &group, Location loc, bool unrolls)
    : group(group), unrolls(unrolls), builder(loc, loc.getContext()) {
  builder.setInsertionPointToEnd(&block);
}

Value PointProgram::addLeaf(Type type, Leaf leaf) {
  leaves.push_back(std::move(leaf));
  return block.addArgument(type, builder.getLoc());
}

std::optional<PointProgram::Leaf> PointProgram::getLeaf(Value value) const {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != &block)
    return std::nullopt;
  return leaves[argument.getArgNumber()];
}

bool PointProgram::isOutside(Value value) {
  Block *owner = value.getParentBlock();
  while (owner != &block && owner && owner->getParentOp())
    owner = owner->getParentOp()->getBlock();
  return owner != &block;
}

bool PointProgram::isShort(const Node &node) const {
  double terms = 1;
  for (int axis : (node.domain - node.dims).list()) {
    const Axis &own = group.axes[axis];
    terms *=
        own.isStatic && own.size > 0 ? static_cast<double>(own.size) : HUGE_VAL;
  }
  return terms <= (unrolls ? policy::kFewTerms : 1);
}

Value PointProgram::inlineMap(const Node &node, const Fixed &fixed) {
  auto map = cast<MapOp>(&*node.op);
  IRMapping mapping;
  for (auto [argument, input] :
       llvm::zip_equal(map.getBody()->getArguments(), node.inputs)) {
    Value element = getElement(input, fixed);
    if (getLeaf(element) && input->dims != node.dims)
      leaves[cast<BlockArgument>(element).getArgNumber()].isBroadcast = true;
    mapping.map(argument, element);
  }
  for (Operation &op : map.getBody()->without_terminator()) {
    auto index = dyn_cast<IndexOp>(op);
    if (!index) {
      Operation *copy = builder.clone(op, mapping);
      if (isa<complex::ReOp, complex::ImOp>(copy))
        if (auto whole = copy->getOperand(0).getDefiningOp<complex::CreateOp>())
          mapping.map(op.getResult(0), isa<complex::ReOp>(copy)
                                           ? whole.getReal()
                                           : whole.getImaginary());
      continue;
    }
    int axis = node.axes[index.getIndex()];
    OpFoldResult position =
        axis == kNoAxis ? builder.getIndexAttr(0) : fixed.lookUp(axis);
    mapping.map(index.getResult(),
                position
                    ? arith::ConstantOp::create(
                          builder, cast<TypedAttr>(cast<Attribute>(position)))
                    : addLeaf(index.getType(), {nullptr, {}, axis}));
  }
  return mapping.lookupOrDefault(map.getYieldedValue());
}

Value PointProgram::getProduct(ArrayRef<const Node *> factors,
                               const Fixed &fixed) {
  return createProduct(builder,
                       llvm::map_to_vector(factors, [&](const Node *factor) {
                         return getElement(factor, fixed);
                       }));
}

Value PointProgram::getElement(const Node *node, const Fixed &fixed) {
  Fixed own = fixed.restrictTo(node->dims);
  for (const auto &[other, value] : known[node])
    if (other == own)
      return value;
  Value value;
  if (node->kind == Kind::Map)
    value = inlineMap(*node, own);
  else if (node->kind == Kind::Product)
    value = getProduct(node->inputs, own);
  else if (node->kind == Kind::Reduce && !node->isShift &&
           node->sweeps == node->domain - node->dims && isShort(*node))
    value = createUnrolled(builder, group, *node, own,
                           [&](const Node *input, const Fixed &inner) {
                             return getElement(input, inner);
                           });
  else
    value = addLeaf(node->type, {node, own});
  known[node].emplace_back(own, value);
  return value;
}
