//===- Group.cpp - Core ops as one graph over shared axes -----------------===//

#include "unmat/Planning/Group.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "unmat/Analysis/Work.h"
#include "unmat/Planning/IndexClasses.h"
#include "unmat/Planning/MaskModel.h"
#include "unmat/Planning/Strips.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/MapVector.h"

#include <map>

using namespace mlir;
using namespace mlir::unmat;
using Kind = Node::Kind;

int Node::getFastAxis() const {
  SmallVector<unsigned> factors = map.flatten();
  if (factors.empty() || llvm::count(factors, factors.back()) > 1)
    return kNoAxis;
  return static_cast<int>(factors.back());
}

bool Node::isCopied() const {
  return !isPointwise() && isa<FloatType>(type) && isRounding(combiner) &&
         hasCopies(CoreOp(op).getPin());
}

int Node::getSlotAxis() const {
  return kind == Kind::TopK ? axes[*cast<ContractOp>(&*op).getSlot()] : kNoAxis;
}

std::vector<uint64_t> Node::getStructure() const {
  std::vector<uint64_t> words = {
      static_cast<uint64_t>(kind),
      static_cast<uint64_t>(combiner),
      (isUnsigned ? 2U : 0U) + (isShift ? 1U : 0U),
      dims.getBits(),
      domain.getBits(),
      sweeps.getBits(),
      static_cast<uint64_t>(along),
      isReversed ? 1U : 0U,
      isCopied() ? static_cast<uint64_t>(CoreOp(op).getPin()) : 0,
      map.getRank()};
  auto append = [&](const auto &range) {
    words.push_back(llvm::size(range));
    llvm::append_range(words, range);
  };
  append(llvm::map_range(inputs, [](const Node *input) { return input->id; }));
  append(reduced);
  for (const Factors &dim : map.getDims())
    append(dim);
  return words;
}

namespace {
/// The axes that a scalar of a map depends on, and those that it is not a sum
/// of an index and something constant along.
struct Dependence {
  AxisSet all, irregular;
};
} // namespace

