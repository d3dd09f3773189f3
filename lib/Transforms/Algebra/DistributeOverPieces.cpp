//===- DistributeOverPieces.cpp - Works on a concatenation piece by piece -===//
//
// An op that reads a concatenation or a pad can run once for each piece, which
// then keeps whatever structure it has: a broadcast is multiplied once, and
// zeros not at all.
//
// The gradient of a slice is a pad of zeros. It moves past the pointwise ops
// that keep zeros, as in `pad(g) * f(s) = pad(g * f(s[slice]))`, until sums
// take it apart. The gradient then reads the same slice of `s` as the loss
// does.
//
//===----------------------------------------------------------------------===//

#include "Pieces.h"
#include "Rules.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

using Predicate = arith::CmpIPredicate;

/// The most nested cuts.
static constexpr unsigned kMaxDepth = 4;
/// The deepest expression that is searched for a factor of zero.
static constexpr unsigned kMaxVanishingHeight = 12;

namespace {

/// An atom that is made of pieces along an index.
struct Joined {
  Expr atom = nullptr;
  Expr index = nullptr;
  SmallVector<Piece> pieces;
};

class Distributor {
public:
  explicit Distributor(Graph &graph) : graph(graph), uses(graph.getUses()) {}

  Expr rewrite(const Formula &formula) {
    budget = kMaxPieces;
    return distribute(formula, 0);
  }

private:
  std::optional<Joined> matchJoined(Expr atom);
  double estimateContent(Expr element, unsigned depth);
  const Piece *findPadded(const Joined &joined);
  StringRef findObstacle(const Formula &formula, const Joined &joined,
                         ArrayRef<Expr> atoms);
  Expr computePiece(Formula formula, const Joined &joined, const Piece &piece,
                    unsigned depth);
  Expr concatenate(Expr index, ArrayRef<Piece> pieces);
  bool slicesNothingNew(ArrayRef<Expr> atoms, Expr index, Expr content);
  Expr movePad(const Formula &map, Joined &joined, ArrayRef<Expr> atoms);
  Expr combine(const Formula &formula, ArrayRef<Piece> pieces);
  Expr distribute(const Formula &formula, unsigned depth);

  Graph &graph;
  UseMap uses;
  size_t budget = 0;
};

} // namespace

std::optional<Joined> Distributor::matchJoined(Expr atom) {
  if (!atom->source || !getChoosingIndex(atom->source->operands.front()) ||
      !graph.isWhole(atom))
    return std::nullopt;
  Expr body = graph.open(atom);
  Joined joined = {atom, getChoosingIndex(body), findPieces(graph, body)};
  if (joined.pieces.empty())
    return std::nullopt;
  return joined;
}

/// How many distinct elements a value has, leaving out broadcasts and padding.
double Distributor::estimateContent(Expr element, unsigned depth) {
  std::optional<Joined> joined;
  if (depth < kMaxDepth && !element->indices.empty())
    joined = matchJoined(graph.store(element));
  if (!joined || joined->pieces.size() * (depth + 1) > kMaxPieces)
    return element->isConstant() ? 0 : graph.estimate(element->indices);
  // Wide concatenations are opened less deeply, which bounds the time.
  unsigned next = joined->pieces.size() > policy::kDensePieces
                      ? std::max(depth + 1, kMaxDepth - 1)
                      : depth + 1;
  double content = 0;
  for (const Piece &piece : joined->pieces)
    content += estimateContent(piece.element, next);
  return content;
}

/// The one piece that is not zero, if it is a large computed value.
const Piece *Distributor::findPadded(const Joined &joined) {
  auto contents =
      llvm::make_filter_range(joined.pieces, [](const Piece &piece) {
        return !piece.element->isZero();
      });
  if (!llvm::hasSingleElement(contents))
    return nullptr;
  const Piece &content = *contents.begin();
  bool isLarge =
      graph.estimate(content.element->indices) >= policy::kUncachedElements;
  return content.element->source && isLarge ? &content : nullptr;
}

