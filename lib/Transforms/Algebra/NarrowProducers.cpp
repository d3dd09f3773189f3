//===- NarrowProducers.cpp - Computes only the elements that are read -----===//
//
// A diagonal, a slice or a gather of a value is that value's formula at other
// positions. Going from the outputs to the inputs, all reads of a value are
// known by the time that it is reached, so it is decided once.
//
// Copies of one value must then agree, so that `s > s.diag()` and
// `s.amax(1) - s.diag()` meet each score with the same bits. They get a pin
// that says so, and so do the copies of what they are computed from.
//
//===----------------------------------------------------------------------===//

#include "Products.h"
#include "Rules.h"
#include "ScanParts.h"

#include "unmat/Analysis/Policy.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

/// The most copies of one formula, and of that of a huge value.
static constexpr size_t kMaxCopies = 16, kMaxHugeCopies = 256;
/// The most nested positions in a read.
static constexpr unsigned kMaxHeight = 64;

namespace {

class Narrower {
public:
  explicit Narrower(Graph &graph) : graph(graph), uses(graph.getUses()) {}

  void run();

private:
  /// A read of some elements, and the condition under which it is in range.
  using Part = std::pair<Expr, Expr>;
  struct Demand {
    llvm::SmallSetVector<Part, 2> parts;
    bool isWhole = false;
    bool isDecided = false;
    /// The size of the largest stored value that this one must be made from.
    double footprint = 0;
    /// Whether it is a map whose sources are tensors, smaller values or such
    /// maps, so that shifting it makes nothing of its size be stored.
    bool isShallow = false;
    /// The highest pin of the readers whose bits depend on this value's.
    Pin pin = Pin::Free;
  };

  /// Offers each read in `expr` to `visit`, which may return a replacement.
  Expr mapReads(Expr expr, Expr guard, function_ref<Expr(Part)> visit);
  Expr mapReads(Expr expr, function_ref<Expr(Part)> visit) {
    return mapReads(expr, graph.isNonEmpty({}), visit);
  }
  void measure(const Definition *definition);
  void demand(Expr expr);
  Expr computePart(Part part, Pin pin);
  Pin choosePin(const Definition *definition);
  bool decide(const Definition *definition);

  Graph &graph;
  UseMap uses;
  DenseMap<const Definition *, Demand> demands;
  DenseSet<const Definition *> computed;
  DenseMap<Part, Expr> replacements;
};

} // namespace

Expr Narrower::mapReads(Expr expr, Expr guard, function_ref<Expr(Part)> visit) {
  return graph.transform(expr, [&](Expr node) -> Expr {
    if (!node->readsData)
      return node;
    if (node->source)
      return visit({node, graph.isDirect(node) ? graph.isNonEmpty({}) : guard});
    if (node->kind != ExprNode::Kind::If)
      return nullptr;
    Expr condition = node->operands[0];
    Expr otherwise = graph.multiply(guard, graph.negateCondition(condition));
    Expr taken =
        mapReads(node->operands[1], graph.multiply(guard, condition), visit);
    Expr other = mapReads(node->operands[2], otherwise, visit);
    return graph.branch(mapReads(condition, guard, visit), taken, other);
  });
}

void Narrower::measure(const Definition *definition) {
  double largest = 0, size = graph.estimate(definition->getKept());
  bool isShallow = definition->isMap();
  for (Expr read : definition->reads)
    isShallow &= demands[read->source].isShallow ||
                 graph.estimate(read->indices) * policy::kShrinkage <= size;
  demands[definition].isShallow = isShallow;
  walk(definition->operands, [&](Expr node) {
    if (node->source)
      largest = std::max(largest, demands[node->source].footprint);
    else if (node->isElement())
      largest = std::max(largest, graph.getHints().estimateBytes(node->value) /
                                      getElementBytes(node->type));
    return true;
  });
  demands[definition].footprint = std::min(largest, size);
}

