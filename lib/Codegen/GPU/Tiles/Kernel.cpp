//===- Kernel.cpp - One kernel's tiles and buffers ------------------------===//

#include "Kernel.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "unmat/Analysis/TileMarks.h"
#include "llvm/ADT/IntEqClasses.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

int64_t Scratch::countOwn() const {
  int64_t count = 1;
  for (const Dimension &dimension : dimensions)
    count *= dimension.layout.countOwn(dimension.extent);
  return count;
}

Amount Amount::of(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return of(*constant);
  return {value};
}

static int64_t findAlignment(Amount amount, int depth) {
  constexpr int64_t kMost = 64;
  if (!amount.value)
    return std::gcd(amount.constant % kMost, kMost);
  if (depth == 0)
    return 1;
  auto of = [&](Value value) {
    return findAlignment(Amount::of(value), depth - 1);
  };
  if (scf::ForOp loop = scf::getForInductionVarOwner(amount.value))
    return std::min(of(loop.getLowerBound()), of(loop.getStep()));
  Operation *op = amount.value.getDefiningOp();
  if (isa_and_present<arith::IndexCastOp>(op))
    return of(op->getOperand(0));
  if (isa_and_present<arith::MulIOp>(op))
    return std::min(of(op->getOperand(0)) * of(op->getOperand(1)), kMost);
  if (isa_and_present<arith::AddIOp, arith::SubIOp, arith::MinSIOp,
                      arith::MaxSIOp>(op))
    return std::min(of(op->getOperand(0)), of(op->getOperand(1)));
  return 1;
}

int64_t Amount::getAlignment() const {
  constexpr int kMaxDepth = 12;
  return findAlignment(*this, kMaxDepth);
}

int Use::getFastLoop() const {
  const auto *found = llvm::find(strides, Amount::of(1));
  return found == strides.end() ? kNoLoop
                                : static_cast<int>(found - strides.begin());
}

SmallVector<unsigned> Tile::listLoops(LoopSet loops) const {
  return llvm::filter_to_vector(llvm::seq(getNumLoops()), [&](unsigned loop) {
    return (loops & only(loop)) != 0;
  });
}

int64_t Tile::getFragment(unsigned loop) const {
  if (!product)
    return 1;
  if (loop == product->inner)
    return product->type.isTF32() ? 8 : 16;
  if (loop == product->rows)
    return 16;
  return loop == product->columns ? 8 : 1;
}

int64_t Tile::getLeastStep(unsigned loop) const {
  constexpr int64_t kMaxStraightInner = 64;
  if (!product || loop != product->inner)
    return getFragment(loop);
  // In straight code, ptxas loads one fragment while it multiplies another.
  if (graph.loops[loop].bound <= kMaxStraightInner)
    return getLength(loop);
  return product->isInRuns ? kTensorCoreRun : getFragment(loop);
}

int64_t Tile::getLength(unsigned loop) const {
  constexpr int64_t kLikelyLength = 1024;
  int64_t bound = graph.loops[loop].bound;
  return static_cast<int64_t>(llvm::alignTo(
      bound == kUnbounded ? kLikelyLength : bound, getFragment(loop)));
}

unsigned Tile::getThreadMask(LoopSet loops) const {
  unsigned mask = 0;
  for (unsigned loop : listLoops(loops))
    mask |= layouts[loop].getThreadMask();
  return mask;
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

static double estimateFrequency(Operation *op, scf::ForallOp tasks) {
  constexpr double kLikelyTrips = 16;
  double frequency = 1;
  for (; op != tasks; op = op->getParentOp()) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      std::optional<APInt> trips = loop.getStaticTripCount();
      frequency *= trips ? trips->roundToDouble() : kLikelyTrips;
    }
  }
  return frequency;
}

static std::optional<LLVM::AtomicBinOp>
getAtomicOp(arith::AtomicRMWKind wanted) {
  using arith::AtomicRMWKind;
  constexpr std::array<std::pair<AtomicRMWKind, LLVM::AtomicBinOp>, 5> kOps = {
      {{AtomicRMWKind::addi, LLVM::AtomicBinOp::add},
       {AtomicRMWKind::maxs, LLVM::AtomicBinOp::max},
       {AtomicRMWKind::mins, LLVM::AtomicBinOp::min},
       {AtomicRMWKind::maxu, LLVM::AtomicBinOp::umax},
       {AtomicRMWKind::minu, LLVM::AtomicBinOp::umin}}};
  for (auto [kind, op] : kOps)
    if (kind == wanted)
      return op;
  return std::nullopt;
}

