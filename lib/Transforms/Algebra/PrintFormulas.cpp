//===- PrintFormulas.cpp - A graph as text --------------------------------===//

#include "CoreOps.h"
#include "Graph.h"
#include "mlir/IR/AsmState.h"
#include "unmat/Transforms/Algebra/Passes.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATPRINTFORMULAS
#include "unmat/Transforms/Algebra/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;
using Kind = ExprNode::Kind;

namespace {

class Printer {
public:
  Printer(raw_ostream &os, func::FuncOp function) : os(os), names(function) {}

  void print(const Graph &graph) {
    for (const Definition *definition : graph.getDefinitions())
      print(*definition);
    for (const Output &output : graph.outputs) {
      indices.clear();
      os << "  result [";
      llvm::interleaveComma(output.dims, os, [&](const Exprs &dim) {
        printList(dim.size() == 1 ? "" : "(", dim, dim.size() == 1 ? "" : ")");
      });
      os << "] = ";
      printShared(output.element);
    }
  }

private:
  void print(const Definition &definition) {
    indices.clear();
    unsigned number = definitions.size();
    definitions[&definition] = number;
    os << "  F" << number;
    printBounds(definition.getKept());
    os << " = ";
    if (definition.isPinned())
      os << stringifyPin(definition.pin) << " ";
    if (definition.combiner) {
      os << stringifyCombiner(*definition.combiner);
      printBounds(definition.reduced);
      if (definition.isScan())
        os << (definition.scan == Formula::Scan::Forward ? " scan"
                                                         : " reversed scan");
      else if (!definition.placed.empty())
        os << (definition.isScatter() ? " scatter" : " slot");
      if (!definition.placed.empty())
        printList("(", definition.placed, ")");
      os << " of ";
    }
    printShared(definition.operands);
  }

  /// A subexpression that is used twice gets a line of its own, since writing
  /// it out each time could take exponential space.
  void printShared(ArrayRef<Expr> roots) {
    DenseSet<Expr> seen;
    shared.clear();
    walk(roots, [&](Expr expr) {
      for (Expr operand : expr->operands)
        if (!seen.insert(operand).second && !operand->operands.empty() &&
            !operand->isElement())
          shared.insert(operand);
      return true;
    });
    printList("", roots, "\n");
    for (auto [number, expr] : llvm::enumerate(shared)) {
      os << "    where t" << number << " = ";
      printWhole(expr);
      os << "\n";
    }
  }

  void printBounds(ArrayRef<Expr> bound) {
    os << "(";
    llvm::interleaveComma(bound, os, [&](Expr index) {
      print(index);
      os << " < ";
      print(index->extent);
    });
    os << ")";
  }

  void printList(StringRef open, ArrayRef<Expr> exprs, StringRef close) {
    os << open;
    llvm::interleaveComma(exprs, os, [&](Expr expr) { print(expr); });
    os << close;
  }

  void print(Expr expr) {
    if (shared.contains(expr))
      os << "t" << llvm::find(shared, expr) - shared.begin();
    else
      printWhole(expr);
  }

  void printWhole(Expr expr) {
    switch (expr->kind) {
    case Kind::Index:
      os << "i" << indices.try_emplace(expr, indices.size()).first->second;
      return;
    case Kind::Constant:
      return expr->attribute.print(os, /*elideType=*/true);
    case Kind::Scalar:
      return expr->value.printAsOperand(os, names);
    case Kind::Load:
      expr->value.printAsOperand(os, names);
      return printList("[", expr->operands, "]");
    case Kind::Read:
      os << "F" << definitions.lookup(expr->source);
      if (expr->number != 0)
        os << "#" << expr->number;
      return printList("(", expr->operands, ")");
    case Kind::Apply:
      os << expr->name->stripDialect();
      if (auto attributes =
              dyn_cast_if_present<DictionaryAttr>(expr->attribute))
        printPredicate(expr, attributes.getAs<IntegerAttr>("predicate"));
      return printList("(", expr->operands, ")");
    case Kind::If:
      return printList("if(", expr->operands, ")");
    }
  }

  void printPredicate(Expr expr, IntegerAttr predicate) {
    if (expr->is<arith::CmpIOp>())
      os << "." << static_cast<arith::CmpIPredicate>(predicate.getInt());
    else if (expr->is<arith::CmpFOp>())
      os << "." << static_cast<arith::CmpFPredicate>(predicate.getInt());
  }

  raw_ostream &os;
  AsmState names;
  DenseMap<const Definition *, unsigned> definitions;
  /// These two are of the current formula.
  DenseMap<Expr, unsigned> indices;
  SetVector<Expr> shared;
};

struct PrintFormulas : unmat::impl::UnmatPrintFormulasBase<PrintFormulas> {
  void runOnOperation() override {
    if (failed(checkCoreOps(getOperation(), getArgument())))
      return signalPassFailure();
    // Reading a block into a graph moves its scalar ops.
    OwningOpRef<func::FuncOp> copy = getOperation().clone();
    std::string text;
    llvm::raw_string_ostream os(text);
    os << "@" << copy->getName() << "\n";
    for (Block *block : collectBlocks(*copy)) {
      Operation *prologueEnd = gatherPrologue(*block);
      Graph graph(prologueEnd);
      importOps(graph, prologueEnd);
      Printer(os, *copy).print(graph);
    }
    // Functions may be printed by several threads.
    llvm::errs() << text;
    markAllAnalysesPreserved();
  }
};

} // namespace
