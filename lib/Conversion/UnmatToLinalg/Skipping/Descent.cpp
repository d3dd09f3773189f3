//===- Descent.cpp - One block of rows goes down the tree -----------------===//
//
// The walk needs no stack. Its *trail* has a bit for each level above the
// current node, which is set if the sibling there is yet to be entered. One
// more bit stands above the root, and leads to node 0, which ends the walk.
//
//===----------------------------------------------------------------------===//

#include "Descent.h"

#include "../Generic.h"
#include "../TileOps.h"
#include "Auxiliary.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Planning/Accumulate.h"
#include "unmat/Planning/Conditions.h"

using namespace mlir;
using namespace mlir::unmat;

namespace {

/// A node of the tree, and the columns below it.
struct Child {
  Value node, columns;
};

/// One element of the results, within `generic`, and the columns of a child.
class ElementAndChild : public TileFacts {
public:
  ElementAndChild(const Descent &descent, Tiles &tiles, Generic &generic,
                  Child child)
      : descent(descent), tiles(tiles), generic(generic), body(generic.body),
        child(child) {}

  bool isByElement() const override { return true; }

  Ends getRange(int axis) override {
    if (axis == descent.pass.columns)
      return {};
    Value position = generic.getIndex(axis);
    return {position, position};
  }

  Ends getBounds(const Node &load, const Fixed &fixed) override {
    if (!load.dims.contains(descent.pass.columns)) {
      Value element = generic.evaluate(&load, fixed);
      return {element, element};
    }
    auto getEnd = [&](Combiner combiner) {
      return narrowBound(body, read(combiner, descent.copies.at(&load), fixed),
                         load.type);
    };
    return {getEnd(Combiner::Min), getEnd(Combiner::Max)};
  }

  Value getMagnitude(const Node &load) override {
    return descent.summaries.getMagnitude(body,
                                          *descent.pass.originals[load.id]);
  }
  Value getMagnitude(Value gathered) override {
    return descent.summaries.getMagnitude(body, gathered);
  }

  Value getState(const Node &reduction) override {
    Fixed last;
    if (int slots = reduction.getSlotAxis(); slots != kNoAxis)
      last = last.with(slots, body.getIndexAttr(tiles.nest.getTile(slots) - 1));
    return generic.read(
        tiles.getSlice(descent.pass.sweep->getState(reduction), last));
  }

  Value getSum(const Node &sum, ArrayRef<const Node *> loads) override {
    if (sum.reduced.size() != 1 || getWideType(sum.type) != sum.type)
      return nullptr;
    if (loads.empty())
      return convertScalarToDtype(
          body, body.getLoc(),
          arith::IndexCastOp::create(body, body.getI64Type(), child.columns),
          sum.type, /*isUnsignedCast=*/false);
    return read(
        Combiner::Sum,
        llvm::map_to_vector(
            loads, [&](const Node *load) { return descent.copies.at(load); }),
        {});
  }

  Value getOuterExtreme(const Node &reduction) override {
    return &reduction == descent.inner ? descent.outerExtreme : nullptr;
  }

private:
  Value read(Combiner combiner, ArrayRef<Access> copies, const Fixed &fixed) {
    return descent.tree.read(body, combiner, copies, child.node, [&](int axis) {
      OpFoldResult position = fixed.lookUp(axis);
      if (!position && tiles.nest.parallel.contains(axis))
        position = tiles.ranges[axis].offset;
      return position ? materialize(body, position) : generic.getIndex(axis);
    });
  }

  const Descent &descent;
  Tiles &tiles;
  Generic &generic;
  ImplicitLocOpBuilder &body;
  Child child;
};

class Walk : IndexBuilder {
public:
  Walk(const Descent &descent, Tiles &tiles)
      : IndexBuilder(tiles.builder), descent(descent), pass(descent.pass),
        tiles(tiles), logic(builder), states(pass.sweep->carried) {}

  Descent::Counts run();

private:
  /// What the rows say of the two children of a node.
  struct Poll {
    /// Whether some element needs the terms, and whether some has a total to
    /// add in their place.
    std::array<Value, 2> needs, adds;
    Value prefersSecond;
  };

  Value get(const Buffer &name) { return tiles.tensors.at(&name); }
  void set(const Buffer &name, Value value) { tiles.tensors[&name] = value; }
  Value toIndex(Value condition) {
    return logic.choose(condition, number(1), number(0));
  }
  SmallVector<const Buffer *> withStates(ArrayRef<const Buffer *> names) const {
    return llvm::to_vector(llvm::concat<const Buffer *const>(states, names));
  }

