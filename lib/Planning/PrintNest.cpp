//===- PrintNest.cpp - A nest as text -------------------------------------===//

#include "unmat/Planning/Nest.h"

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

static StringRef getName(Kind kind) {
  switch (kind) {
  case Kind::Load:
    return "load";
  case Kind::Map:
    return "map";
  case Kind::Product:
    return "product";
  case Kind::Clamp:
    return "clamp";
  case Kind::Weight:
    return "weight";
  case Kind::Position:
    return "position";
  case Kind::Store:
    return "store";
  case Kind::Reduce:
    return "reduce";
  case Kind::ShiftedMerge:
    return "shifted_merge";
  case Kind::ArgMerge:
    return "arg_merge";
  case Kind::TopK:
    return "top_k";
  case Kind::Scatter:
    return "scatter";
  case Kind::Scan:
    return "scan";
  case Kind::Companion:
    return "companion";
  }
  llvm_unreachable("unknown kind");
}

static void printAxes(raw_ostream &os, ArrayRef<int> axes) {
  os << "[";
  llvm::interleaveComma(axes, os, [&](int axis) { os << "a" << axis; });
  os << "]";
}

static void printNodes(raw_ostream &os, StringRef label,
                       ArrayRef<const Node *> nodes) {
  if (nodes.empty())
    return;
  os << label;
  llvm::interleaveComma(nodes, os,
                        [&](const Node *node) { os << "n" << node->id; });
}

static void printNode(raw_ostream &os, const Nest &nest, const Node &node) {
  os << "  n" << node.id;
  printAxes(os, node.dims.list());
  os << " = " << getName(node.kind);
  if (node.kind == Kind::Map)
    for (Operation &op : node.op->getRegion(0).front().without_terminator())
      if (!op.hasTrait<OpTrait::ConstantLike>())
        os << " " << op.getName().stripDialect();
  if (!node.isPointwise() && node.kind != Kind::Companion) {
    os << " " << stringifyCombiner(node.combiner) << " ";
    printAxes(os,
              node.kind == Kind::Scan ? ArrayRef(node.along) : node.reduced);
  }
  printNodes(os, " of ", node.inputs);
  if (node.isPanel)
    os << ", a panel";
  if (nest.getPlacement(&node).isUnrolled)
    os << ", unrolled";
  os << "\n";
}

static void printOperation(raw_ostream &os, const Nest &nest,
                           const TileOperation &op) {
  auto getNode = [](const Buffer *buffer) { return buffer->node; };
  printNodes(os, "compute ", llvm::map_to_vector(op.writes, getNode));
  os << " over ";
  printAxes(os, op.domain.list());
  if (op.lanes != kNoAxis)
    os << ", lanes a" << op.lanes;
  SmallVector<const Node *> inlined;
  for (const Buffer *write : op.writes)
    llvm::append_range(inlined, nest.getPlacement(write->node).inlined);
  llvm::sort(inlined, [](const Node *lhs, const Node *rhs) {
    return lhs->id < rhs->id;
  });
  inlined.erase(llvm::unique(inlined), inlined.end());
  printNodes(os, "; from scratch ", llvm::map_to_vector(op.reads, getNode));
  printNodes(os, "; in registers ", inlined);
  os << "\n";
}

static void printScope(raw_ostream &os, const Nest &nest, const Scope &scope,
                       unsigned indent) {
  for (const Buffer *buffer : scope.scratch) {
    if (!buffer->isUsed)
      continue;
    os.indent(indent) << "scratch n" << buffer->node->id;
    printAxes(os, buffer->layout);
    if (buffer->paired != kNoAxis)
      os << " in pairs along a" << buffer->paired;
    os << ": ";
    for (int64_t size : buffer->shape)
      os << size << "x";
    os << buffer->node->type << "\n";
  }
  for (const Scope::Step &step : scope.steps) {
    os.indent(indent);
    if (step.reset) {
      os << "reset n" << step.reset->node->id << "\n";
    } else if (step.compute) {
      printOperation(os, nest, *step.compute);
    } else {
      os << "for each tile of a" << step.sweep->axis
         << (step.sweep->isChunk ? " in the chunk" : "")
         << (step.sweep->isReversed ? ", backwards\n" : "\n");
      printScope(os, nest, step.sweep->body, indent + 2);
    }
  }
}

void Nest::print(raw_ostream &os) const {
  for (auto [position, axis] : llvm::enumerate(group.axes)) {
    auto own = static_cast<int>(position);
    os << "  a" << own << " < " << (isa<Value>(axis.fullExtent) ? "about " : "")
       << axis.fullSize;
    if (group.strips.contains(own))
      os << ", in strips of " << axis.size;
    if (tiled.contains(own) && !schedule.isLibrary)
      os << ", in tiles of " << getTile(own);
    os << "\n";
  }
  for (const std::unique_ptr<Node> &node : group.nodes)
    printNode(os, *this, *node);
  if (schedule.isLibrary) {
    os << "  call cuBLAS\n";
    return;
  }
  os << "  in parallel, for each tile of ";
  printAxes(os, getTaskAxes());
  if (schedule.split != kNoAxis)
    os << " and up to " << schedule.chunks << " chunks of a" << schedule.split;
  if (rotates())
    os << ", which take the tiles of a" << rotating << " in rotation";
  os << "\n";
  printScope(os, *this, task, 4);
}
