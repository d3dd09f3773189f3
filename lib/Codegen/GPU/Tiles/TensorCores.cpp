//===- TensorCores.cpp - One step of a product as mma.sync ----------------===//

// With g = lane / 4 and t = lane % 4, `mma.sync.m16n8k16` gives a lane
//
//   of the sums          rows g, g + 8             columns 2t, 2t + 1
//   of the left factor   rows g, g + 8             inner   2t, 2t + 1, and + 8
//   of the right factor  inner 2t, 2t + 1, and + 8   column  g
//
// The sums and the left factor lie alike, so the result of one product is the
// factor of the next without leaving its registers. For TF32 the lane has inner
// indices t and t + 4 of 8; calling them 2t and 2t + 1 in both factors changes
// no product.

#include "TensorCores.h"

#include "Intrinsics.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "unmat/Analysis/TileMarks.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::simt;

namespace {

/// The fragments of one factor. A word is what a lane holds of one matrix of 8
/// by 8 elements of 16 bits, or of 8 by 4 of TF32.
class Factor {
public:
  Factor(Thread &thread, const Tile &tile, const Step &outer, bool isLeft)
      : thread(thread), b(thread.b), tile(tile), product(*tile.product),
        node(isLeft ? product.lhs : product.rhs),
        side(isLeft ? product.rows : product.columns),
        loops(~only(isLeft ? product.columns : product.rows)), isLeft(isLeft),
        step(outer) {
    if (!isLeft) {
      ThreadLayout layout = tile.layouts[side].getWarpPart();
      ThreadLayout lanes = ThreadLayout().add(0, 2, 3);
      for (unsigned bit : llvm::seq(kLaneBits, thread.kernel.threadBits))
        if (layout.getThreadMask() & (1U << bit))
          lanes.add(llvm::Log2_64(lanes.getPeriod()), bit);
      step.enter(side, lanes, step.cursors[side].base, tile.spans[side]);
    }
    staged = findStaged();
    if (staged)
      pointAtRows();
  }

  /// The operands of `mma.sync` for the fragment that starts at `point`.
  SmallVector<Value> getFragment(const Point &point) {
    SmallVector<Value> fragment;
    int64_t secondHalf = product.type.isTF32() ? 1 : 8;
    for (int64_t inner : {int64_t{0}, secondHalf})
      for (int64_t row = 0; row < (isLeft ? 16 : 8); row += 8)
        fragment.push_back(getWord(move(point, row, inner)));
    return fragment;
  }

private:
  Point move(Point point, int64_t alongSide, int64_t alongInner) const {
    point[side] += alongSide;
    point[product.inner] += alongInner;
    return point;
  }

  int64_t getSlot(const Point &point) const {
    return step.getSlot(point, tile.graph.nodes[node].loops | only(side) |
                                   only(product.inner));
  }

  /// The read that the factor is, if `ldmatrix` can do it.
  const Use *findStaged() const {
    const Node &load = tile.graph.nodes[node];
    if (load.kind != Node::Kind::Load || load.type != product.type ||
        llvm::any_of(tile.graph.nodes, [](const Node &other) {
          return other.kind == Node::Kind::Check;
        }))
      return nullptr;
    const Use &use = tile.reads[load.number];
    int fast = use.getFastLoop();
    bool isAligned = llvm::all_of(llvm::enumerate(use.strides), [&](auto each) {
      return static_cast<int>(each.index()) == fast ||
             each.value().constant % 8 == 0;
    });
    bool suits = use.isIn(Scratch::Home::Padded) && isAligned &&
                 use.offset.constant % 8 == 0 &&
                 (fast == static_cast<int>(side) ||
                  fast == static_cast<int>(product.inner));
    return suits ? &use : nullptr;
  }

  /// Lane 8q + r points to row r of matrix q. On the left the four matrices are
  /// one fragment; on the right they are two, if the step has them in pairs.
  void pointAtRows() {
    rows.emplace(step);
    const SmallVector<int64_t> &offsets = step.cursors[side].offsets;
    sideDistance = isLeft ? 8 : (offsets.size() % 2 == 0 ? offsets[1] : 0);
    auto getBits = [&](unsigned first, unsigned count) {
      return ThreadLayout().add(0, first, count).emitStart(b, thread.id);
    };
    auto scale = [&](Value value, int64_t factor) {
      return multiply(b, value, thread.makeI32(factor));
    };
    Value alongSide = scale(getBits(isLeft ? 3 : 4, 1), sideDistance);
    alongSide = add(b, alongSide,
                    tile.layouts[side].getWarpPart().emitStart(b, thread.id));
    Value alongInner = scale(getBits(isLeft ? 4 : 3, 1), 8);
    transposes = staged->getFastLoop() == static_cast<int>(side);
    Value &slow = transposes ? alongInner : alongSide;
    slow = add(b, slow, getBits(0, 3));
    for (auto [loop, start] :
         {std::pair(side, alongSide), std::pair(product.inner, alongInner)}) {
      Cursor &cursor = rows->cursors[loop];
      cursor.start = cursor.base ? add(b, cursor.base, start) : start;
    }
  }