static LogicalResult findAtomicOp(Tile &tile) {
  for (const Output &output : tile.graph.outputs) {
    if (!output.atomic)
      continue;
    tile.atomic = getAtomicOp(*output.atomic);
    Type element = output.access.element;
    if (!tile.atomic || !(element.isInteger(32) || element.isInteger(64)))
      return tile.op->emitOpError("has an atomic update; expected a sum or an "
                                  "extreme of i32 or i64");
  }
  return success();
}

static void classifyLoops(Tile &tile) {
  const TileGraph &graph = tile.graph;
  // A reduction loop that every output keeps carries its state through memory.
  for (auto [loop, kind] : llvm::enumerate(tile.op.getIteratorTypesArray()))
    if (kind == utils::IteratorType::reduction)
      tile.serial |= only(loop) & ~graph.reducedLoops;
  tile.reduced = graph.reducedLoops | tile.serial;
  tile.isInOrder = tile.op->hasAttr(kInOrderMark);
  for (const Output &output : graph.outputs) {
    Operation *step = graph.nodes[output.next].op;
    if (!output.accumulates || !tile.isHeld(output) ||
        (tile.isInOrder && (isFloatSum(step) || isa<arith::MulFOp>(step))))
      tile.serial |= graph.getAllLoops() & ~output.access.getLoops();
  }
}

static std::optional<Product> matchProduct(const Tile &tile) {
  const TileGraph &graph = tile.graph;
  auto mark = tile.op->getAttrOfType<TypeAttr>(kTensorCoresMark);
  if (!mark || !(isNarrowFloat(mark.getValue()) || mark.getValue().isTF32()) ||
      graph.outputs.size() != 1 || !graph.outputs[0].accumulates ||
      !tile.isHeld(graph.outputs[0]) || !llvm::has_single_bit(tile.reduced))
    return std::nullopt;
  const Node &step = graph.nodes[graph.outputs[0].next];
  if (!isa<math::FmaOp>(step.op) || !step.type.isF32())
    return std::nullopt;

  auto getFactor = [&](NodeId id) {
    const Node &node = graph.nodes[id];
    bool isWidened = isa_and_present<arith::ExtFOp>(node.op) &&
                     graph.nodes[node.operands[0]].type == mark.getValue();
    return isWidened ? node.operands[0] : id;
  };
  NodeId lhs = getFactor(step.operands[0]), rhs = getFactor(step.operands[1]);
  // A loop of one step is in no address, and either factor may take it.
  auto findLongest = [&](NodeId other, std::optional<unsigned> taken) {
    std::optional<unsigned> best;
    for (unsigned loop :
         tile.listLoops(~(graph.nodes[other].loops | tile.reduced)))
      if (loop != taken &&
          (!best || graph.loops[loop].bound >= graph.loops[*best].bound))
        best = loop;
    return best;
  };
  std::optional<unsigned> rows = findLongest(rhs, std::nullopt);
  std::optional<unsigned> columns = findLongest(lhs, rows);
  if (!rows || !columns)
    return std::nullopt;
  return Product{mark.getValue(),
                 lhs,
                 rhs,
                 *rows,
                 *columns,
                 llvm::Log2_64(tile.reduced),
                 tile.op->hasAttr(kInRunsMark)};
}

static bool isCopy(const Tile &tile, const Kernel &kernel) {
  const TileGraph &graph = tile.graph;
  if (tile.reads.size() != 1 || tile.writes.size() != 1 || tile.reduced != 0 ||
      graph.nodes[graph.outputs[0].next].kind != Node::Kind::Load ||
      llvm::any_of(graph.nodes, [](const Node &node) {
        return node.kind == Node::Kind::Check;
      }))
    return false;
  const Use &source = tile.reads[0];
  return tile.writes[0].scratch && !source.scratch && !source.access->guard &&
         source.access->position.terms.empty() &&
         !kernel.written.contains(source.buffer);
}

//===----------------------------------------------------------------------===//
// Scratch
//===----------------------------------------------------------------------===//