static DenseMap<Value, Dependence> findDependences(const Node &map) {
  Block &body = map.op->getRegion(0).front();
  DenseMap<Value, Dependence> dependences;
  for (auto [argument, input] : llvm::zip(body.getArguments(), map.inputs))
    dependences[argument] = {input->dims, input->dims};
  body.walk([&](Operation *op) {
    Dependence result;
    auto addOperands = [&](Operation *user) {
      for (Value operand : user->getOperands()) {
        Dependence own = dependences.lookup(operand);
        result = {result.all | own.all, result.irregular | own.irregular};
      }
    };
    addOperands(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        addOperands(block.getTerminator());
    if (auto index = dyn_cast<IndexOp>(op))
      result.all.insert(map.axes[index.getIndex()]);
    if (!isa<IndexOp, arith::AddIOp, arith::SubIOp>(op))
      result.irregular = result.all;
    for (Value value : op->getResults())
      dependences[value] = result;
  });
  return dependences;
}

/// Sets which axes a map's `tensor.extract`s read contiguously, and which they
/// gather along.
static void classifyExtracts(Node &node) {
  DenseMap<Value, Dependence> dependences = findDependences(node);
  node.op->walk([&](tensor::ExtractOp extract) {
    if (extract.getIndices().empty())
      return;
    Dependence last = dependences.lookup(extract.getIndices().back());
    AxisSet strided = last.irregular;
    for (Value position : extract.getIndices().drop_back())
      strided = strided | dependences.lookup(position).all;
    node.gathers = node.gathers | strided;
    node.contiguous = node.contiguous | (last.all - strided);
  });
}

/// Adds up the costs of the scalar ops that depend on the same axes.
static void divideWork(Node &map, const OpCosts &costs) {
  DenseMap<Value, Dependence> dependences = findDependences(map);
  llvm::MapVector<uint64_t, std::pair<AxisSet, double>> parts;
  map.op->getRegion(0).walk([&](Operation *op) {
    AxisSet axes = op->getNumResults() == 0
                       ? map.dims
                       : dependences.lookup(op->getResult(0)).all;
    parts.try_emplace(axes.getBits(), axes, 0).first->second.second +=
        costs.of(op);
  });
  llvm::append_range(map.workByAxes, llvm::make_second_range(parts));
}

static void findContiguousAxes(Node &node) {
  node.contiguous = {};
  if (node.kind == Kind::Map)
    classifyExtracts(node);
  node.contiguous.insert(node.getFastAxis());
  for (const Node *input : node.inputs)
    if (input->isPointwise())
      node.contiguous = node.contiguous | input->contiguous;
}

namespace {

class GroupBuilder {
public:
  GroupBuilder(ArrayRef<CoreOp> ops, const OpCosts &costs, SizeHints &hints)
      : inside(ops.begin(), ops.end()), classes(ops), costs(costs),
        hints(hints) {}

  std::unique_ptr<Group> build(ArrayRef<Value> roots) {
    for (Value root : roots) {
      Operation *op = root.getDefiningOp();
      if (accumulatesInPlace(op))
        hasFailed |= !llvm::equal(op->getResults(), roots);
      addRoot(cast<OpResult>(root));
    }
    return hasFailed ? nullptr : std::move(group);
  }

private:
  /// Bounds the time to plan and compile a group.
  static constexpr size_t kMaxNodes = 4096;

  void addRoot(OpResult root) {
    auto op = cast<CoreOp>(root.getOwner());
    const FactorMap &map = op.getResultMap(root.getResultNumber());
    SmallVector<int, 4> axes(op.getNumIndices(), kNoAxis);
    nameIndices(op, map.flatten(), axes);
    const Node *value = visit(root, axes);
    if (hasFailed)
      return;

    auto addStore = [&](const Node *input, const FactorMap &stored) {
      return add({.kind = Kind::Store,
                  .op = op,
                  .type = input->type,
                  .inputs = {input},
                  .dims = input->dims,
                  .axes = {static_cast<int>(group->roots.size())},
                  .tensor = root,
                  .map = toAxes(stored, axes)});
    };
    const Node *companion = nullptr;
    if (value->kind == Kind::ShiftedMerge || value->kind == Kind::ArgMerge)
      companion = addStore(value->companion, op.getResultMap(1));
    if (value->kind == Kind::Companion)
      companion = addStore(value->inputs.front(), op.getResultMap(0));
    group->roots.push_back({addStore(value, map), companion});
  }

  /// Gives each of `indices` the first axis of its class that the op does not
  /// have yet. Reductions over the same data thereby get the same axis.
  void nameIndices(CoreOp op, ArrayRef<unsigned> indices,
                   MutableArrayRef<int> axes) {
    SmallVector<OpFoldResult> extents = op.getExtents();
    for (unsigned index : indices) {
      if (op.getStaticExtents()[index] == 1)
        continue;
      SmallVector<int> &candidates = axesOfClass[classes.find(op, index)];
      const int *unused = llvm::find_if(candidates, [&](int axis) {
        return !llvm::is_contained(axes, axis);
      });
      if (unused != candidates.end()) {
        axes[index] = *unused;
      } else if (group->axes.size() == AxisSet::kCapacity) {
        hasFailed = true;
      } else {
        axes[index] = static_cast<int>(group->axes.size());
        candidates.push_back(axes[index]);
        group->axes.push_back(
            {extents[index], hints.estimate(extents[index]),
             ShapedType::isStatic(op.getStaticExtents()[index])});
      }
    }
  }

  static FactorMap toAxes(const FactorMap &map, ArrayRef<int> axes) {
    return map.substitute(llvm::map_to_vector(axes, [](int axis) {
      return axis == kNoAxis ? Factors() : Factors{static_cast<unsigned>(axis)};
    }));
  }

  /// The node for `value`, where `axes` names the indices that it keeps.
  const Node *visit(OpResult value, ArrayRef<int> kept) {
    SmallVector<int, 4> axes(kept);
    auto key = std::make_pair(value.getAsOpaquePointer(), axes);
    if (auto found = visited.find(key); found != visited.end())
      return found->second;
    auto op = cast<CoreOp>(value.getOwner());
    nameIndices(op, op.getReducedIndices(), axes);
    Node node = {.op = op,
                 .type = getElementTypeOrSelf(value),
                 .dims = AxisSet::of(kept),
                 .axes = axes};
    // The shift of a shifted sum needs only the exponent.
    auto contract = dyn_cast<ContractOp>(*op);
    bool isShift = contract && value.getResultNumber() == 1 &&
                   contract.getCombiner() == Combiner::ShiftedSum;
    for (unsigned position : llvm::seq(isShift ? 1 : op.getInputs().size()))
      if (!hasFailed)
        node.inputs.push_back(visitInput(op, position, axes));
    if (hasFailed)
      return nullptr;

    if (contract)
      return visited[key] = expand(contract, value.getResultNumber(), node);
    node.kind = Kind::Map;
    node.work = getWorkPerPoint(op, costs);
    divideWork(node, costs);
    op->walk([&](tensor::ExtractOp extract) {
      hasFailed |= inside.contains(extract.getTensor().getDefiningOp());
    });
    return visited[key] = add(node);
  }

  const Node *visitInput(CoreOp op, unsigned position, ArrayRef<int> axes) {
    Value input = op.getInputs()[position];
    if (!inside.contains(input.getDefiningOp())) {
      FactorMap map = toAxes(op.getInputMap(position), axes);
      return add({.kind = Kind::Load,
                  .op = op,
                  .type = getElementTypeOrSelf(input),
                  .dims = AxisSet::of(map.flatten()),
                  .tensor = input,
                  .map = map});
    }
    auto producer = input.getDefiningOp<CoreOp>();
    std::optional<IndexPairs> pairs = matchIndices(op, position);
    if (!pairs) {
      hasFailed = true;
      return nullptr;
    }
    SmallVector<int, 4> producerAxes(producer.getNumIndices(), kNoAxis);
    for (auto [read, written] : *pairs)
      producerAxes[written] = axes[read];
    return visit(cast<OpResult>(input), producerAxes);
  }

  /// `node` has the op, its inputs and its axes.
  const Node *expand(ContractOp op, unsigned result, Node node) {
    Reduction reduction = op.getReduction();
    for (unsigned index : op.getReducedIndices())
      if (node.axes[index] != kNoAxis)
        node.reduced.push_back(node.axes[index]);
    node.kind = Kind::Reduce;
    node.type = op.getElementType();
    node.isUnsigned = reduction.isUnsigned || node.type.isInteger(1);
    node.sweeps = AxisSet::of(node.reduced);
    node.domain = node.dims | node.sweeps;
    node.combiner = reduction.combiner;
    if (reduction.scan)
      return expandScan(op, result, node);
    if (reduction.combiner == Combiner::ShiftedSum)
      return expandShiftedSum(result, node);
    if (isTopK(reduction.combiner))
      return expandTopK(node.axes[*reduction.slot], result, node);
    if (!isPlain(reduction.combiner))
      return expandArgument(result, node);

    node.work = getWorkPerPoint(op, costs);
    for (unsigned index : reduction.scatter) {
      node.kind = Kind::Scatter;
      node.domain = node.domain.without(node.axes[index]);
      keepWhole(node.axes[index]);
    }
    return add(node);
  }

  const Node *expandScan(ContractOp op, unsigned result, Node node) {
    node.kind = Kind::Scan;
    node.along = node.axes[*op.getScan()];
    node.isReversed = op.getReversed();
    // A read of a scan's diagonal gives the scanned axis to a second index too.
    // Each step would then need a row of its own, which a group cannot express.
    hasFailed |=
        node.along != kNoAxis && llvm::count(node.axes, node.along) > 1;
    node.work = getWorkPerPoint(op, costs);
    if (result == 1) {
      node.inputs = {addPointwise(node, Kind::Clamp, {node.inputs.front()}, 1)};
      node.combiner = Combiner::Max;
      node.isShift = true;
      node.work = 1;
    }
    node.scanned.insert(node.along);
    if (node.isReversed)
      node.backward = node.scanned;
    return add(node);
  }

  const Node *expandShiftedSum(unsigned result, const Node &whole) {
    const Node *exponent = whole.inputs.front();
    const Node *largest = addTileReduction(whole, Combiner::Max, {exponent},
                                           exponent->dims - whole.sweeps, true);
    const Node *top = addPointwise(whole, Kind::Clamp, {largest}, 1);
    if (result == 1)
      return addMerge(whole, Kind::Reduce, Combiner::Max, {top}, true);
    SmallVector<const Node *, 2> factors = whole.inputs;
    factors.front() =
        addPointwise(whole, Kind::Weight, {exponent, top}, costs.exp2);
    const Node *part =
        addTileReduction(whole, Combiner::Sum, factors, whole.dims);
    return addMerge(whole, Kind::ShiftedMerge, Combiner::Sum, {top, part});
  }

  const Node *expandArgument(unsigned result, const Node &whole) {
    Combiner extreme =
        whole.combiner == Combiner::ArgMax ? Combiner::Max : Combiner::Min;
    const Node *term = addTerm(whole);
    const Node *top = addTileReduction(whole, extreme, {term}, whole.dims);
    if (result == 0)
      return addMerge(whole, Kind::Reduce, extreme, {top});
    // Along one axis, positions count from the start of the tile.
    Type type = IntegerType::get(whole.type.getContext(),
                                 whole.reduced.size() == 1 ? 32 : 64);
    const Node *position = add({.kind = Kind::Position,
                                .op = whole.op,
                                .type = type,
                                .inputs = {term, top},
                                .dims = whole.domain,
                                .reduced = whole.reduced,
                                .work = 3});
    const Node *first =
        addTileReduction(whole, Combiner::Min, {position}, whole.dims);
    return addMerge(whole, Kind::ArgMerge, extreme, {top, first});
  }

  const Node *expandTopK(int slot, unsigned result, Node node) {
    // A read of a top-k's diagonal gives the slot axis to a second index too.
    // Each slot would then need a row of its own, which a group cannot express.
    hasFailed |= slot != kNoAxis && llvm::count(node.axes, slot) > 1;
    keepWhole(slot);
    node.domain = node.domain.without(slot);
    node.inputs = {addTerm(node)};
    node.kind = Kind::TopK;
    node.work = 3;
    const Node *best = addWithCompanion(
        node, IntegerType::get(node.type.getContext(), 64), node.dims);
    return result == 0 ? best : best->companion;
  }

  void keepWhole(int axis) {
    if (axis != kNoAxis)
      group->axes[axis].isWhole = true;
  }

  /// The product of a contraction's inputs, over its whole domain.
  const Node *addTerm(const Node &whole) {
    if (whole.inputs.size() == 1 && whole.inputs.front()->dims == whole.domain)
      return whole.inputs.front();
    return add({.kind = Kind::Product,
                .op = whole.op,
                .type = whole.type,
                .inputs = whole.inputs,
                .dims = whole.domain,
                .work = static_cast<double>(whole.inputs.size() - 1)});
  }

  const Node *addPointwise(const Node &whole, Kind kind,
                           SmallVector<const Node *, 2> inputs, double work) {
    AxisSet dims = inputs.front()->dims;
    return add({.kind = kind,
                .op = whole.op,
                .type = whole.type,
                .inputs = std::move(inputs),
                .dims = dims,
                .work = work});
  }

  /// A reduction over just the current tile of the axes that `whole` reduces.
  const Node *addTileReduction(const Node &whole, Combiner combiner,
                               SmallVector<const Node *, 2> inputs,
                               AxisSet dims, bool isShift = false) {
    Type type = inputs.front()->type;
    double work = std::max<double>(1, static_cast<double>(inputs.size() - 1));
    return add({.kind = Kind::Reduce,
                .op = whole.op,
                .type = type,
                .inputs = std::move(inputs),
                .dims = dims,
                .domain = dims | whole.sweeps,
                .reduced = whole.reduced,
                .combiner = combiner,
                .isUnsigned = whole.isUnsigned,
                .isShift = isShift,
                .work = work});
  }

  /// Merges reductions over single tiles. The first input is an extreme.
  const Node *addMerge(const Node &whole, Kind kind, Combiner combiner,
                       SmallVector<const Node *, 2> inputs,
                       bool isShift = false) {
    const Node *top = inputs.front();
    Node node = {.kind = kind,
                 .op = whole.op,
                 .type = kind == Kind::ArgMerge
                             ? IntegerType::get(whole.type.getContext(), 64)
                             : whole.type,
                 .inputs = std::move(inputs),
                 .dims = whole.dims,
                 .sweeps = whole.sweeps,
                 .reduced = whole.reduced,
                 .combiner = combiner,
                 .isUnsigned = whole.isUnsigned,
                 .isShift = isShift,
                 .work = kind == Kind::Reduce ? 1.0 : 8.0};
    if (kind == Kind::Reduce)
      return add(node);
    return addWithCompanion(node, top->type, top->dims);
  }

  const Node *addWithCompanion(const Node &node, Type type, AxisSet dims) {
    Node *added = add(node);
    added->companion = add({.kind = Kind::Companion,
                            .op = node.op,
                            .type = type,
                            .inputs = {added},
                            .dims = dims});
    return added;
  }

  /// Adds `node`, or finds its equal, and derives its remaining fields.
  Node *add(Node node) {
    if (node.domain.empty() && node.kind != Kind::Scatter &&
        node.kind != Kind::TopK)
      node.domain = node.dims;
    auto [entry, isNew] = unique.try_emplace(getKey(node));
    if (!isNew)
      return entry->second;

    node.uses = node.dims | node.domain;
    findContiguousAxes(node);
    for (const Node *input : node.inputs) {
      node.uses = node.uses | input->uses;
      node.scanned = node.scanned | (input->scanned - input->sweeps);
      node.backward = node.backward | (input->backward - input->sweeps);
    }
    node.uses = node.uses - node.sweeps;
    node.id = group->nodes.size();
    hasFailed |= node.id >= kMaxNodes;
    group->nodes.push_back(std::make_unique<Node>(std::move(node)));
    return entry->second = group->nodes.back().get();
  }

  static std::vector<uint64_t> getKey(const Node &node) {
    std::vector<uint64_t> key = node.getStructure();
    key.push_back(
        reinterpret_cast<uintptr_t>(node.tensor.getAsOpaquePointer()));
    // Other kinds mean the same whichever op they came from.
    if (node.kind == Kind::Map || node.kind == Kind::Scatter ||
        node.kind == Kind::TopK || node.kind == Kind::Store) {
      key.push_back(reinterpret_cast<uintptr_t>(&*node.op));
      llvm::append_range(key, node.axes);
    }
    return key;
  }

  DenseSet<Operation *> inside;
  IndexClasses classes;
  const OpCosts &costs;
  SizeHints &hints;
  std::unique_ptr<Group> group = std::make_unique<Group>();
  bool hasFailed = false;

  DenseMap<unsigned, SmallVector<int>> axesOfClass;
  std::map<std::pair<void *, SmallVector<int, 4>>, const Node *> visited;
  std::map<std::vector<uint64_t>, Node *> unique;
};

} // namespace

std::unique_ptr<Group> Group::build(ArrayRef<CoreOp> ops, ArrayRef<Value> roots,
                                    const Target &target, SizeHints &hints) {
  std::unique_ptr<Group> group =
      GroupBuilder(ops, target.getOpCosts(), hints).build(roots);
  if (group)
    group->mask = MaskModel::build(*group, target, hints);
  return group;
}

std::unique_ptr<Group> Group::build(StreamOp stream, const Target &target,
                                    SizeHints &hints) {
  Block *body = stream.getBody();
  auto roots = llvm::to_vector(body->getTerminator()->getOperands());
  std::unique_ptr<Group> group =
      build(llvm::to_vector(body->getOps<CoreOp>()), roots, target, hints);
  std::optional<ArrayRef<int64_t>> sizes = stream.getStrips();
  if (group && sizes && sizes->size() == group->axes.size())
    group->cutIntoStrips(*sizes, [&](Value tensor) {
      const Value *root = llvm::find(roots, tensor);
      return isPanel(root == roots.end()
                         ? tensor
                         : stream.getResult(root - roots.begin()));
    });
  return group;
}

void Group::cutIntoStrips(ArrayRef<int64_t> sizes,
                          function_ref<bool(Value)> isPanel) {
  Builder builder(nodes.front()->type.getContext());
  for (auto [position, axis, size] : llvm::enumerate(axes, sizes)) {
    if (size <= 0)
      continue;
    strips.insert(static_cast<int>(position));
    axis.extent = builder.getIndexAttr(size);
    axis.size = size;
    axis.isStatic = true;
  }
  for (const std::unique_ptr<Node> &node : nodes) {
    node->isPanel = node->tensor && isPanel(node->tensor);
    if (node->isPanel) {
      SmallVector<unsigned> layout = node->map.flatten();
      auto isCut = [&](unsigned axis) {
        return strips.contains(static_cast<int>(axis));
      };
      if (layout.size() > 1 && isCut(layout.end()[-2]) && !isCut(layout.back()))
        std::rotate(llvm::find_if(layout, isCut), layout.end() - 1,
                    layout.end());
      node->map = FactorMap::ofIndices(layout);
    }
  }
  findContiguousAxes();
}

void Group::findContiguousAxes() {
  for (const std::unique_ptr<Node> &node : nodes)
    ::findContiguousAxes(*node);
}

std::unique_ptr<Group>
Group::copyPart(ArrayRef<Root> kept,
                SmallVector<const Node *> &originals) const {
  BitVector isNeeded(nodes.size());
  for (const Root &root : kept)
    for (const Node *store : {root.store, root.companionStore})
      if (store)
        isNeeded.set(store->id);
  for (const std::unique_ptr<Node> &node : llvm::reverse(nodes)) {
    if (!isNeeded[node->id])
      continue;
    for (const Node *input : node->inputs)
      isNeeded.set(input->id);
    if (node->companion)
      isNeeded.set(node->companion->id);
  }

  auto part = std::make_unique<Group>();
  part->axes = axes;
  DenseMap<const Node *, Node *> copies;
  for (unsigned id : isNeeded.set_bits()) {
    originals.push_back(nodes[id].get());
    part->nodes.push_back(std::make_unique<Node>(*nodes[id]));
    copies[originals.back()] = part->nodes.back().get();
  }
  for (auto [id, node] : llvm::enumerate(part->nodes)) {
    node->id = id;
    node->companion = copies.lookup(node->companion);
    for (const Node *&input : node->inputs)
      input = copies.at(input);
  }
  for (const Root &root : kept)
    part->roots.push_back(
        {copies.at(root.store), copies.lookup(root.companionStore)});
  return part;
}

SmallVector<int64_t> Group::getStripSizes() const {
  SmallVector<int64_t> sizes(axes.size());
  for (int axis : strips.list())
    sizes[axis] = axes[axis].size;
  return sizes;
}

double Group::countStrips() const {
  double count = 1;
  for (int axis : strips.list())
    count *= static_cast<double>(axes[axis].fullSize) /
             static_cast<double>(axes[axis].size);
  return count;
}

double Group::getVolume(AxisSet along) const {
  double volume = 1;
  for (int axis : along.list())
    volume *= static_cast<double>(axes[axis].size);
  return volume;
}

SmallVector<const Node *> Group::getRootValues() const {
  return llvm::map_to_vector(
      roots, [](const Root &root) { return root.store->inputs.front(); });
}

bool Group::keepsPositions(const Node &reduction) const {
  if (reduction.kind != Kind::TopK)
    return reduction.kind == Kind::ArgMerge;
  return llvm::any_of(nodes, [&](const std::unique_ptr<Node> &node) {
    return llvm::is_contained(node->inputs, reduction.companion);
  });
}

bool Group::isAnyRead(ArrayRef<const Node *> values) const {
  return llvm::any_of(nodes, [&](const std::unique_ptr<Node> &node) {
    return node->kind != Kind::Store && node->kind != Kind::Companion &&
           llvm::any_of(node->inputs, [&](const Node *input) {
             return llvm::is_contained(values, input);
           });
  });
}
