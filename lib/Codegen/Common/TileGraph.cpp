//===- TileGraph.cpp - A linalg tile as loops, addresses and values -------===//

#include "TileGraph.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::codegen;

namespace {

/// One node, or the real and imaginary parts.
using Parts = SmallVector<NodeId, 2>;
using Guard = std::optional<NodeId>;

class GraphBuilder {
public:
  GraphBuilder(Emitter &b, ArrayRef<TileGraph::Loop> loops) : b(b) {
    graph.loops.assign(loops);
  }

  FailureOr<TileGraph> build(linalg::LinalgOp op, ArrayRef<Value> initial);

private:
  NodeId addNode(Node node);
  NodeId addInvariant(Value value);
  NodeId addBool(bool value);
  NodeId addSelect(NodeId condition, NodeId onTrue, NodeId onFalse);
  Parts addSelects(NodeId condition, Value onTrue, Value onFalse);
  Parts addLoads(ArrayRef<Access> accesses, Guard guard);
  Parts lookUp(Value value);

  LinearForm makeForm(Value offset);
  LinearForm makeIndexForm(unsigned loop);
  LinearForm getForm(NodeId node);
  void addScaled(LinearForm &sum, const LinearForm &form, Value factor);
  std::optional<LinearForm> deriveForm(const Node &node);
  SmallVector<Access, 2> makeAccesses(Value memref,
                                      ArrayRef<LinearForm> positions);
  SmallVector<Access, 2> makeAccesses(Value memref, AffineMap map);
  SmallVector<Access, 2> makeAccesses(Value memref, OperandRange indices);

  void addOutputs(linalg::LinalgOp op, ArrayRef<Value> initial);
  LogicalResult visitBlock(Block &block, Guard guard);
  LogicalResult visitOp(Operation *op, Guard guard);
  LogicalResult visitIf(scf::IfOp branch, Guard guard);
  LogicalResult visitCompute(Operation *op);
  LogicalResult visitAtomic(memref::AtomicRMWOp update, Guard guard);
  void countUses();

  Emitter &b;
  TileGraph graph;
  DenseMap<Value, Parts> parts;
  DenseMap<NodeId, LinearForm> forms;
};

} // namespace

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

NodeId GraphBuilder::addNode(Node node) {
  for (NodeId operand : node.operands)
    node.loops |= graph.nodes[operand].loops;
  NodeId id = graph.nodes.size();
  if (std::optional<LinearForm> form = deriveForm(node))
    forms[id] = std::move(*form);
  graph.nodes.push_back(std::move(node));
  return id;
}

static Type withoutIndex(Type type) {
  return type.isIndex() ? getRegisterType(type) : type;
}

NodeId GraphBuilder::addInvariant(Value value) {
  return addNode({.kind = Node::Kind::Invariant,
                  .type = withoutIndex(value.getType()),
                  .value = toRegister(b, value)});
}

NodeId GraphBuilder::addBool(bool value) {
  return addInvariant(arith::ConstantOp::create(b, b.getBoolAttr(value)));
}

NodeId GraphBuilder::addSelect(NodeId condition, NodeId onTrue,
                               NodeId onFalse) {
  return addNode({.kind = Node::Kind::Select,
                  .type = graph.nodes[onTrue].type,
                  .operands = {condition, onTrue, onFalse}});
}

Parts GraphBuilder::addSelects(NodeId condition, Value onTrue, Value onFalse) {
  Parts chosen = lookUp(onTrue);
  Parts others = lookUp(onFalse);
  for (auto [part, other] : llvm::zip(chosen, others))
    part = addSelect(condition, part, other);
  return chosen;
}

Parts GraphBuilder::addLoads(ArrayRef<Access> accesses, Guard guard) {
  Parts loads;
  for (Access access : accesses) {
    access.guard = guard;
    Node node{.kind = Node::Kind::Load,
              .type = access.element,
              .number = static_cast<unsigned>(graph.reads.size()),
              .loops = access.getLoops()};
    for (const LinearForm::Term &term : access.position.terms)
      node.operands.push_back(term.node);
    if (guard)
      node.operands.push_back(*guard);
    graph.reads.push_back(std::move(access));
    loads.push_back(addNode(std::move(node)));
  }
  return loads;
}

static SmallVector<Value, 2> splitComplex(Emitter &b, Value value) {
  if (!isa<ComplexType>(value.getType()))
    return {value};
  return {b.createOrFold<complex::ReOp>(value),
          b.createOrFold<complex::ImOp>(value)};
}

Parts GraphBuilder::lookUp(Value value) {
  if (auto known = parts.find(value); known != parts.end())
    return known->second;
  Parts captured;
  for (Value part : splitComplex(b, value))
    captured.push_back(addInvariant(part));
  return parts[value] = captured;
}

