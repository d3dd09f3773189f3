//===- Fates.cpp - What a plan does with each written tensor --------------===//
//
// Rewrites give what they build the location of the op that it works for. So an
// op of the plan *is* a written tensor if it has that tensor's location and as
// many elements; with another number, it is a step towards the tensor.
//
//===----------------------------------------------------------------------===//

#include "Measure.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "unmat/Planning/Cost.h"
#include "unmat/Planning/Plan.h"
#include "unmat/Planning/Strips.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::report;
using Fate = Report::Fate;
using Kind = Node::Kind;

static double getVolume(const Group &group, AxisSet axes) {
  double volume = 1;
  for (int axis : axes.list())
    volume *= static_cast<double>(group.axes[axis].fullSize);
  return volume;
}

/// The tile or the panel of `node`, along the dimensions of the written
/// `shape`. Rewrites may have split and reordered those, so they are found by
/// their extents.
static Shape findTile(const Nest &nest, const Node &node, const Shape &shape) {
  bool isPanel = llvm::any_of(nest.stores, [&](const Node *store) {
    return store->isPanel && store->inputs.front() == &node;
  });
  auto getSize = [&](int axis) { return nest.group.axes[axis].fullSize; };
  auto getTile = [&](int axis) {
    return std::min(isPanel ? nest.group.axes[axis].size : nest.getTile(axis),
                    getSize(axis));
  };
  // The parts of a combiner with two results do not know their op's indices.
  SmallVector<int> axes = node.dims.list();
  if (!node.axes.empty())
    axes =
        llvm::map_to_vector(CoreOp(node.op).getResultMap().flatten(),
                            [&](unsigned index) { return node.axes[index]; });
  llvm::erase_if(
      axes, [&](int axis) { return axis == kNoAxis || getSize(axis) <= 1; });
  auto ownTile = llvm::map_to_vector(axes, getTile);

  Shape tile;
  for (int64_t extent : shape) {
    tile.push_back(std::min<int64_t>(extent, 1));
    while (extent > 1) {
      const int *next = llvm::find_if(
          axes, [&](int axis) { return getSize(axis) == extent; });
      if (next == axes.end())
        next = llvm::find_if(
            axes, [&](int axis) { return extent % getSize(axis) == 0; });
      if (next == axes.end())
        return {ownTile.begin(), ownTile.end()};
      tile.back() *= getTile(*next);
      extent /= getSize(*next);
      axes.erase(next);
    }
  }
  return tile;
}

/// Whether more work for the op at `loc` reads `value`. Such a value is only a
/// step, though it may happen to have as many elements as the op's result.
static bool isContinued(Value value, Location loc) {
  auto continues = [&](Operation *user) {
    return isa<CoreOp>(user) && user->getLoc() == loc;
  };
  return llvm::any_of(value.getUsers(), continues) ||
         llvm::any_of(getOutsideLoop(value).getUsers(), continues);
}

/// Whether `node` visits every term of its op.
static bool visitsTerms(const Node &node) {
  return llvm::is_contained(
             {Kind::Reduce, Kind::TopK, Kind::Scatter, Kind::Scan},
             node.kind) &&
         (AxisSet::of(node.reduced) - node.domain).empty();
}

static void describeSkipping(StreamOp stream, const Nest &nest, KernelCost cost,
                             Report::KernelSummary &kernel) {
  using enum Report::Skipping;
  if (nest.skipsByPosition())
    kernel.skips.push_back(Positions);
  if (nest.schedule.isBounded)
    kernel.skips.push_back(Data);
  Shortcuts shortcuts = Shortcuts::of(stream, nest.group, nest.target);
  cost = shortcuts.addMemory(cost);
  kernel.expands = shortcuts.series != nullptr;
  if (const std::unique_ptr<Search> &search = shortcuts.search) {
    kernel.searches = true;
    for (auto [reason, own] : {std::pair(Skip::Hidden, Hidden),
                               {Skip::Beaten, Beaten},
                               {Skip::Negligible, Negligible},
                               {Skip::Uniform, Uniform}})
      if ((search->reasons & reason) != Skip::None)
        kernel.skips.push_back(own);
  }
  kernel.scratchBytes = cost.scratchBytes;
  kernel.skipBytes = cost.partialBytes - kernel.partialBytes;
}

namespace {

class PlanReader {
public:
  PlanReader(const Target &target, const Origins &origins,
             ArrayRef<Remark> remarks, Report &report)
      : target(target), origins(origins), report(report),
        traces(report.tensors.size()) {
    for (const Remark &remark : remarks)
      for (unsigned position : origins.findTensors(remark.loc))
        traces[position].remarks.push_back(remark.text);
  }