void Narrower::demand(Expr expr) {
  mapReads(expr, [&](Part part) -> Expr {
    const Definition *source = part.first->source;
    auto found = demands.find(source);
    if (found == demands.end() || found->second.isDecided) {
      if (computed.insert(source).second)
        for (Expr operand : source->operands)
          demand(operand);
    } else if (graph.isWhole(part.first)) {
      found->second.isWhole = true;
    } else {
      found->second.parts.insert(part);
    }
    return nullptr;
  });
}

/// Null if the part cannot be computed by itself.
Expr Narrower::computePart(Part part, Pin pin) {
  auto [read, guard] = part;
  if (std::max(read->height, guard->height) > kMaxHeight ||
      !subtract(guard->indices, read->indices).empty())
    return nullptr;
  if (read->source->isScan())
    return computeScanPart(graph, read, guard, pin);
  Formula formula = graph.expand(read);
  formula.pin = pin;
  for (Expr &operand : formula.operands)
    if (!graph.isAtom(operand))
      operand = graph.branch(guard, operand, graph.number(0, operand->type));
  return graph.define(formula).front();
}

static bool isAtPositionsFromData(Expr element) {
  return llvm::any_of(element->operands,
                      [](Expr position) { return position->readsData; });
}

/// Whether the value is a slice or a window of another, or a tensor in a wider
/// type, so that computing an element of it costs no more than reading one.
static bool onlyMoves(const Definition *definition) {
  Expr body = definition->operands.front();
  if (body->is<arith::ExtFOp>() && !body->operands.front()->source)
    body = body->operands.front();
  return definition->isMap() && body->isElement() &&
         !isAtPositionsFromData(body);
}

/// Whether `--unmat-reassociate` may yet do without the whole value.
static bool mayMerge(const Definition *definition) {
  return definition->isSum() ||
         (definition->isMap() && isProductLike(definition->operands.front()));
}

/// The pin of a value and of its parts, if those are computed by themselves.
Pin Narrower::choosePin(const Definition *definition) {
  const Demand &demand = demands[definition];
  Pin pin = std::max(definition->pin, demand.pin);
  if (definition->getType().isIntOrIndex() ||
      (!demand.isWhole && demand.parts.size() == 1))
    return definition->pin;
  if (pin != Pin::Free)
    return pin == Pin::Copied && definition->pin != Pin::Pinned ? pin
                                                                : Pin::Repeated;
  // A product that no reader needs whole gets no pin, since a pin would keep it
  // from being reassociated into a cheaper order.
  auto isWhole = [&](Expr read) {
    return read->source == definition && graph.isWhole(read);
  };
  auto needsWhole = [&](const Definition *user) {
    return !(mayMerge(definition) && mayMerge(user)) &&
           llvm::any_of(user->reads, isWhole);
  };
  bool isNeeded = llvm::any_of(uses.lookup(definition).users, needsWhole) ||
                  llvm::any_of(graph.outputs, [&](const Output &output) {
                    return isWhole(output.element);
                  });
  return demand.isWhole && isNeeded ? Pin::Copied : Pin::Free;
}