//===----------------------------------------------------------------------===//
// Addresses
//===----------------------------------------------------------------------===//

LinearForm GraphBuilder::makeForm(Value offset) {
  return {offset, SmallVector<Value>(graph.loops.size(), makeI64(b, 0)), {}};
}

LinearForm GraphBuilder::makeIndexForm(unsigned loop) {
  LinearForm form = makeForm(makeI64(b, 0));
  if (graph.loops[loop].staticSize != 1)
    form.strides[loop] = makeI64(b, 1);
  return form;
}

LinearForm GraphBuilder::getForm(NodeId node) {
  if (auto known = forms.find(node); known != forms.end())
    return known->second;
  if (graph.nodes[node].kind == Node::Kind::Invariant)
    return makeForm(graph.nodes[node].value);
  LinearForm form = makeForm(makeI64(b, 0));
  form.terms.push_back({node, makeI64(b, 1)});
  return form;
}

void GraphBuilder::addScaled(LinearForm &sum, const LinearForm &form,
                             Value factor) {
  sum.offset = add(b, sum.offset, multiply(b, form.offset, factor));
  for (auto [total, stride] : llvm::zip(sum.strides, form.strides))
    if (!isZeroInteger(stride))
      total = add(b, total, multiply(b, stride, factor));
  for (const LinearForm::Term &term : form.terms)
    sum.terms.push_back({term.node, multiply(b, term.factor, factor)});
}

static bool isInvariant(const LinearForm &form) {
  return form.terms.empty() && llvm::all_of(form.strides, [](Value stride) {
           return isZeroInteger(stride);
         });
}

/// Only 64-bit arithmetic wraps as addresses do.
std::optional<LinearForm> GraphBuilder::deriveForm(const Node &node) {
  // Keeps the forms along a chain of sums from growing with its length.
  constexpr size_t kMaxTerms = 4;
  if (node.kind == Node::Kind::Index)
    return makeIndexForm(node.number);
  if (!isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp>(node.op) ||
      !node.type.isInteger(64))
    return std::nullopt;
  LinearForm lhs = getForm(node.operands[0]);
  LinearForm rhs = getForm(node.operands[1]);
  if (lhs.terms.size() + rhs.terms.size() > kMaxTerms)
    return std::nullopt;
  if (!isa<arith::MulIOp>(node.op)) {
    addScaled(lhs, rhs, makeI64(b, isa<arith::AddIOp>(node.op) ? 1 : -1));
    return lhs;
  }
  if (isInvariant(lhs))
    std::swap(lhs, rhs);
  if (!isInvariant(rhs))
    return std::nullopt;
  LinearForm product = makeForm(makeI64(b, 0));
  addScaled(product, lhs, rhs.offset);
  return product;
}

SmallVector<Access, 2>
GraphBuilder::makeAccesses(Value memref, ArrayRef<LinearForm> positions) {
  View view = resolveView(b, memref);
  LinearForm position = makeForm(view.offset);
  for (auto [form, dimension] : llvm::zip(positions, view.dimensions))
    addScaled(position, form, dimension.stride);

  Access access;
  access.buffer = view.buffer;
  access.base = getAddress(b, view.buffer);
  access.element = withoutIndex(getElementTypeOrSelf(memref));
  for (auto [loop, stride] : llvm::enumerate(position.strides))
    if (!isZeroInteger(stride))
      access.stridedLoops |= only(loop);
  for (const LinearForm::Term &term : position.terms)
    access.termLoops |= graph.nodes[term.node].loops;

  auto complex = dyn_cast<ComplexType>(access.element);
  if (!complex) {
    access.position = std::move(position);
    return {access};
  }
  access.element = complex.getElementType();
  SmallVector<Access, 2> accesses(2, access);
  for (auto [offset, part] : llvm::enumerate(accesses)) {
    part.position = makeForm(makeI64(b, static_cast<int64_t>(offset)));
    addScaled(part.position, position, makeI64(b, 2));
  }
  return accesses;
}

SmallVector<Access, 2> GraphBuilder::makeAccesses(Value memref, AffineMap map) {
  SmallVector<LinearForm> positions;
  for (AffineExpr result : map.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(result);
    positions.push_back(loop ? makeIndexForm(loop.getPosition())
                             : makeForm(makeI64(b, 0)));
  }
  return makeAccesses(memref, positions);
}

SmallVector<Access, 2> GraphBuilder::makeAccesses(Value memref,
                                                  OperandRange indices) {
  SmallVector<LinearForm> positions;
  for (Value index : indices)
    positions.push_back(getForm(lookUp(index).front()));
  return makeAccesses(memref, positions);
}

//===----------------------------------------------------------------------===//
// The body
//===----------------------------------------------------------------------===//