  void read(func::FuncOp plan) {
    for (auto [position, value] : llvm::enumerate(origins.getTensors()))
      if (auto argument = dyn_cast<BlockArgument>(value))
        arguments[plan.getArgument(argument.getArgNumber())] = position;
    plan.walk([&](StreamOp stream) { readKernel(stream); });
    markNeeded();
    for (unsigned position : llvm::seq<unsigned>(traces.size()))
      decide(position);

    PlanCost cost = estimateCost(plan, target);
    report.sharedBytes = cost.sharedBytes;
    report.scratchBytes = cost.scratchBytes;
    report.after.peakBytes = cost.sharedBytes + cost.scratchBytes;
    for (Value result : plan.front().getTerminator()->getOperands())
      report.after.peakBytes += hints.estimateBytes(result);
  }

private:
  /// What the plan shows of one written tensor.
  struct Trace {
    SmallVector<StringRef, 1> remarks;
    /// How often each kind of work for it is done. A softmax has several kinds.
    std::map<std::string, double> timesByWork;
    bool isNeeded = false, hasSmallerStep = false;
    std::optional<std::string> storageReason;
  };

  void readKernel(StreamOp stream) {
    Report::KernelSummary &kernel = report.kernels.emplace_back();
    stream.getBody()->walk([&](Operation *op) {
      for (unsigned position : origins.findTensors(op->getLoc()))
        if (unsigned line = report.tensors[position].line)
          kernel.lines.push_back(line);
    });
    llvm::sort(kernel.lines);
    kernel.lines.erase(llvm::unique(kernel.lines), kernel.lines.end());
    std::unique_ptr<Group> group = Group::build(stream, target, hints);
    assert(group && "the planner built this group");
    kernel.isInLibrary = stream.getLibrary();
    for (auto [root, result] :
         llvm::zip_equal(group->roots, stream.getResults())) {
      if (!root.store->isPanel)
        continue;
      auto &[shape, bytes] = panels[result];
      bytes = getPanelBytes(*group, *root.store);
      for (unsigned axis : root.store->map.flatten())
        shape.push_back(group->axes[axis].size);
    }
    for (int axis : group->strips.list())
      kernel.strips *=
          std::ceil(static_cast<double>(group->axes[axis].fullSize) /
                    static_cast<double>(group->axes[axis].size));
    for (Value read :
         getTensorsRead(llvm::to_vector(stream.getBody()->getOps<CoreOp>())))
      kernel.reads.push_back(describeStored(read));
    for (Value result : stream.getResults())
      noteWrite(kernel.writes.emplace_back(describeStored(result)),
                !isPanel(result));

    std::unique_ptr<Nest> nest =
        Nest::build(*group, Schedule::of(stream), target);
    assert(nest && "the planner priced this schedule");
    KernelCost cost = estimateCost(*nest, [&](const Node &node, double points) {
      kernel.operations += points * countOperationsPerPoint(node);
      readNode(*nest, node, points);
    });
    kernel.tasks = cost.tasks;
    kernel.partialBytes = cost.partialBytes - nest->getBoundBytes();
    describeSkipping(stream, *nest, cost, kernel);
    report.after.operations += kernel.operations;
  }

  Report::Buffer describeStored(Value value) {
    Report::Buffer buffer = describeBuffer(value);
    if (isPanel(value))
      std::tie(buffer.shape, buffer.bytes) = panels.at(value);
    return buffer;
  }

  Report::Buffer describeBuffer(Value value) {
    while (auto cast = value.getDefiningOp<tensor::CastOp>())
      value = cast.getSource();
    value = getInsideLoop(value);
    Report::Buffer buffer;
    llvm::append_range(buffer.shape, hints.estimateShape(value));
    buffer.elementType = llvm::to_string(getElementTypeOrSelf(value));
    buffer.bytes = hints.estimateBytes(value);
    if (auto found = arguments.find(value); found != arguments.end()) {
      buffer.tensor = found->second;
      return buffer;
    }
    buffer.isResult = isReturned(value);
    Value stored = value;
    if (auto stream = value.getDefiningOp<StreamOp>())
      value = stream.getBody()->getTerminator()->getOperand(
          cast<OpResult>(value).getResultNumber());
    SmallVector<unsigned, 2> written = origins.findTensors(value.getLoc());
    if (written.empty())
      return buffer;
    size_t number = cast<OpResult>(value).getResultNumber();
    buffer.tensor = written[std::min(number, written.size() - 1)];
    const Report::Tensor &tensor = report.tensors[*buffer.tensor];
    buffer.isStep =
        countElements(buffer.shape) != countElements(tensor.shape) ||
        (!buffer.isResult &&
         (tensor.fate == Fate::Result || isContinued(stored, value.getLoc())));
    return buffer;
  }

  void noteWrite(Report::Buffer &buffer, bool isWhole) {
    if (!buffer.tensor)
      return;

    if (!buffer.isResult)
      buffer.reason = takeStorageReason(*buffer.tensor);
    if (isWhole && !buffer.isStep)
      traces[*buffer.tensor].storageReason =
          buffer.isResult ? "it is written straight into a result"
                          : buffer.reason;
  }