  /// The first column below `below`, which is `level` levels above the leaves.
  Value getFirstColumn(Value below, Value level);
  Poll poll(ArrayRef<Child> children);
  void addTotals(const Buffer &state, ArrayRef<Child> children,
                 ArrayRef<Value> areTaken);
  void visitInner();
  void visitLeaf();
  void climb();

  const Descent &descent;
  const Search::Pass &pass;
  Tiles &tiles;
  ConditionBuilder logic;
  SmallVector<const Buffer *> states;
  /// The states for which a child may have a total.
  SmallVector<const Buffer *> collapsing;
  /// Names for the scalars that the loop carries. `isDone` says that nothing
  /// below the current node is left.
  Buffer node{nullptr}, trail{nullptr}, height{nullptr}, isDone{nullptr};
  Buffer nodes{nullptr}, leaves{nullptr};
};

} // namespace

Value Walk::getFirstColumn(Value below, Value level) {
  Value leaf = apply<arith::SubIOp>(apply<arith::ShLIOp>(below, level),
                                    descent.tree.width);
  return apply<arith::MulIOp>(leaf, number(descent.tree.leafLength));
}

Walk::Poll Walk::poll(ArrayRef<Child> children) {
  AxisSet axes;
  SmallVector<const Node *> reductions;
  for (const Buffer *state : states) {
    const Node &own = *reductions.emplace_back(state->node);
    axes = axes | (own.dims | own.sweeps).without(own.getSlotAxis());
  }
  axes = axes.without(pass.columns);
  Generic generic(tiles, axes, axes.list(), pass.rows, {});
  ImplicitLocOpBuilder &body = generic.body;
  ConditionBuilder inside(body);

  // An answer is merged over the elements, unless it is the same for all.
  SmallVector<std::pair<Value *, Value>> answers;
  auto merge = [&](Value &answer, Value own, arith::AtomicRMWKind kind) {
    Slice total = tiles.createScratch({}, own.getType());
    total.tensor = total.fill(builder, logic.number(0, own.getType()));
    answers.emplace_back(&answer,
                         arith::getReductionOp(kind, body, body.getLoc(),
                                               generic.update(total), own));
  };
  Poll result = {.needs = {},
                 .adds = {logic.never(), logic.never()},
                 .prefersSecond = logic.never()};
  std::array<Value, 2> promises;
  for (auto [child, needs, adds, promise] :
       llvm::zip_equal(children, result.needs, result.adds, promises)) {
    ElementAndChild facts(descent, tiles, generic, child);
    Value isSettled = inside.always(), hasTotal = inside.never();
    for (auto [state, verdict] : llvm::zip_equal(
             states, judgeTile(body, facts, *pass.group, reductions))) {
      isSettled = inside.both(isSettled,
                              inside.either(verdict.isIdle, verdict.isUniform));
      hasTotal =
          inside.either(hasTotal, inside.both(verdict.isUniform,
                                              inside.negate(verdict.isIdle)));
      promise = promise ? promise : verdict.promise;
      if (verdict.total && !llvm::is_contained(collapsing, state))
        collapsing.push_back(state);
    }
    merge(needs, inside.negate(isSettled), arith::AtomicRMWKind::ori);
    if (!isNever(hasTotal))
      merge(adds, hasTotal, arith::AtomicRMWKind::ori);
  }
  Value votes;
  if (promises[0]) {
    Type type = body.getI32Type();
    Value vote = inside.choose(inside.isLess(promises[0], promises[1]),
                               inside.number(1, type), inside.number(0, type));
    vote = inside.choose(inside.isLess(promises[1], promises[0]),
                         inside.number(-1, type), vote);
    merge(votes, vote, arith::AtomicRMWKind::addi);
  }
  for (auto [answer, total] : llvm::zip_equal(
           llvm::make_first_range(answers),
           generic.finish(llvm::to_vector(llvm::make_second_range(answers)))))
    *answer = tensor::ExtractOp::create(builder, total, ValueRange());
  if (votes)
    result.prefersSecond =
        logic.isLess(logic.number(0, votes.getType()), votes);
  return result;
}