LogicalResult GraphBuilder::visitIf(scf::IfOp branch, Guard guard) {
  NodeId condition = lookUp(branch.getCondition()).front();
  NodeId never = addBool(false);
  NodeId entered = guard ? *guard : addBool(true);
  NodeId taken = guard ? addSelect(condition, entered, never) : condition;
  if (failed(visitBlock(*branch.thenBlock(), taken)))
    return failure();
  if (branch.elseBlock() &&
      failed(visitBlock(*branch.elseBlock(),
                        addSelect(condition, never, entered))))
    return failure();
  for (auto [index, result] : llvm::enumerate(branch.getResults())) {
    Parts chosen = addSelects(condition, branch.thenYield().getOperand(index),
                              branch.elseYield().getOperand(index));
    parts[result] = chosen;
  }
  return success();
}

LogicalResult GraphBuilder::visitCompute(Operation *op) {
  auto anyType = [&](auto predicate) {
    return llvm::any_of(op->getOperandTypes(), predicate) ||
           llvm::any_of(op->getResultTypes(), predicate);
  };
  if (!op->hasTrait<OpTrait::Vectorizable>() || op->getNumResults() != 1 ||
      anyType([](Type type) { return !type.isIntOrIndexOrFloat(); }))
    return op->emitOpError("cannot be vectorised inside a tile");
  if (anyType(isNarrowFloat) &&
      !isa<arith::ExtFOp, arith::TruncFOp, arith::BitcastOp>(op))
    return op->emitOpError("computes on a 16-bit float inside a tile; expected "
                           "it to be widened first");

  Node node{.kind = Node::Kind::Compute,
            .type = withoutIndex(op->getResult(0).getType()),
            .op = op};
  for (Value operand : op->getOperands())
    node.operands.push_back(lookUp(operand).front());
  NodeId first = node.operands.front();
  bool changesNothing = isa<arith::IndexCastOp, arith::IndexCastUIOp>(op) &&
                        graph.nodes[first].type == node.type;
  parts[op->getResult(0)] = {changesNothing ? first : addNode(std::move(node))};
  return success();
}

LogicalResult GraphBuilder::visitAtomic(memref::AtomicRMWOp update,
                                        Guard guard) {
  if (guard || !update->use_empty() || !graph.outputs.empty())
    return update.emitOpError("must be all that its tile writes, outside any "
                              "branch, and have no users");
  Access access = makeAccesses(update.getMemref(), update.getIndices()).front();
  // Points with the same address must each make their own update.
  access.termLoops = graph.getAllLoops();
  NodeId carried = addNode({.kind = Node::Kind::Carried,
                            .type = access.element,
                            .loops = graph.getAllLoops()});
  graph.outputs.push_back({.access = std::move(access),
                           .carried = carried,
                           .next = lookUp(update.getValue()).front(),
                           .atomic = update.getKind()});
  return success();
}

LogicalResult GraphBuilder::visitOp(Operation *op, Guard guard) {
  auto define = [&](const Parts &result) {
    parts[op->getResult(0)] = result;
    return success();
  };
  auto operand = [&](unsigned index) { return lookUp(op->getOperand(index)); };
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](linalg::IndexOp index) {
        auto loop = static_cast<unsigned>(index.getDim());
        return define({addNode({.kind = Node::Kind::Index,
                                .type = b.getI64Type(),
                                .number = loop,
                                .loops = only(loop)})});
      })
      .Case([&](memref::LoadOp load) {
        return define(
            addLoads(makeAccesses(load.getMemref(), load.getIndices()), guard));
      })
      .Case([&](memref::AtomicRMWOp update) {
        return visitAtomic(update, guard);
      })
      .Case([&](cf::AssertOp) {
        NodeId holds = operand(0).front();
        if (guard)
          holds = addSelect(*guard, holds, addBool(true));
        addNode({.kind = Node::Kind::Check,
                 .type = b.getI1Type(),
                 .operands = {holds},
                 .op = op,
                 .uses = 1});
        return success();
      })
      .Case([&](scf::IfOp branch) { return visitIf(branch, guard); })
      .Case([&](arith::SelectOp select) {
        return define(addSelects(operand(0).front(), select.getTrueValue(),
                                 select.getFalseValue()));
      })
      .Case([&](complex::ReOp) { return define({operand(0).front()}); })
      .Case([&](complex::ImOp) { return define({operand(0).back()}); })
      .Case([&](complex::CreateOp) {
        return define({operand(0).front(), operand(1).front()});
      })
      .Default([&](Operation *) { return visitCompute(op); });
}

LogicalResult GraphBuilder::visitBlock(Block &block, Guard guard) {
  for (Operation &op : block.without_terminator())
    if (failed(visitOp(&op, guard)))
      return failure();
  return success();
}