  /// The remarks on storage come in the order of the kernels' results.
  StringRef takeStorageReason(unsigned position) {
    for (StringRef &remark : traces[position].remarks)
      if (remark.starts_with("stored "))
        return std::exchange(remark, "").split("because ").second;
    return "";
  }

  /// Whether more work for the same written op reads the value of `node`.
  static bool isStep(const Node &node) {
    Operation *op = node.op;
    auto stream = cast<StreamOp>(op->getParentOp());
    for (auto [yielded, result] :
         llvm::zip_equal(stream.getBody()->getTerminator()->getOperands(),
                         stream.getResults()))
      if (yielded.getDefiningOp() == op && isContinued(result, op->getLoc()))
        return true;
    return isContinued(op->getResult(0), op->getLoc());
  }

  /// Notes that the current kernel computes `points` of the domain of `node`.
  void readNode(const Nest &nest, const Node &node, double points) {
    double domain = getVolume(nest.group, node.domain);
    // An empty loop around the node keeps it from ever running.
    if (points == 0 && domain != 0)
      return;
    double times = domain == 0 ? 0 : points / domain;
    if (visitsTerms(node) && !isStep(node))
      noteWork(
          nest, node, node.op->getLoc(), times,
          (stringifyCombiner(node.combiner) + llvm::to_string(domain)).str());
    if (node.kind != Kind::Map)
      return;
    // A new order widens the operands of an op, which does not compute it.
    Value element = cast<MapOp>(&*node.op).getYieldedValue();
    if (element.getDefiningOp<arith::ExtFOp>() && isStep(node))
      return;
    // One map may do the work of several written ops.
    DenseSet<std::pair<Location, StringRef>> seen;
    node.op->walk([&](Operation *op) {
      StringRef work = op->getName().getStringRef();
      if (!op->hasTrait<OpTrait::ConstantLike>() &&
          seen.insert({op->getLoc(), work}).second &&
          (op == node.op || op->getLoc() != node.op->getLoc()))
        noteWork(nest, node, op->getLoc(), times, work.str());
    });
  }

  void noteWork(const Nest &nest, const Node &node, Location loc, double times,
                const std::string &work) {
    double elements = getVolume(nest.group, node.dims);
    for (unsigned position : origins.findTensors(loc)) {
      Report::Tensor &tensor = report.tensors[position];
      traces[position].hasSmallerStep |= elements < countElements(tensor.shape);
      if (elements != countElements(tensor.shape))
        continue;
      double &total = traces[position].timesByWork[work];
      total += times;
      tensor.times = std::max(tensor.times, total);
      unsigned kernel = report.kernels.size() - 1;
      bool isInRegisters =
          nest.schedule.isLibrary || !nest.getPlacement(&node).isBuffered;
      if (tensor.kernels.empty() || (tensor.isInRegisters && !isInRegisters)) {
        tensor.tile = findTile(nest, node, tensor.shape);
        tensor.isInRegisters = isInRegisters;
      }
      if (tensor.kernels.empty() || tensor.kernels.back() != kernel)
        tensor.kernels.push_back(kernel);
    }
  }

  void markNeeded() {
    for (size_t position : llvm::reverse(llvm::seq(traces.size()))) {
      const Report::Tensor &tensor = report.tensors[position];
      if (traces[position].isNeeded || tensor.fate == Fate::Result)
        for (unsigned operand : tensor.operands)
          traces[operand].isNeeded = true;
    }
  }

  void decide(unsigned position) {
    Report::Tensor &tensor = report.tensors[position];
    const Trace &trace = traces[position];
    if (tensor.fate != Fate::Input && tensor.fate != Fate::Result) {

      if (trace.storageReason) {
        tensor.fate = Fate::Stored;
        tensor.reason = *trace.storageReason;
      } else if (!tensor.kernels.empty()) {
        tensor.fate = Fate::Streamed;
      } else {
        tensor.reason = explainAbsence(tensor, trace);
      }
    }
    if (tensor.fate != Fate::Streamed) {
      tensor.tile.clear();
      tensor.isInRegisters = false;
    }
  }

  static StringRef explainAbsence(const Report::Tensor &tensor,
                                  const Trace &trace) {
    if (!trace.isNeeded)
      return "no result depends on it";
    // Earlier rules left some of it, for the last to remove.
    for (StringRef remark : llvm::reverse(trace.remarks))
      if (remark.consume_front("never built: "))
        return remark;
    if (tensor.isView)
      return "the users of this view read its source";
    return trace.hasSmallerStep ? "smaller values stand for it"
                                : "its users get what they need without it";
  }

  const Target &target;
  const Origins &origins;
  Report &report;
  SizeHints hints;
  std::vector<Trace> traces;
  DenseMap<Value, unsigned> arguments;
  /// The shape and the bytes of each panel.
  DenseMap<Value, std::pair<Shape, double>> panels;
};

} // namespace

void report::describePlan(func::FuncOp plan, const Target &target,
                          const Origins &origins, ArrayRef<Remark> remarks,
                          Report &report) {
  PlanReader(target, origins, remarks, report).read(plan);
}
