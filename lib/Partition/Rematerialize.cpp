//===- Rematerialize.cpp - Which values are recomputed --------------------===//

#include "unmat/Partition/Rematerialize.h"

#include "EarlyGradients.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Planning/Cost.h"
#include "unmat/Planning/MatrixProduct.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::policy;

static bool lowersPrice(double bytes, double sourceBytes,
                        double time = kRecomputedTime) {
  return getPrice(time, sourceBytes) < getPrice(1, sourceBytes + bytes);
}

static bool hasGrown(double elements, double sourceElements) {
  return elements >= std::max(kCachedElements, kGrowth * sourceElements);
}

namespace {

/// What it takes to compute a value again.
struct Recipe {
  static Recipe ofStored(Value value) {
    Recipe recipe;
    recipe.sources[value] = countDistinct(value);
    return recipe;
  }

  /// Adds what `other`, an operand's recipe, takes.
  void include(const Recipe &other) {
    for (auto [source, count] : other.sources)
      sources[source] = std::max(sources[source], count);
    depth = std::max(depth, other.depth);
    steps = std::max(steps, other.steps + 1);
    origins.insert_range(other.origins);
  }

  double countSourceElements() const {
    return llvm::sum_of(llvm::make_second_range(sources), 0.0);
  }

  double countSourceBytes() const {
    double bytes = 0;
    for (auto [source, count] : sources)
      bytes +=
          countBytes(source) * count / std::max(countDistinct(source), 1.0);
    return bytes;
  }

  /// The stored values that it reads, and how many elements of each.
  llvm::MapVector<Value, double> sources;
  /// The most products and long sums on a path from the sources to the value.
  unsigned depth = 0;
  /// The most ops of any kind on such a path.
  unsigned steps = 0;
  bool isLarge = false;
  /// The sources of those earlier values that are large in their own right, and
  /// not because they follow a large value.
  DenseSet<Value> origins;
};

class Marker {
public:
  Marker(const HostGraph &graph, const StorageLimits &limits);

  void run();

private:
  bool isForced(Operation *op) const;
  bool gainsByEarlyGradients(Operation *op, const Recipe &recipe) const;
  bool staysOnMatrixTiles(Operation *op, const Recipe &recipe) const;
  bool isLargeByItself(Operation *op, const Recipe &recipe) const;
  bool followsLarge(Operation *op, const Recipe &recipe) const;
  std::optional<Recipe> findRecipe(Operation *op) const;
  bool isWorthOpening(Operation *op) const;
  bool isSlowerThanRegion(Operation *op) const;
  HostMark findRequest(Operation *op) const;
  Recipe guessOpened(Value result) const;
  bool widensForStreamingProducts(Operation *op) const;

  const HostGraph &graph;
  const StorageLimits &limits;
  DenseSet<Operation *> reducedAway, reducedAwayLater, chainStarts;
  DenseMap<Operation *, double> lossProducts;
  /// Inputs that may have changed by the time that a value is computed again.
  DenseSet<Value> unstable;
  DenseMap<Value, Recipe> recipes;
};

} // namespace

/// Whether the host makes several passes over the small, cheap value `start`,
/// and over those of its size that follow, before it reduces them away. The
/// scores of a short attention are an example. One region is faster than those
/// passes at any size but the tiniest.
static bool startsChain(const HostGraph &graph, Operation *start) {
  double count = countElements(start);
  if (!graph.canTake(start) || isView(start) || count < kTinyElements ||
      graph.isForMatrixTiles(start))
    return false;
  SmallVector<Value> operands = getTensorOperands(start);
  bool broadcastsAll =
      operands.size() > 1 && llvm::all_of(operands, [&](Value operand) {
        return countElements(getBase(operand)) < count;
      });
  if (graph.isProduct(start) ? graph.getFacts(start).terms > kCheapTerms
                             : !broadcastsAll)
    return false;

  SetVector<Operation *> steps;
  steps.insert(start);
  for (size_t next = 0; next < steps.size(); ++next) {
    Operation *step = steps[next];
    if (step != start && (graph.isProduct(step) || countElements(step) < count))
      continue;
    for (Operation *reader : graph.getReaders(step)) {
      bool isOpen = is(reader, HostTrait::Composite) && !hasOwnKernel(reader);
      if (!graph.canTake(reader) && !isOpen)
        return false;
      steps.insert(reader);
    }
    if (steps.size() > kChainSteps)
      return false;
  }
  // A product of very few terms is bound by memory, and so is a pass too.
  return llvm::count_if(steps, [&](Operation *step) {
           return !graph.isProduct(step) ||
                  2 * graph.getFacts(step).terms <= kFewTerms;
         }) > 1;
}