/// Why distributing would not pay, or nothing.
StringRef Distributor::findObstacle(const Formula &formula,
                                    const Joined &joined,
                                    ArrayRef<Expr> atoms) {
  double size = graph.estimate(joined.atom->indices);
  double result = graph.estimate(formula.getKept());
  auto count = static_cast<double>(joined.pieces.size());
  if (joined.pieces.size() > budget)
    return "it has too many pieces";
  bool isDense = 2 * estimateContent(joined.atom, 0) > size;
  // All copies of a pinned sum must be cut alike, to keep the same bits. So the
  // choice may not depend on sizes, and a concatenation that is a result is not
  // cut, since another copy may read it whole from memory.
  if (hasCopies(formula.pin) && formula.roundsTerms() &&
      llvm::is_contained(formula.reduced, joined.index) &&
      (isDense || uses.lookup(joined.atom->source).isOutput))
    return "other copies of the sum must have the same bits";
  // A sum along a pad only gets shorter.
  bool isShortened =
      llvm::is_contained(formula.reduced, joined.index) && findPadded(joined);
  if (isDense && !isShortened &&
      (formula.isMap() || joined.pieces.size() > policy::kDensePieces ||
       result * count > size))
    return "its pieces are dense, so little would be saved";

  // Distributing slices the other operands and concatenates the results, and
  // both must then be stored.
  double affordable = std::max(size, policy::kCachedElements);
  if (!llvm::is_contained(formula.reduced, joined.index) && result > affordable)
    return "the results for its pieces would have to be stored";
  for (Expr atom : atoms)
    if (atom->source && atom->uses(joined.index) &&
        graph.estimate(atom->indices) > affordable)
      return "a larger value would have to be sliced";
  return {};
}

Expr Distributor::computePiece(Formula formula, const Joined &joined,
                               const Piece &piece, unsigned depth) {
  Expr position = graph.add(piece.local, piece.start);
  for (Expr &operand : formula.operands) {
    operand = graph.transform(operand, [&](Expr node) -> Expr {
      if (node == joined.atom)
        return graph.store(piece.element);
      return node == joined.index ? position : nullptr;
    });
    if (formula.isSum() && operand->isZero())
      return operand;
  }
  if (llvm::is_contained(formula.reduced, joined.index))
    formula.reduced =
        unite(subtract(formula.reduced, joined.index), piece.local->indices);
  Expr result = distribute(formula, depth + 1);
  return result ? result : graph.define(formula).front();
}

Expr Distributor::concatenate(Expr index, ArrayRef<Piece> pieces) {
  const Piece &first = pieces.front();
  if (pieces.size() == 1)
    return graph.substitute(first.element, first.local->indices,
                            graph.apply<arith::SubIOp>({index, first.start}));
  size_t half = pieces.size() / 2;
  Expr lower = concatenate(index, pieces.take_front(half));
  Expr upper = concatenate(index, pieces.drop_front(half));
  return graph.branch(graph.compare(Predicate::slt, index, pieces[half].start),
                      lower, upper);
}

/// Whether `expr` is zero wherever `atom` is a structural zero.
static bool vanishesWith(Expr expr, Expr atom) {
  auto vanishes = [&](Expr operand) { return vanishesWith(operand, atom); };
  if (expr == atom || expr->isZero())
    return true;
  if (expr->height > kMaxVanishingHeight)
    return false;
  if (expr->is<arith::MulFOp, arith::NegFOp, arith::ExtFOp, arith::TruncFOp>())
    return llvm::any_of(expr->operands, vanishes);
  if (expr->is<arith::DivFOp>())
    return vanishes(expr->operands[0]) && expr->operands[1]->indices.empty();
  return expr->is<arith::SelectOp>() && vanishes(expr->operands[1]) &&
         vanishes(expr->operands[2]);
}

