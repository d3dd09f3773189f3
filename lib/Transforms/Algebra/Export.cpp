//===- Export.cpp - From definitions to core ops --------------------------===//
//
// The order of ops, of their indices and of their dimensions follows from the
// graph alone, so equal graphs give equal IR however they were written.
//
//===----------------------------------------------------------------------===//

#include "Graph.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/ScopedHashTable.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::algebra;

using Kind = ExprNode::Kind;

static unsigned getPosition(ArrayRef<Expr> list, Expr expr) {
  return llvm::find(list, expr) - list.begin();
}

static FactorMap getFactorMap(ArrayRef<Exprs> dims, ArrayRef<Expr> indices) {
  return FactorMap(llvm::map_to_vector(dims, [&](const Exprs &dim) {
    return llvm::map_to_vector<2>(
        dim, [&](Expr index) { return getPosition(indices, index); });
  }));
}

/// The factors of each dimension of a direct load.
static SmallVector<Exprs> getDims(Expr load) {
  SmallVector<Exprs> dims;
  for (Expr position : load->operands)
    dims.push_back(ExprBuilder::getFactors(position).value_or(Exprs()));
  return dims;
}

static Exprs flatten(ArrayRef<Exprs> dims) {
  Exprs indices;
  for (const Exprs &dim : dims)
    llvm::append_range(indices, dim);
  return indices;
}

namespace {

/// Writes the scalar ops of one map.
class RegionWriter {
public:
  RegionWriter(OpBuilder &builder, Location loc, ArrayRef<Expr> indices)
      : builder(builder), loc(loc), indices(indices) {}

  Value write(Expr body, ArrayRef<Expr> inputs = {}, ValueRange elements = {}) {
    llvm::ScopedHashTableScope<Expr, Value> scope(values);
    for (auto [input, element] : llvm::zip_equal(inputs, elements))
      values.insert(input, element);
    return get(body);
  }

private:
  Value get(Expr expr) {
    Value value = values.lookup(expr);
    if (!value) {
      value = expr->kind == Kind::If ? createBranch(expr) : create(expr);
      values.insert(expr, value);
    }
    return value;
  }

  Value createBranch(Expr expr) {
    auto branch = scf::IfOp::create(builder, loc, expr->type,
                                    get(expr->operands[0]), true);
    OpBuilder::InsertionGuard guard(builder);
    for (unsigned side : {0, 1}) {
      builder.setInsertionPointToStart(&branch->getRegion(side).front());
      scf::YieldOp::create(builder, loc, write(expr->operands[side + 1]));
    }
    return branch.getResult(0);
  }

  Value create(Expr expr) {
    SmallVector<Value> operands;
    for (Expr operand : expr->operands)
      operands.push_back(get(operand));
    switch (expr->kind) {
    case Kind::Index:
      return IndexOp::create(builder, loc, builder.getIndexType(),
                             getPosition(indices, expr));
    case Kind::Scalar:
      return expr->value;
    case Kind::Load:
      return tensor::ExtractOp::create(builder, loc, expr->value, operands);
    case Kind::Constant:
      if (auto parts = dyn_cast<ArrayAttr>(expr->attribute))
        return complex::ConstantOp::create(builder, loc, expr->type, parts);
      return arith::ConstantOp::create(builder, loc,
                                       cast<TypedAttr>(expr->attribute));
    default:
      return builder
          .create(expr->loc, expr->name->getIdentifier(), operands, expr->type,
                  cast<DictionaryAttr>(expr->attribute).getValue())
          ->getResult(0);
    }
  }

  OpBuilder &builder;
  Location loc;
  ArrayRef<Expr> indices;
  llvm::ScopedHashTable<Expr, Value> values;
};

class Exporter {
public:
  explicit Exporter(Graph &graph)
      : graph(graph), builder(graph.loc.getContext()) {}

  void run();

private:
  /// The op for a definition, and the indices that it declares.
  struct Emitted {
    CoreOp op;
    Exprs indices;
  };

  void adoptLayout(const Output &output);
  SmallVector<Exprs> chooseLayout(const Formula &formula);
  Expr toLoads(Expr expr);
  Emitted emit(const Formula &formula, ArrayRef<Exprs> dims, Location loc);
  Value emit(const Output &output);

  Graph &graph;
  OpBuilder builder;
  DenseMap<const Definition *, SmallVector<Exprs>> layouts;
  DenseMap<const Definition *, Emitted> emitted;
  IRMapping replacements;
};

} // namespace

/// Has the producer of `output` write it in place, so that no view is needed.
void Exporter::adoptLayout(const Output &output) {
  Expr read = output.element;
  if (!read->source)
    return;
  Exprs parameters = read->source->getKept();
  Exprs positions = read->operands;
  SmallVector<Exprs> dims = output.dims;
  Exprs factors = flatten(dims);
  if (parameters.size() != positions.size() ||
      !std::is_permutation(factors.begin(), factors.end(), positions.begin(),
                           positions.end()))
    return;
  for (Exprs &dim : dims)
    for (Expr &factor : dim)
      factor = parameters[getPosition(positions, factor)];
  layouts.try_emplace(read->source, dims);
}