Marker::Marker(const HostGraph &graph, const StorageLimits &limits)
    : graph(graph), limits(limits),
      reducedAway(graph.findReducedAway(kCachedElements)),
      reducedAwayLater(graph.findReducedAway(kCachedElements, kMaxDepth - 1)) {
  bool isJoint = GraphOp(graph.op).getJoint();
  bool readsLate = isJoint, hasWritten = false;
  for (Operation *op : graph.getOps()) {
    hasWritten |= is(op, HostTrait::Write);
    readsLate |= hasWritten && graph.canTake(op) && !isView(op);
    // The gain is too small to pay for recomputing in backward, or for a GPU's
    // launch.
    if (!isJoint && !graph.target.isGpu() && startsChain(graph, op))
      chainStarts.insert(op);
  }
  if (readsLate)
    unstable = graph.findOverwritten();
  if (limits.allowsEarlyGradients)
    lossProducts = findLossProducts(graph);
}

bool Marker::isForced(Operation *op) const {
  return !is(op, HostTrait::Kept) &&
         (countBytes(op) > limits.maxBytes || limits.large.contains(op) ||
          chainStarts.contains(op));
}

/// For the product of a loss. Its gradients, which forward then keeps, have as
/// many elements as its sources. Those of narrow floats take a copy in `f32`.
bool Marker::gainsByEarlyGradients(Operation *op, const Recipe &recipe) const {
  double count = countElements(op), sources = recipe.countSourceElements();
  double keptBytes = sources * sizeof(float);
  bool isNarrow = countBytes(op) < count * sizeof(float);
  return kGrowth * count >= sources && keptBytes <= limits.maxBytes &&
         lowersPrice((2 * lossProducts.at(op)) - (isNarrow ? keptBytes : 0),
                     recipe.countSourceBytes(), 1 / kHostProductTime);
}

/// Loops over slabs may keep such a product out of memory if its sources are
/// small. Otherwise its memory, with that of the steps after it, must outweigh
/// the time.
bool Marker::staysOnMatrixTiles(Operation *op, const Recipe &recipe) const {
  double sourceBytes = recipe.countSourceBytes();
  return graph.isForMatrixTiles(op) &&
         ((limits.expectsLoops && sourceBytes <= kLargeBytes) ||
          !lowersPrice(kGrowth * countBytes(op), sourceBytes,
                       1 / kMatrixTileTime));
}

bool Marker::isLargeByItself(Operation *op, const Recipe &recipe) const {
  const Definition &facts = graph.getFacts(op);
  double count = countElements(op), sources = recipe.countSourceElements();
  if (count < kCachedElements || recipe.depth > kMaxDepth ||
      staysOnMatrixTiles(op, recipe))
    return false;
  if (lossProducts.contains(op) && gainsByEarlyGradients(op, recipe))
    return true;
  if (hasGrown(count, sources)) {
    // The gradient of a look-up is as big as the table, which is stored anyway.
    if (facts.isScatter && is(op, HostTrait::Backward) &&
        !reducedAway.contains(op))
      return false;
    return facts.terms <= kCheapTerms ||
           lowersPrice(2 * countBytes(op), recipe.countSourceBytes());
  }
  if (!facts.isProduct)
    return false;
  if (facts.terms <= kFewTerms && count >= kUncachedElements)
    return kGrowth * count >= sources;
  // Gradients that were moved to forward hide that a loss's product is reduced.
  return (count > sources || reducedAway.contains(op) ||
          lossProducts.contains(op)) &&
         lowersPrice(countBytes(op), recipe.countSourceBytes());
}