void Walk::addTotals(const Buffer &state, ArrayRef<Child> children,
                     ArrayRef<Value> areTaken) {
  const Node &sum = *state.node;
  Generic generic(tiles, sum.dims, {}, pass.rows, {});
  ImplicitLocOpBuilder &body = generic.body;
  ConditionBuilder inside(body);
  Value total = generic.update(state);
  for (auto [child, isTaken] : llvm::zip_equal(children, areTaken)) {
    ElementAndChild facts(descent, tiles, generic, child);
    Verdict verdict = judgeTile(body, facts, *pass.group, &sum).front();
    total =
        inside.choose(inside.both(isTaken, verdict.isUniform),
                      createAccumulate(body, sum, total, verdict.total), total);
  }
  generic.finish(total);
}

void Walk::visitInner() {
  Value one = number(1), below = apply<arith::SubIOp>(get(height), one);
  Value first = apply<arith::ShLIOp>(get(node), one);
  Value most = apply<arith::ShLIOp>(number(descent.tree.leafLength), below);
  Value left = apply<arith::SubIOp>(pass.group->axes[pass.columns].extent,
                                    getFirstColumn(first, below));
  // A second child may have no columns, and nothing to read.
  Value hasSecond = logic.isLess(most, left);
  std::array children = {
      Child{first, apply<arith::MinSIOp>(left, most)},
      Child{apply<arith::AddIOp>(first, toIndex(hasSecond)),
            apply<arith::MinSIOp>(apply<arith::SubIOp>(left, most), most)}};
  auto [needs, adds, prefersSecond] = poll(children);
  needs[1] = logic.both(needs[1], hasSecond);
  adds[1] = logic.both(adds[1], hasSecond);

  if (!collapsing.empty()) {
    std::array areTaken = {logic.both(adds[0], logic.negate(needs[0])),
                           logic.both(adds[1], logic.negate(needs[1]))};
    tiles.createIf(logic.either(areTaken[0], areTaken[1]), collapsing, [&] {
      for (const Buffer *state : collapsing)
        addTotals(*state, children, areTaken);
    });
  }

  // If neither is needed, the walk climbs from the first.
  Value takesSecond =
      logic.both(needs[1], logic.either(logic.negate(needs[0]), prefersSecond));
  set(node, apply<arith::AddIOp>(first, toIndex(takesSecond)));
  set(trail, apply<arith::AddIOp>(apply<arith::ShLIOp>(get(trail), one),
                                  toIndex(logic.both(needs[0], needs[1]))));
  set(height, below);
  set(isDone, logic.negate(logic.either(needs[0], needs[1])));
  set(nodes, apply<arith::AddIOp>(get(nodes), one));
}

void Walk::visitLeaf() {
  tiles.enter(pass.columns, getFirstColumn(get(node), number(0)));
  emitScope(tiles, pass.sweep->body, nullptr);
  set(isDone, logic.always());
  set(leaves, apply<arith::AddIOp>(get(leaves), number(1)));
}

/// Once done, goes to the nearest sibling that is waiting.
void Walk::climb() {
  Value zeros = math::CountTrailingZerosOp::create(
      builder,
      arith::IndexCastOp::create(builder, builder.getI64Type(), get(trail)));
  Value levels = logic.choose(
      get(isDone),
      arith::IndexCastOp::create(builder, builder.getIndexType(), zeros),
      number(0));
  for (const Buffer *name : {&node, &trail})
    set(*name, apply<arith::XOrIOp>(apply<arith::ShRUIOp>(get(*name), levels),
                                    toIndex(get(isDone))));
  set(height, apply<arith::AddIOp>(get(height), levels));
}

Descent::Counts Walk::run() {
  set(node, number(1));
  set(trail, number(1));
  set(height, materialize(builder, descent.tree.height));
  set(nodes, number(0));
  set(leaves, number(0));
  tiles.createWhile(
      withStates({&node, &trail, &height, &nodes, &leaves}),
      [&] { return logic.isLess(number(0), get(node)); },
      [&] {
        set(isDone, logic.never());
        tiles.createIf(logic.isLess(number(0), get(height)),
                       withStates({&node, &trail, &height, &isDone, &nodes}),
                       [&] { visitInner(); });
        Value isAtLeaf = logic.both(logic.isLess(get(height), number(1)),
                                    logic.negate(get(isDone)));
        tiles.createIf(isAtLeaf, withStates({&isDone, &leaves}),
                       [&] { visitLeaf(); });
        climb();
      });
  Descent::Counts counts = {get(nodes), get(leaves)};
  for (const Buffer *name : {&node, &trail, &height, &isDone, &nodes, &leaves})
    tiles.tensors.erase(name);
  return counts;
}

Descent::Counts Descent::emit(Tiles &tiles) const {
  return Walk(*this, tiles).run();
}