void GraphBuilder::addOutputs(linalg::LinalgOp op, ArrayRef<Value> initial) {
  for (auto [operand, fill] : llvm::zip(op.getDpsInitsMutable(), initial)) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    LoopSet kept = 0;
    for (unsigned loop : llvm::seq(map.getNumDims()))
      kept |= map.isFunctionOfDim(loop) ? only(loop) : 0;
    graph.reducedLoops |= graph.getAllLoops() & ~kept;

    Parts carried;
    for (Access &access : makeAccesses(operand.get(), map)) {
      // A loop of one step has no stride, and yet is kept.
      access.stridedLoops = kept;
      NodeId node =
          addNode({.kind = Node::Kind::Carried,
                   .type = access.element,
                   .number = static_cast<unsigned>(graph.outputs.size()),
                   .loops = graph.getAllLoops()});
      Value start =
          fill ? toRegister(b, splitComplex(b, fill)[carried.size()]) : fill;
      graph.outputs.push_back({std::move(access), node, node, start});
      carried.push_back(node);
    }
    parts[op.getMatchingBlockArgument(&operand)] = carried;
  }
}

static bool isAccumulation(const TileGraph &graph, const Output &output) {
  const Node &next = graph.nodes[output.next];
  if (output.access.getLoops() == graph.getAllLoops() ||
      next.kind != Node::Kind::Compute || next.uses != 1 ||
      graph.nodes[output.carried].uses != 1)
    return false;
  if (isa<math::FmaOp>(next.op))
    return next.operands.back() == output.carried;
  return isa<arith::AddFOp, arith::MulFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::MaxNumFOp, arith::MinNumFOp, arith::AddIOp, arith::MulIOp,
             arith::MaxSIOp, arith::MaxUIOp, arith::MinSIOp, arith::MinUIOp,
             arith::AndIOp, arith::OrIOp, arith::XOrIOp>(next.op) &&
         llvm::is_contained(next.operands, output.carried);
}

void GraphBuilder::countUses() {
  for (const Output &output : graph.outputs) {
    ++graph.nodes[output.next].uses;
    for (const LinearForm::Term &term : output.access.position.terms)
      ++graph.nodes[term.node].uses;
  }
  for (const Node &node : llvm::reverse(graph.nodes))
    if (node.uses != 0)
      for (NodeId operand : node.operands)
        ++graph.nodes[operand].uses;
}

FailureOr<TileGraph> GraphBuilder::build(linalg::LinalgOp op,
                                         ArrayRef<Value> initial) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    BlockArgument argument = op.getMatchingBlockArgument(input);
    if (argument.use_empty())
      continue;
    Parts read = op.isScalar(input)
                     ? lookUp(input->get())
                     : addLoads(makeAccesses(input->get(),
                                             op.getMatchingIndexingMap(input)),
                                std::nullopt);
    parts[argument] = read;
  }
  addOutputs(op, initial);
  if (failed(visitBlock(*op.getBlock(), std::nullopt)))
    return failure();

  Output *next = graph.outputs.begin();
  for (Value yielded : op.getBlock()->getTerminator()->getOperands())
    for (NodeId part : lookUp(yielded))
      (next++)->next = part;
  countUses();
  for (Output &output : graph.outputs)
    output.accumulates = isAccumulation(graph, output);
  return std::move(graph);
}

SmallVector<TileGraph::Loop> codegen::getTileLoops(Emitter &b,
                                                   linalg::LinalgOp op) {
  SmallVector<TileGraph::Loop> loops(op.getNumLoops(),
                                     {nullptr, std::nullopt, kUnbounded});
  for (OpOperand &operand : op->getOpOperands()) {
    if (op.isScalar(&operand))
      continue;
    View view = resolveView(b, operand.get());
    for (auto [result, dimension] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   view.dimensions)) {
      auto index = dyn_cast<AffineDimExpr>(result);
      if (!index)
        continue;
      TileGraph::Loop &loop = loops[index.getPosition()];
      loop.bound = std::min(loop.bound, dimension.bound);
      if (!loop.size || getConstantIntValue(dimension.size)) {
        loop.size = dimension.size;
        loop.staticSize = getConstantIntValue(dimension.size);
      }
    }
  }
  return loops;
}

FailureOr<TileGraph> codegen::buildTileGraph(Emitter &b, linalg::LinalgOp op,
                                             ArrayRef<TileGraph::Loop> loops,
                                             ArrayRef<Value> initial) {
  return GraphBuilder(b, loops).build(op, initial);
}

TypedAttr codegen::getIdentity(Operation *step) {
  if (isFloatSum(step))
    return FloatAttr::get(step->getResult(0).getType(), 0.0);
  return *arith::getNeutralElement(step);
}