/// It may also read one stored value of its own size, such as a dense mask.
bool Marker::followsLarge(Operation *op, const Recipe &recipe) const {
  double count = countElements(op), others = 0;
  for (auto [source, read] : recipe.sources)
    others += recipe.origins.contains(source) ? 0 : read;
  return graph.getFacts(op).terms < 2 && others < 2 * count &&
         llvm::any_of(
             op->getOperands(),
             [&](Value operand) {
               return recipes.at(operand).isLarge &&
                      countElements(operand) <= count;
             });
}

/// Returns nothing if `op` is to be stored.
std::optional<Recipe> Marker::findRecipe(Operation *op) const {
  if (!graph.canTake(op) || !isMovable(op) || limits.stored.contains(op))
    return std::nullopt;
  Recipe recipe;
  for (Value operand : getTensorOperands(op)) {
    if (unstable.contains(getBase(operand)))
      return std::nullopt;
    recipe.include(recipes.at(operand));
  }
  if (recipe.steps > limits.maxSteps)
    return std::nullopt;
  double count = countElements(op);
  if (isView(op)) {
    recipe.isLarge = recipes.at(op->getOperand(0)).isLarge;
    if (!recipe.isLarge)
      for (double &read : llvm::make_second_range(recipe.sources))
        read = std::min(read, count);
    recipe.isLarge |= hasGrown(count, recipe.countSourceElements());
    return recipe;
  }

  recipe.depth +=
      graph.isProduct(op) || graph.getFacts(op).terms > kCheapTerms ? 1 : 0;
  if (isForced(op) || isLargeByItself(op, recipe)) {
    recipe.origins = {llvm::from_range, llvm::make_first_range(recipe.sources)};
    recipe.isLarge = true;
  } else {
    recipe.isLarge = followsLarge(op, recipe);
  }
  // Recomputing what is made from positions also lets the algebra recognise a
  // comparison of positions as a delta.
  if (recipe.isLarge || (recipe.sources.empty() && recipe.depth == 0))
    return recipe;
  // Stored, a function of broadcast scalars would look as if it varied, and a
  // kernel whose width varies has no series.
  auto isScalar = [](Value source) { return countElements(source) == 1; };
  if (graph.getFacts(op).isPointwise && count >= kTinyElements &&
      llvm::all_of(llvm::make_first_range(recipe.sources), isScalar))
    return recipe;
  return std::nullopt;
}

/// Whether to give up the host's tuned or streaming kernel for `op`. A costly
/// value must be at stake: one that it reads, or a result that has grown and is
/// soon reduced away.
bool Marker::isWorthOpening(Operation *op) const {
  double time = is(op, HostTrait::Tuned) ? kUntunedTime : kRecomputedTime;
  auto isCostly = [&](double bytes, const Recipe &recipe) {
    return bytes > limits.maxBytes ||
           lowersPrice(2 * bytes, recipe.countSourceBytes(), time);
  };
  Recipe own;
  for (Value base : llvm::map_to_vector(getTensorOperands(op), getBase)) {
    const Recipe &recipe = recipes.at(base);
    if (recipe.isLarge && countElements(base) > recipe.countSourceElements() &&
        isCostly(countBytes(base), recipe))
      return true;
    own.include(Recipe::ofStored(base));
  }
  return hasGrown(countElements(op), own.countSourceElements()) &&
         reducedAwayLater.contains(op) && isCostly(countBytes(op), own);
}