/// One dimension for each kept index, in the order of their largest strides in
/// the inputs, so that the result is written as they are read.
SmallVector<Exprs> Exporter::chooseLayout(const Formula &formula) {
  DenseMap<Expr, double> strides;
  auto note = [&](Expr index, double stride) {
    strides[index] = std::max(strides[index], stride);
  };
  walk(formula.operands, [&](Expr node) {
    if (node->kind != Kind::Load)
      return true;
    double stride = 1;
    SmallVector<int64_t> shape = graph.getHints().estimateShape(node->value);
    for (auto [position, size] :
         llvm::reverse(llvm::zip_equal(node->operands, shape))) {
      Exprs factors = ExprBuilder::getFactors(position).value_or(Exprs());
      for (Expr index : position->indices)
        note(index, stride);
      for (auto [place, factor] : llvm::enumerate(factors))
        note(factor,
             stride * graph.estimate(ArrayRef(factors).drop_front(place + 1)));
      stride *= static_cast<double>(size);
    }
    return true;
  });
  for (Expr index : formula.placed)
    for (Expr replaced : formula.reduced)
      note(index, strides.lookup(replaced));

  Exprs kept = formula.getKept();
  auto getKey = [&](Expr index) {
    return std::pair(-strides.lookup(index), index->number);
  };
  llvm::sort(kept,
             [&](Expr lhs, Expr rhs) { return getKey(lhs) < getKey(rhs); });
  return llvm::map_to_vector(kept, [](Expr index) { return Exprs{index}; });
}

/// Turns reads of definitions into loads from their ops.
Expr Exporter::toLoads(Expr expr) {
  return graph.transform(expr, [&](Expr node) -> Expr {
    if (!node->isElement())
      return nullptr;
    auto operands = llvm::map_to_vector(
        node->operands, [&](Expr position) { return toLoads(position); });
    if (!node->source) {
      Value tensor = replacements.lookupOrDefault(node->value);
      if (tensor != node->value && graph.isDirect(node))
        for (auto [dim, factors] : llvm::enumerate(getDims(node)))
          graph.noteDimension(tensor, dim, factors);
      return graph.load(tensor, operands);
    }

    auto [op, indices] = emitted.at(node->source);
    Value tensor = op->getResult(node->number);
    Exprs parameters = node->source->getParameters(node->number);
    Exprs positions;
    for (auto [dim, numbers] :
         llvm::enumerate(op.getResultMap(node->number).getDims())) {
      Exprs factors, digits;
      for (unsigned number : numbers) {
        factors.push_back(indices[number]);
        digits.push_back(operands[getPosition(parameters, indices[number])]);
      }
      graph.noteDimension(tensor, dim, factors);
      positions.push_back(graph.join(digits, factors));
    }
    return graph.load(tensor, positions);
  });
}

Exporter::Emitted Exporter::emit(const Formula &formula, ArrayRef<Exprs> dims,
                                 Location loc) {
  Exprs indices = unite(flatten(dims), formula.reduced);
  auto extents = llvm::map_to_vector(
      indices, [&](Expr index) { return graph.getSize(index->extent); });
  FactorMap resultMap = getFactorMap(dims, indices);
  auto getAccess = [&](Expr atom) -> Access {
    if (atom->isElement())
      return {atom->value, getFactorMap(getDims(atom), indices)};
    return {emit(Formula::map(atom), {}, loc).op->getResult(0), FactorMap()};
  };

  if (formula.isMap()) {
    Exprs inputs;
    walk(formula.operands, [&](Expr node) {
      if (graph.isDirect(node))
        inputs.push_back(node);
      return true;
    });
    auto body = [&](OpBuilder &nested, Location, ValueRange elements) {
      return RegionWriter(nested, loc, indices)
          .write(formula.operands.front(), inputs, elements);
    };
    return {MapOp::create(builder, loc, extents,
                          llvm::map_to_vector(inputs, getAccess), resultMap,
                          body),
            indices};
  }

  Reduction reduction = {*formula.combiner, formula.isUnsigned};
  for (Expr index : formula.placed)
    reduction.scatter.push_back(getPosition(indices, index));
  if (isTopK(reduction.combiner))
    reduction.slot = reduction.scatter.pop_back_val();
  if (formula.isScan())
    reduction.scan = reduction.scatter.pop_back_val();
  reduction.isReversed = formula.scan == Formula::Scan::Reversed;
  return {ContractOp::create(builder, loc, reduction, extents,
                             llvm::map_to_vector(formula.operands, getAccess),
                             resultMap),
          indices};
}

Value Exporter::emit(const Output &output) {
  builder.setInsertionPoint(output.user);
  auto isEmitted = [&](const Definition *definition) {
    return emitted.contains(definition);
  };
  for (const Definition *definition : Graph::sort(output.element, isEmitted)) {
    Formula formula = *definition;
    for (Expr &operand : formula.operands)
      operand = toLoads(operand);
    auto layout = layouts.find(definition);
    Emitted op =
        emit(formula,
             layout == layouts.end() ? chooseLayout(formula) : layout->second,
             definition->loc);
    op.op.setPin(definition->pin);
    emitted.try_emplace(definition, std::move(op));
  }

  Location loc = output.value.getLoc();
  Expr element = toLoads(output.element);
  Value tensor = element->value;
  auto isSameDim = [&](Expr position, const Exprs &dim) {
    return position == graph.join(dim, dim);
  };
  if (!graph.isDirect(element) ||
      !llvm::all_of_zip(element->operands, output.dims, isSameDim))
    tensor = emit(Formula::map(element), output.dims, loc).op->getResult(0);
  return tensor;
}

void Exporter::run() {
  for (const Output &output : graph.outputs)
    adoptLayout(output);
  for (const Output &output : graph.outputs) {
    Value tensor = emit(output);
    replacements.map(output.value, tensor);
    Value old = output.value;
    if (tensor.getType() != old.getType())
      tensor =
          tensor::CastOp::create(builder, old.getLoc(), old.getType(), tensor);
    old.replaceAllUsesWith(tensor);
  }
}

void algebra::exportOps(Graph &graph, Block &block) {
  Exporter(graph).run();
  for (Operation *op : llvm::reverse(graph.ops))
    op->erase();
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}