/// Recovers the subscripts of `use` from its offset and strides.
static LogicalResult findSubscripts(const Tile &tile, Use &use) {
  if (use.offset.value || !use.access->position.terms.empty() ||
      use.access->guard)
    return failure();
  SmallVector<int64_t> shape, strides;
  for (const Scratch::Dimension &dimension : use.scratch->dimensions)
    shape.push_back(std::max<int64_t>(dimension.allocated, 1));
  for (size_t index : llvm::seq(shape.size())) {
    strides.push_back(
        llvm::product_of(llvm::drop_begin(shape, index + 1), int64_t{1}));
    use.subscripts.push_back(
        {.constant = use.offset.constant / strides[index] % shape[index]});
  }
  for (auto [loop, stride] : llvm::enumerate(use.strides)) {
    if (stride.isZero())
      continue;
    auto indices = llvm::seq(shape.size());
    auto found = llvm::find_if(indices, [&](size_t index) {
      return stride == Amount::of(strides[index]) &&
             shape[index] >= tile.graph.loops[loop].bound &&
             use.subscripts[index].loop == kNoLoop;
    });
    if (found == indices.end() || use.subscripts[*found].constant != 0)
      return failure();
    use.subscripts[*found].loop = static_cast<int>(loop);
  }
  return success();
}

static Amount getSize(const TileGraph::Loop &loop) {
  auto cast = loop.size.getDefiningOp<arith::IndexCastOp>();
  return Amount::of(cast ? cast.getIn() : loop.size);
}

/// Threads write arbitrary values into scratch beyond a ragged edge, so all
/// tiles that use `scratch` must agree on where its edges are.
static LogicalResult findExtents(Scratch &scratch) {
  if (!scratch.isRegular || isa<ComplexType>(scratch.element))
    return failure();
  for (auto [tile, use] : scratch.uses)
    if (failed(findSubscripts(*tile, *use)))
      return failure();
  for (auto [index, dimension] : llvm::enumerate(scratch.dimensions)) {
    std::optional<Amount> size;
    int64_t beyondConstants = 0;
    for (auto [tile, use] : scratch.uses) {
      Use::Subscript subscript = use->subscripts[index];
      if (subscript.loop == kNoLoop) {
        beyondConstants = std::max(beyondConstants, subscript.constant + 1);
        continue;
      }
      const TileGraph::Loop &loop = tile->graph.loops[subscript.loop];
      if (size && *size != getSize(loop))
        return failure();
      size = getSize(loop);
      dimension.extent = std::max(dimension.extent, loop.bound);
    }
    if (size && size->constant < beyondConstants)
      return failure();
    dimension.extent = std::max(dimension.extent, beyondConstants);
  }
  return success();
}

static LogicalResult addScratch(Kernel &kernel, memref::AllocOp alloc) {
  Scratch &scratch = kernel.scratch.emplace_back(
      Scratch{alloc, alloc.getType().getElementType()});
  kernel.scratchOfBuffer[alloc] = &scratch;
  scratch.isRegular = alloc.getType().hasStaticShape();
  Emitter b(alloc.getLoc(), alloc);
  for (const View::Dimension &dimension : resolveView(b, alloc).dimensions) {
    if (dimension.bound == kUnbounded)
      return alloc.emitOpError("is inside a kernel, but has no constant bound");
    scratch.dimensions.push_back({dimension.bound});
  }
  return success();
}

/// Whether an operand or an output has an element for each point of `tile`.
static bool touchesEachPoint(const Tile &tile) {
  auto coversAll = [&](const Use &use) {
    return llvm::all_of(
        tile.listLoops(~use.access->getLoops()),
        [&](unsigned loop) { return tile.graph.loops[loop].bound == 1; });
  };
  return llvm::any_of(tile.reads, coversAll) ||
         llvm::any_of(tile.writes, coversAll);
}

