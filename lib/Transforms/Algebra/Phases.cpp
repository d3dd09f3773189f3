//===- Phases.cpp - The exponential of an imaginary number ----------------===//
//
//   exp(i t) = cos(t) + i sin(t)
//
// The real part of `1j * t` is `0 * t`, which is no constant, so the general
// form pays for an exponential too. That part is NaN only where t is not
// finite, and the cosine and the sine are then NaN as well.
//
//===----------------------------------------------------------------------===//

#include "Rules.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

namespace {
/// `length`, or `i * length`.
struct OnAxis {
  Expr length;
  bool isImaginary;
};
} // namespace

static std::optional<OnAxis> fromParts(Expr real, Expr imaginary) {
  if (imaginary->isZero())
    return OnAxis{real, false};
  if (real->isZero())
    return OnAxis{imaginary, true};
  return std::nullopt;
}

/// Matches a product of real numbers and of at most one imaginary number.
static std::optional<OnAxis> matchOnAxis(Graph &graph, Expr number,
                                         unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 4;
  Expr node = graph.open(number);
  Type part = cast<ComplexType>(node->type).getElementType();
  if (node->isConstant()) {
    auto parts = cast<ArrayAttr>(node->attribute);
    return fromParts(graph.constant(parts[0], part),
                     graph.constant(parts[1], part));
  }
  if (node->is<complex::CreateOp>())
    return fromParts(node->operands[0], node->operands[1]);
  if (depth == kMaxDepth || !node->is<complex::MulOp>())
    return std::nullopt;
  std::optional<OnAxis> lhs = matchOnAxis(graph, node->operands[0], depth + 1);
  std::optional<OnAxis> rhs = matchOnAxis(graph, node->operands[1], depth + 1);
  if (!lhs || !rhs || (lhs->isImaginary && rhs->isImaginary))
    return std::nullopt;
  return OnAxis{graph.multiply(lhs->length, rhs->length),
                lhs->isImaginary || rhs->isImaginary};
}

void algebra::expandPhases(Graph &graph) {
  graph.rewriteScalars([&](Expr node, const Definition &) -> Expr {
    if (!node->is<complex::ExpOp>())
      return nullptr;
    std::optional<OnAxis> angle = matchOnAxis(graph, node->operands[0]);
    if (!angle || !angle->isImaginary)
      return nullptr;
    return graph.apply<complex::CreateOp>(
        {graph.apply<math::CosOp>(angle->length),
         graph.apply<math::SinOp>(angle->length)},
        node->type);
  });
}