/// Whether each large value among `atoms` that varies along `index` is one that
/// `content` is made from, or a pointwise function of such values. `content` is
/// shorter along `index`, so those are read in part already.
bool Distributor::slicesNothingNew(ArrayRef<Expr> atoms, Expr index,
                                   Expr content) {
  double size = graph.estimate(content->indices);
  auto isSmall = [&](const Definition *definition) {
    return graph.estimate(definition->getKept()) * policy::kShrinkage <= size;
  };
  DenseSet<const Definition *> sources(llvm::from_range,
                                       Graph::sort(content, isSmall));
  Exprs sliced = llvm::filter_to_vector<4>(
      atoms, [&](Expr atom) { return atom->uses(index); });
  auto isHarmless = [&](const Definition *definition) {
    return isSmall(definition) || sources.contains(definition);
  };
  return llvm::all_of(Graph::sort(sliced, isHarmless),
                      std::mem_fn(&Definition::isMap));
}

/// `map` as a pad, if `joined` is a large computed value between zeros, and
/// `map` keeps them. Otherwise null.
Expr Distributor::movePad(const Formula &map, Joined &joined,
                          ArrayRef<Expr> atoms) {
  const Piece *content = findPadded(joined);
  if (!content || map.isPinned() ||
      !vanishesWith(map.operands.front(), joined.atom) ||
      !slicesNothingNew(subtract(atoms, joined.atom), joined.index,
                        content->element))
    return nullptr;
  for (Piece &piece : joined.pieces)
    piece.element = &piece == content
                        ? computePiece(map, joined, piece, kMaxDepth - 1)
                        : graph.number(0, map.getType());
  graph.remark(joined.atom->source->loc,
               "never built: this pad moves past an op that keeps its zeros");
  return graph.store(concatenate(joined.index, joined.pieces));
}

Expr Distributor::combine(const Formula &formula, ArrayRef<Piece> pieces) {
  Expr total = nullptr;
  for (const Piece &piece : pieces)
    if (!piece.element->isZero())
      total = total ? graph.add(total, piece.element) : piece.element;
  return total ? total : graph.number(0, formula.getType());
}

Expr Distributor::distribute(const Formula &formula, unsigned depth) {
  if (depth == kMaxDepth || (!formula.isMap() && !formula.isSum()))
    return nullptr;
  Exprs atoms;
  walk(formula.operands, [&](Expr node) {
    if (graph.isDirect(node))
      atoms.push_back(node);
    return node->kind != ExprNode::Kind::If;
  });

  for (Expr atom : atoms) {
    std::optional<Joined> joined = matchJoined(atom);
    if (!joined)
      continue;
    bool isReported = depth == 0 && !formula.isMap();
    StringRef obstacle = findObstacle(formula, *joined, atoms);
    if (!obstacle.empty()) {
      if (Expr pad =
              formula.isMap() ? movePad(formula, *joined, atoms) : nullptr)
        return pad;
      if (isReported &&
          graph.estimate(atom->indices) >= policy::kCachedElements)
        graph.remark(atom->source->loc,
                     "this concatenation is summed over as a whole: " +
                         obstacle);
      continue;
    }
    if (depth == 0)
      graph.remark(atom->source->loc,
                   "never built: this concatenation is used piece by piece");
    budget -= joined->pieces.size();
    for (Piece &piece : joined->pieces)
      piece.element = computePiece(formula, *joined, piece, depth);
    return graph.store(llvm::is_contained(formula.reduced, joined->index)
                           ? combine(formula, joined->pieces)
                           : concatenate(joined->index, joined->pieces));
  }
  return nullptr;
}

void algebra::distributeOverPieces(Graph &graph) {
  Distributor distributor(graph);
  graph.rewriteFromInputs(
      [&](const Formula &formula) { return distributor.rewrite(formula); });
}