static void nameAxes(Kernel &kernel) {
  unsigned count = 0;
  for (Tile &tile : kernel.tiles)
    while (tile.axes.size() < tile.getNumLoops())
      tile.axes.push_back(count++);
  for (Scratch &scratch : kernel.scratch)
    for (Scratch::Dimension &dimension : scratch.dimensions)
      dimension.axis = count++;

  llvm::IntEqClasses classes(count);
  for (const Scratch &scratch : kernel.scratch)
    for (auto [tile, use] : scratch.uses)
      for (auto [dimension, subscript] :
           llvm::zip(scratch.dimensions, use->subscripts))
        if (subscript.loop != kNoLoop)
          classes.join(dimension.axis, tile->axes[subscript.loop]);
  classes.compress();

  kernel.isReduced.resize(classes.getNumClasses());
  for (Tile &tile : kernel.tiles) {
    for (unsigned &axis : tile.axes)
      axis = classes[axis];
    if (!tile.product && !touchesEachPoint(tile))
      continue;
    for (unsigned loop : tile.listLoops(tile.reduced))
      kernel.isReduced[tile.axes[loop]] = true;
  }
  for (Scratch &scratch : kernel.scratch)
    for (Scratch::Dimension &dimension : scratch.dimensions)
      dimension.axis = classes[dimension.axis];
}

static LogicalResult addTile(Kernel &kernel, linalg::LinalgOp op) {
  hoistInvariants(op);
  Emitter b(op.getLoc(), op);
  SmallVector<TileGraph::Loop> loops = getTileLoops(b, op);
  if (llvm::any_of(loops, [](auto &loop) { return loop.bound == 0; })) {
    op->erase();
    return success();
  }
  FailureOr<TileGraph> graph =
      buildTileGraph(b, op, loops, SmallVector<Value>(op.getNumDpsInits()));
  if (failed(graph))
    return failure();
  Tile &tile = kernel.tiles.emplace_back(Tile{op, std::move(*graph)});
  kernel.tileOfOp[op] = &tile;
  tile.frequency = estimateFrequency(op, kernel.tasks);
  if (failed(findAtomicOp(tile)))
    return failure();
  classifyLoops(tile);
  tile.product = matchProduct(tile);

  auto describe = [&](const Access &access) {
    Value buffer = access.base.getDefiningOp()->getOperand(0);
    Use use = {&access, buffer, kernel.scratchOfBuffer.lookup(buffer)};
    use.offset = Amount::of(access.position.offset);
    for (Value stride : access.position.strides)
      use.strides.push_back(Amount::of(stride));
    return use;
  };
  for (const Access &access : tile.graph.reads)
    tile.reads.push_back(describe(access));
  for (const Output &output : tile.graph.outputs) {
    tile.writes.push_back(describe(output.access));
    kernel.written.insert(tile.writes.back().buffer);
  }
  for (Use &use : llvm::concat<Use>(tile.reads, tile.writes))
    if (use.scratch)
      use.scratch->uses.emplace_back(&tile, &use);
  return success();
}

LogicalResult Kernel::analyze(scf::ForallOp loop) {
  tasks = loop;
  SmallVector<Operation *> ops;
  loop.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isa<linalg::LinalgOp>(op) ? WalkResult::skip()
                                     : WalkResult::advance();
  });
  for (Operation *op : ops) {
    if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
      if (failed(addScratch(*this, alloc)))
        return failure();
    } else if (auto tile = dyn_cast<linalg::LinalgOp>(op)) {
      if (failed(checkTile(tile)) || failed(addTile(*this, tile)))
        return failure();
    } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
      if (Scratch *read = scratchOfBuffer.lookup(getBuffer(load.getMemref()))) {
        // Every thread can hold a single element.
        read->isRegular &=
            load.getMemref() == read->buffer && read->dimensions.empty();
        Emitter b(load.getLoc(), load);
        offsetOfLoad[load] =
            getOffset(b, resolveView(b, load.getMemref()), load.getIndices());
      }
    }
  }

  for (Scratch &buffer : scratch) {
    buffer.isRegular = succeeded(findExtents(buffer));
    if (!buffer.isRegular)
      for (auto [tile, use] : buffer.uses)
        use->subscripts.clear();
  }
  for (Tile &tile : tiles) {
    tile.isCopy = isCopy(tile, *this);
    int fast = tile.isCopy ? tile.reads[0].getFastLoop() : kNoLoop;
    if (fast == kNoLoop)
      continue;
    for (auto [index, subscript] : llvm::enumerate(tile.writes[0].subscripts))
      if (subscript.loop == fast)
        tile.writes[0].scratch->fast = index;
  }
  nameAxes(*this);
  return success();
}