/// Returns whether the value's parts are computed by themselves.
bool Narrower::decide(const Definition *definition) {
  const Demand &demand = demands[definition];
  double size = graph.estimate(definition->getKept());
  auto refuse = [&](StringRef reason) {
    if (size >= policy::kCachedElements)
      graph.remark(definition->loc,
                   "this value is computed whole for its slices or gathers: " +
                       reason);
    return false;
  };
  if (!definition->isScan() &&
      (!definition->placed.empty() ||
       !isPlain(definition->combiner.value_or(Combiner::Sum))))
    return refuse("its reduction cannot be computed in part");
  if (demand.parts.size() >
      (size >= policy::kHugeElements || onlyMoves(definition) ? kMaxHugeCopies
                                                              : kMaxCopies))
    return refuse("there are too many of them");

  Pin pin = choosePin(definition);
  Exprs copies;
  double total = 0, gathered = 0;
  bool gathers = false;
  graph.loc = definition->loc;
  for (Part part : demand.parts) {
    Expr copy = computePart(part, pin);
    if (!copy)
      return refuse("their positions depend on too much");
    // Users that read the same part share it.
    if (!copy->source || llvm::none_of(copies, [&](Expr other) {
          return other->source == copy->source;
        })) {
      total += graph.estimate(copy->indices);
      if (isAtPositionsFromData(part.first))
        gathered += graph.estimate(copy->indices);
    }
    copies.push_back(copy);
    gathers |= isAtPositionsFromData(part.first);
  }

  // A product on gathered operands is several times slower for each element.
  double slowdown =
      gathers && !definition->isMap() ? policy::kShrinkage / 2 : 1;
  bool savesWork = !demand.isWhole && total * slowdown < size;
  // A scan that runs the other way is no more work, and needs no flip.
  savesWork |=
      definition->isScan() && !demand.isWhole && total * slowdown <= size;
  // What is read at computed positions is stored, so it is worth some more work
  // to avoid a value that is far larger than its sources or than its parts.
  double repeats = size >= policy::kHugeElements ? policy::kHugeRepeats : 2;
  bool savesMemory = size >= policy::kCachedElements &&
                     (total * policy::kShrinkage <= size ||
                      (demand.footprint * policy::kShrinkage <= size &&
                       total <= repeats * size));
  // A pad or a roll of a pointwise value moves on to that value's sources.
  savesMemory |= size >= policy::kUncachedElements && demand.isShallow &&
                 !gathers && total <= 2 * size;
  // A slice and a few picked elements cost no more than the whole would, and a
  // thin pad adds little to a map. Where the whole is needed as well, only a
  // huge value is worth computing twice.
  double padding = definition->isMap() ? size / policy::kShrinkage : 0;
  bool isHuge = size >= policy::kHugeElements && 2 * demand.footprint <= size;
  savesMemory |= size >= policy::kUncachedElements &&
                 (!demand.isWhole || isHuge) &&
                 total - gathered <= size + padding &&
                 gathered * slowdown * policy::kMinorValue <= size;
  if (!savesWork && !savesMemory && !onlyMoves(definition))
    return refuse(demand.isWhole ? "other ops need all of it"
                                 : "they read too much of it");

  for (auto [part, copy] : llvm::zip_equal(demand.parts, copies))
    replacements[part] = copy;
  definition->raisePin(pin);
  graph.remark(
      definition->loc,
      demand.isWhole
          ? "the elements picked from this value are computed separately"
          : "never built: only the elements that are read are computed");
  return true;
}

void Narrower::run() {
  SmallVector<const Definition *> definitions = graph.getDefinitions();
  for (const Definition *definition : definitions)
    measure(definition);
  for (const Output &output : graph.outputs)
    demand(output.element);

  for (const Definition *definition : llvm::reverse(definitions)) {
    Demand &state = demands[definition];
    state.isDecided = true;
    bool isNarrowed = !state.parts.empty() && decide(definition);
    if (hasCopies(definition->pin) || !definition->roundsTerms())
      for (Expr read : definition->reads)
        if (auto found = demands.find(read->source); found != demands.end())
          found->second.pin =
              std::max({found->second.pin, definition->pin, state.pin});
    if (isNarrowed)
      for (Part part : state.parts)
        demand(replacements[part]);
    if (state.isWhole || (!state.parts.empty() && !isNarrowed))
      demand(graph.read(definition, 0, definition->getKept()));
  }
  if (replacements.empty())
    return;

  auto replace = [&](Expr expr) {
    return mapReads(expr, [&](Part part) { return replacements.lookup(part); });
  };
  for (Output &output : graph.outputs)
    output.element = replace(output.element);
  graph.rewriteFromOutputs([&](const Definition &definition) {
    Formula formula = definition;
    for (Expr &operand : formula.operands)
      operand = replace(operand);
    return formula;
  });
}

void algebra::narrowProducers(Graph &graph) { Narrower(graph).run(); }