  /// Loads the words of the matrices from `point` on.
  void loadMatrices(const Point &point) {
    Value row = rows->getPointer(*staged, rows->locate(*staged, point));
    SmallVector<Value> loaded =
        createLoadMatrices(b, row, sideDistance == 0 ? 2 : 4, transposes);
    for (auto [matrix, word] : llvm::enumerate(loaded)) {
      int64_t low = static_cast<int64_t>(matrix) % 2;
      int64_t high = static_cast<int64_t>(matrix) / 2;
      Point own = move(point, (isLeft ? low : high) * sideDistance,
                       (isLeft ? high : low) * 8);
      words[getSlot(own)] = maskWord(word, own);
    }
  }

  /// Beyond the edge of the inner loop both factors are 0.
  Value maskWord(Value word, const Point &point) {
    Value first = step.isValid(point, only(product.inner));
    if (!first)
      return word;
    Value second = step.isValid(move(point, 0, 1), only(product.inner));
    Value mask = arith::SelectOp::create(b, first, thread.makeI32(0xFFFF),
                                         thread.makeI32(0));
    mask = arith::SelectOp::create(b, second, thread.makeI32(-1), mask);
    return arith::AndIOp::create(b, word, mask);
  }

  Value getElement(const Point &point) {
    step.compute(point, loops);
    Value element = step.get(node, point);
    if (Value valid = step.isValid(point, only(product.inner)))
      element = arith::SelectOp::create(b, valid, element,
                                        makeZero(b, element.getType()));
    if (product.type.isTF32())
      return createRoundToTf32(b, element);
    if (element.getType().isF32())
      return arith::TruncFOp::create(b, product.type, element);
    return fromRegister(b, element, product.type);
  }

  Value getWord(const Point &point) {
    int64_t slot = getSlot(point);
    if (words.contains(slot))
      return words.at(slot);
    if (staged) {
      loadMatrices(point);
      return words.at(slot);
    }
    Value word = getElement(point);
    if (!product.type.isTF32()) {
      Value second = getElement(move(point, 0, 1));
      Value pair = vector::FromElementsOp::create(
          b, VectorType::get(2, product.type), ValueRange{word, second});
      word = LLVM::BitcastOp::create(b, b.getI32Type(), pair);
    }
    return words[slot] = word;
  }

  Thread &thread;
  Emitter &b;
  const Tile &tile;
  const Product &product;
  NodeId node;
  /// The rows or the columns, and all the loops that the factor may depend on.
  unsigned side;
  LoopSet loops;
  bool isLeft;
  Step step;
  DenseMap<int64_t, Value> words;

  const Use *staged = nullptr;
  /// The step as the lanes of `ldmatrix` address it.
  std::optional<Step> rows;
  int64_t sideDistance = 0;
  bool transposes = false;
};

} // namespace

/// Where each fragment of the sums starts. In a run each takes all its terms at
/// once. Those that share a fragment of the larger factor then come together,
/// so that only the smaller stays in registers.
static SmallVector<Point, 0> listFragments(const Tile &tile, const Step &step) {
  SmallVector<Point, 0> corners = step.listPoints(~tile.reduced);
  llvm::erase_if(corners, [&](const Point &point) {
    return llvm::any_of(llvm::enumerate(point), [&](auto each) {
      return each.value() % tile.getFragment(each.index()) != 0;
    });
  });
  const Product &product = *tile.product;
  if (!product.isInRuns)
    return corners;
  // A fragment of the left factor takes twice the registers.
  unsigned smaller = 2 * step.cursors[product.rows].offsets.size() <=
                             step.cursors[product.columns].offsets.size()
                         ? product.rows
                         : product.columns;
  llvm::stable_sort(corners, [&](const Point &lhs, const Point &rhs) {
    return step.getSlot(lhs, ~only(smaller)) <
           step.getSlot(rhs, ~only(smaller));
  });
  return corners;
}

void simt::emitProducts(Thread &thread, const Tile &tile, Step &step,
                        function_ref<Value &(const Point &)> getSum) {
  Emitter &b = thread.b;
  const Product &product = *tile.product;
  Factor lhs(thread, tile, step, /*isLeft=*/true);
  Factor rhs(thread, tile, step, /*isLeft=*/false);
  int64_t depth = tile.getFragment(product.inner);
  auto addTerms = [&](const Point &corner, int64_t begin, int64_t end) {
    SmallVector<Value *> sums;
    SmallVector<Value> parts;
    for (int64_t row : {0, 8}) {
      for (int64_t column : {0, 1}) {
        Point own = corner;
        own[product.rows] += row;
        own[product.columns] += column;
        sums.push_back(&getSum(own));
        parts.push_back(product.isInRuns ? makeZero(b, b.getF32Type())
                                         : *sums.back());
      }
    }
    for (int64_t inner = begin; inner < end; inner += depth) {
      Point point = corner;
      point[product.inner] = inner;
      SmallVector<Value> left = lhs.getFragment(point);
      SmallVector<Value> right = rhs.getFragment(point);
      parts = createMma(b, product.type, left, right, parts);
    }
    for (auto [sum, part] : llvm::zip_equal(sums, parts))
      *sum = product.isInRuns ? arith::AddFOp::create(b, *sum, part) : part;
  };
  SmallVector<Point, 0> corners = listFragments(tile, step);
  int64_t terms = step.cursors[product.inner].offsets.back() + 1;
  int64_t each = product.isInRuns ? kTensorCoreRun : depth;
  for (int64_t begin = 0; begin < terms; begin += each)
    for (const Point &corner : corners)
      addTerms(corner, begin, std::min(begin + each, terms));
}
