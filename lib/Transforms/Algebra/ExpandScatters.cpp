//===- ExpandScatters.cpp - A sparse scatter, one element at a time -------===//
//
//   scatter of f(k) to p(k), at d  =  reduce_k (d = p(k) ? f(k) : identity)
//
// The left side must be whole in memory. The right side streams, and costs a
// comparison for each term of a row. Where those are many, the destinations are
// cut into pages, and only the pages that a term goes to are kept:
//
//   owner[page]          = the last k with p(k) in that page
//   pages[owner, offset] = scatter of f(k) to (owner[p(k) / n], p(k) % n)
//   scatter at d         = pages[owner[d / n], d % n]
//
//===----------------------------------------------------------------------===//

#include "Combiners.h"
#include "Rules.h"
#include "unmat/Analysis/Policy.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

static Formula expandToSearch(Graph &graph, Formula formula) {
  ArrayRef<Expr> operands = formula.operands;
  Exprs placed = std::exchange(formula.placed, {});
  Expr term = graph.multiply(operands.drop_back(placed.size()));
  Expr identity = getIdentity(graph, formula);
  for (auto [index, position] :
       llvm::zip_equal(placed, operands.take_back(placed.size())))
    term = graph.select(graph.compare(arith::CmpIPredicate::eq, index,
                                      graph.convert(position, index->type)),
                        term, identity);
  formula.operands = {term};
  return formula;
}

static Formula page(Graph &graph, Formula formula, int64_t pageSize) {
  Type index = IndexType::get(graph.loc.getContext());
  Type wide = IntegerType::get(graph.loc.getContext(), 64);
  Expr size = graph.position(pageSize), one = graph.position(1);
  Exprs placed = formula.placed, positions;
  for (Expr position : ArrayRef(formula.operands).take_back(placed.size()))
    positions.push_back(graph.convert(position, index));
  auto [termPage, termOffset] =
      graph.divide(graph.join(positions, placed), size);

  // Owners count from 1, and page 0 stays empty.
  Expr owner = graph.newIndex(
      graph.extent(graph.add(getCount(graph, formula.reduced), one)));
  Type narrow = owner->extent->getInteger().value_or(INT64_MAX) <= INT32_MAX
                    ? IntegerType::get(graph.loc.getContext(), 32)
                    : wide;
  Expr number = graph.add(graph.join(formula.reduced, formula.reduced), one);
  Expr anyPage = graph.newIndex(graph.extent(
      graph.add(graph.divide(getCount(graph, placed), size).first, one)));
  Expr owners = graph
                    .define({Combiner::Max,
                             false,
                             {graph.convert(number, narrow),
                              graph.convert(termPage, wide)},
                             formula.reduced,
                             {anyPage}})
                    .front();
  auto getOwner = [&](Expr own) {
    return graph.apply<arith::MaxSIOp>(
        {graph.substitute(owners, anyPage, own), graph.number(0, narrow)});
  };

  Expr offset = graph.newIndex(size);
  formula.placed = {owner, offset};
  formula.operands.pop_back_n(placed.size());
  formula.operands.push_back(
      graph.convert(graph.convert(getOwner(termPage), index), wide));
  formula.operands.push_back(graph.convert(termOffset, wide));
  auto [ownPage, ownOffset] = graph.divide(graph.join(placed, placed), size);
  return Formula::map(
      graph.substitute(graph.define(formula).front(), {owner, offset},
                       {graph.convert(getOwner(ownPage), index), ownOffset}));
}

static std::optional<Formula> stream(Graph &graph, const Definition &scatter) {
  double size = graph.estimate(scatter.getKept());
  bool isHuge = size >= policy::kHugeElements;
  double terms = graph.estimate(scatter.reduced);
  double sparsity = graph.estimate(scatter.placed) / terms;
  // Pages are faster than a search, but may be huge themselves.
  bool arePagesHuge = 2 * size / std::sqrt(sparsity) >= policy::kHugeElements;
  if (isHuge &&
      terms >
          (arePagesHuge ? policy::kHugeSearchedTerms : policy::kUnpagedTerms) &&
      sparsity >= policy::kPagedSparsity) {
    graph.remark(scatter.loc, "never built: only the pages of this scatter "
                              "that hold a term are stored");
    // The table and the pages then take the same memory.
    return page(graph, scatter,
                int64_t{1} << std::lround(std::log2(sparsity) / 2));
  }
  if (terms > (isHuge ? policy::kHugeSearchedTerms : policy::kSearchedTerms)) {
    graph.remark(scatter.loc,
                 "this scatter is built whole: it has too many terms");
    return std::nullopt;
  }
  graph.remark(scatter.loc, "never built: each element of this scatter "
                            "searches the few terms of its row");
  return expandToSearch(graph, scatter);
}

void algebra::expandScatters(Graph &graph) {
  double least = policy::kCachedElements;
  for (const Output &output : graph.outputs)
    least = std::max(least,
                     policy::kGrowth * graph.estimate(output.element->indices));

  DenseSet<const Definition *> written;
  written.insert_range(graph.getDefinitions());
  graph.rewriteFromOutputs([&](const Definition &definition) {
    bool applies = definition.isScatter() && written.contains(&definition) &&
                   graph.estimate(definition.getKept()) >= least;
    return applies ? stream(graph, definition) : std::nullopt;
  });
}