/// On a CPU, a region that streams a large value is faster than the host's
/// kernel that does, unless that has matrix tiles for its type.
bool Marker::isSlowerThanRegion(Operation *op) const {
  Type type = getElementTypeOrSelf(op->getResult(0));
  return is(op, HostTrait::Streaming) && !graph.target.isGpu() &&
         !(graph.target.hasMatrixTiles && type.isBF16());
}

/// The host runs one op faster than its parts, so a composite op is opened only
/// where a large value is at stake.
HostMark Marker::findRequest(Operation *op) const {
  if (graph.takesEverything)
    return HostMark::Open;
  if (hasOwnKernel(op) && isWorthOpening(op))
    return HostMark::Open;
  if (hasOwnKernel(op))
    return isSlowerThanRegion(op) ? HostMark::Inspect : HostMark::None;
  double widest = countElements(op), read = 0;
  for (Value operand : getTensorOperands(op)) {
    if (recipes.at(getBase(operand)).isLarge)
      return HostMark::Open;
    widest = std::max(widest, countElements(operand));
    read += countDistinct(operand);
  }
  if (isForced(op))
    return HostMark::Open;
  return hasGrown(widest, read) || is(op, HostTrait::Hiding) ? HostMark::Inspect
                                                             : HostMark::None;
}

/// A result that is as big as a large operand will most likely be large too.
/// Guessing so lets one answer open a whole chain of composite ops.
Recipe Marker::guessOpened(Value result) const {
  for (Value operand : result.getDefiningOp()->getOperands())
    if (recipes.at(operand).isLarge &&
        countElements(operand) == countElements(result))
      return recipes.at(operand);
  return Recipe::ofStored(result);
}

/// A small view would keep the whole of its base in memory.
static bool isSmallPartOfLarge(Operation *op) {
  return isView(op) && op->getNumResults() == 1 && isLarge(op) &&
         isLarge(getBase(op->getResult(0)).getDefiningOp()) &&
         kGrowth * countElements(op) <= countElements(op->getOperand(0));
}

/// The other ops must have their marks.
bool Marker::widensForStreamingProducts(Operation *op) const {
  func::FuncOp function = graph.getFacts(op).function;
  if (!function || !graph.getFacts(op).isPointwise || is(op, HostTrait::Kept) ||
      limits.stored.contains(op) ||
      llvm::any_of(op->getOperands(), [&](Value operand) {
        return unstable.contains(getBase(operand));
      }))
    return false;
  auto parts = function.getOps<CoreOp>();
  if (!llvm::hasSingleElement(parts) || !getWidenedValue(*parts.begin()))
    return false;
  return llvm::all_of(graph.getReaders(op), [&](Operation *reader) {
    return graph.isProduct(reader) &&
           (isLarge(reader) || llvm::any_of(getProducers(reader), isLarge));
  });
}

void Marker::run() {
  for (Operation *op : graph.getOps()) {
    setMarks(op, ~HostMark::None, false);
    if (is(op, HostTrait::Composite))
      setMarks(op, findRequest(op));
    std::optional<Recipe> recipe =
        isMarked(op, HostMark::Open) ? std::nullopt : findRecipe(op);
    setMarks(op, HostMark::Recomputed, recipe.has_value());
    setMarks(op, HostMark::Large, recipe && recipe->isLarge);
    setMarks(op, HostMark::Compact, isSmallPartOfLarge(op));
    bool isGuessed = isMarked(op, HostMark::Open) && !hasOwnKernel(op);
    for (Value result : op->getResults())
      recipes.try_emplace(
          result, isGuessed ? guessOpened(result)
                            : recipe.value_or(Recipe::ofStored(result)));
  }
  for (Operation *op : graph.getOps())
    if (!isRecomputed(op) && widensForStreamingProducts(op))
      setMarks(op, HostMark::Recomputed);
}

void unmat::markRecomputed(const HostGraph &graph,
                           const StorageLimits &limits) {
  Marker(graph, limits).run();
}
