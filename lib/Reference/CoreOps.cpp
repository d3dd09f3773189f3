//===- CoreOps.cpp - The meaning of map and contract ----------------------===//

#include "Arithmetic.h"
#include "Frame.h"
#include "Reductions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::reference;

Scalar reference::extract(Operation *op, ArrayRef<Scalar> indices,
                          Frame &frame) {
  const Tensor &source = frame.get(op->getOperand(0));
  Position at;
  bool isOpen = false;
  for (auto [index, extent] : llvm::zip_equal(indices, source.shape)) {
    if (!frame.checkPosition(op->getLoc(), index.integer, extent))
      return getZero(source.format);
    at.push_back(index.integer);
    isOpen |= index.isOpen();
  }
  return openIf(isOpen, source[at]);
}

namespace {

/// The loop indices of a core op, and the tensors that they address.
class Loops {
public:
  /// Checks the inputs' shapes, and allocates the results.
  LogicalResult prepare(CoreOp op, Frame &frame);

  /// Visits every value of `indices` in row-major order, with the other indices
  /// as they are.
  void forEach(ArrayRef<unsigned> indices, function_ref<void()> visit);

  /// The elements at the current values of the indices.
  const Scalar &getInput(unsigned input) const {
    return inputs[input]->elements[getOffset(inputFactors[input])];
  }
  Scalar &getResult(unsigned result) {
    return results[result]->elements[getResultOffset(result)];
  }
  int64_t getResultOffset(unsigned result) const {
    return getOffset(resultFactors[result]);
  }

  Shape extents;
  Position values;
  SmallVector<Tensor *> results;

private:
  Shape getShape(const FactorMap &map) const;
  int64_t getOffset(ArrayRef<unsigned> factors) const;

  SmallVector<const Tensor *> inputs;
  SmallVector<SmallVector<unsigned>> inputFactors, resultFactors;
};

/// Runs the scalar region of a map.
class RegionRunner {
public:
  RegionRunner(Frame &frame, const Loops &loops) : frame(frame), loops(loops) {}

  Scalar computeElement(MapOp op);

private:
  SmallVector<Scalar, 3> get(ValueRange values) const;
  SmallVector<Scalar, 3> runBlock(Block &block);
  void runIf(scf::IfOp op);
  Scalar compute(OpResult result);

  Frame &frame;
  const Loops &loops;
  DenseMap<Value, Scalar> scalars;
  DenseMap<Value, std::pair<ScalarFunction, Format>> scalarFunctions;
};

} // namespace

Shape Loops::getShape(const FactorMap &map) const {
  Shape shape;
  for (const Factors &factors : map.getDims())
    shape.push_back(countElements(llvm::map_to_vector(
        factors, [&](unsigned index) { return extents[index]; })));
  return shape;
}

int64_t Loops::getOffset(ArrayRef<unsigned> factors) const {
  int64_t offset = 0;
  for (unsigned index : factors)
    offset = offset * extents[index] + values[index];
  return offset;
}

LogicalResult Loops::prepare(CoreOp op, Frame &frame) {
  extents = frame.getSizes(op.getExtents());
  values.assign(extents.size(), 0);
  if (llvm::any_of(extents, [](int64_t extent) { return extent < 0; }))
    return frame.fail(op.getLoc(), "a loop index has a negative extent: " +
                                       formatShape(extents));
  for (const Access &access : op.getAccesses()) {
    inputs.push_back(&frame.get(access.tensor));
    inputFactors.push_back(access.map.flatten());
    if (failed(frame.checkEqual(op.getLoc(), inputs.back()->shape,
                                getShape(access.map))))
      return failure();
  }
  for (OpResult result : op->getResults()) {
    const FactorMap &map = op.getResultMap(result.getResultNumber());
    results.push_back(frame.allocate(result, getShape(map)));
    resultFactors.push_back(map.flatten());
  }
  return failure(frame.hasFailed());
}

void Loops::forEach(ArrayRef<unsigned> indices, function_ref<void()> visit) {
  auto shape = llvm::map_to_vector(
      indices, [&](unsigned index) { return extents[index]; });
  forEachPosition(shape, [&](const Position &position) {
    for (auto [index, value] : llvm::zip(indices, position))
      values[index] = value;
    visit();
  });
}

SmallVector<Scalar, 3> RegionRunner::get(ValueRange values) const {
  SmallVector<Scalar, 3> found;
  for (Value value : values) {
    auto local = scalars.find(value);
    found.push_back(local != scalars.end() ? local->second
                                           : frame.get(value).elements.front());
  }
  return found;
}

Scalar RegionRunner::compute(OpResult result) {
  Operation *op = result.getOwner();
  if (auto index = dyn_cast<IndexOp>(op))
    return Scalar::ofInteger(loops.values[index.getIndex()]);
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && Format::of(constant.getType()))
    return makeConstant(constant.getValue());
  if (auto constant = dyn_cast<complex::ConstantOp>(op))
    return makeConstant(constant.getValue());
  if (auto read = dyn_cast<tensor::ExtractOp>(op))
    return extract(read, get(read.getIndices()), frame);
  SmallVector<Scalar, 3> operands = get(op->getOperands());
  if (isa<CheckedIndexOp>(op)) {
    frame.checkPosition(op->getLoc(), operands[0].integer, operands[1].integer);
    return operands[0];
  }
  auto &[scalarFunction, format] = scalarFunctions[result];
  if (!scalarFunction) {
    scalarFunction = getScalarFunction(result, frame);
    if (!scalarFunction)
      return {};
    format = *Format::of(result.getType());
  }
  return roundTo(scalarFunction(operands), format);
}

void RegionRunner::runIf(scf::IfOp op) {
  Scalar condition = get(op.getCondition()).front();
  Region &taken = condition.integer ? op.getThenRegion() : op.getElseRegion();
  if (taken.empty())
    return;
  for (auto [result, value] :
       llvm::zip(op.getResults(), runBlock(taken.front())))
    scalars[result] = openIf(condition.isOpen(), value);
}

/// Returns what the block yields, or nothing after a failure.
SmallVector<Scalar, 3> RegionRunner::runBlock(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      runIf(branch);
    } else {
      for (OpResult result : op.getResults())
        scalars.insert_or_assign(result, compute(result));
    }
    if (frame.hasFailed())
      return {};
  }
  return get(block.back().getOperands());
}

Scalar RegionRunner::computeElement(MapOp op) {
  for (BlockArgument argument : op.getBody()->getArguments())
    scalars[argument] = loops.getInput(argument.getArgNumber());
  SmallVector<Scalar, 3> yielded = runBlock(*op.getBody());
  return yielded.empty() ? Scalar() : yielded.front();
}

LogicalResult reference::run(MapOp op, Frame &frame) {
  Loops loops;
  if (failed(loops.prepare(op, frame)))
    return failure();
  RegionRunner runner(frame, loops);
  loops.forEach(op.getResultMap().flatten(),
                [&] { loops.getResult(0) = runner.computeElement(op); });
  return failure(frame.hasFailed());
}

namespace {

class ContractRunner {
public:
  ContractRunner(ContractOp op, Loops &loops, Frame &frame);

  void runPlain();
  void runScatter();
  void runRanking();
  void runShiftedSum();
  void runScan();

private:
  /// The product of the factors from `first` on, at the current indices.
  Scalar getTerm(unsigned first = 0) const;
  std::vector<Scalar> getTerms();

  ContractOp op;
  Loops &loops;
  Frame &frame;
  Reduction reduction;
  Reducer reducer;
  unsigned numFactors;
  /// Neither has the slot or an index that is scattered along.
  SmallVector<unsigned> kept, reduced;
};

} // namespace

ContractRunner::ContractRunner(ContractOp op, Loops &loops, Frame &frame)
    : op(op), loops(loops), frame(frame), reduction(op.getReduction()),
      reducer{reduction.combiner, loops.results[0]->format,
              reduction.isUnsigned},
      numFactors(op.getNumFactors()), kept(op.getResultMap().flatten()),
      reduced(op.getReducedIndices()) {
  llvm::erase_if(kept, [&](unsigned index) {
    return index == reduction.slot ||
           llvm::is_contained(reduction.scatter, index);
  });
}

Scalar ContractRunner::getTerm(unsigned first) const {
  SmallVector<Scalar, 4> factors;
  for (unsigned input = first; input < numFactors; ++input)
    factors.push_back(loops.getInput(input));
  return product(factors, reducer.format);
}

std::vector<Scalar> ContractRunner::getTerms() {
  std::vector<Scalar> terms;
  loops.forEach(reduced, [&] { terms.push_back(getTerm()); });
  return terms;
}

void ContractRunner::runPlain() {
  loops.forEach(kept, [&] { loops.getResult(0) = reducer.reduce(getTerms()); });
}

void ContractRunner::runScatter() {
  std::vector<Scalar> &elements = loops.results[0]->elements;
  std::vector<std::vector<Scalar>> terms(elements.size());
  bool isOpen = false;
  auto placeTerm = [&] {
    for (auto [number, index] : llvm::enumerate(reduction.scatter)) {
      const Scalar &position = loops.getInput(numFactors + number);
      if (!frame.checkPosition(op.getLoc(), position.integer,
                               loops.extents[index]))
        return;
      loops.values[index] = position.integer;
      isOpen |= position.isOpen();
    }
    terms[loops.getResultOffset(0)].push_back(getTerm());
  };
  loops.forEach(kept, [&] { loops.forEach(reduced, placeTerm); });
  for (auto [element, own] : llvm::zip_equal(elements, terms))
    element = openIf(isOpen, reducer.reduce(own));
}

void ContractRunner::runRanking() {
  int64_t count = reduction.slot ? loops.extents[*reduction.slot] : 1;
  loops.forEach(kept, [&] {
    SmallVector<Ranked> best = reducer.selectBest(getTerms(), count);
    for (int64_t place = 0; place < count; ++place) {
      if (reduction.slot)
        loops.values[*reduction.slot] = place;
      loops.getResult(0) = best[place].value;
      loops.getResult(1) = best[place].position;
    }
  });
}

void ContractRunner::runShiftedSum() {
  const Format &format = reducer.format;
  loops.forEach(op.getResultMap(1).flatten(), [&] {
    std::vector<Scalar> exponents;
    loops.forEach(reduced, [&] { exponents.push_back(loops.getInput(0)); });
    loops.getResult(1) = getShift(exponents, format);
  });
  loops.forEach(kept, [&] {
    std::vector<Scalar> terms;
    loops.forEach(reduced, [&] {
      Scalar weight = getWeight(loops.getInput(0), loops.getResult(1), format);
      terms.push_back(multiply(weight, getTerm(/*first=*/1), format));
    });
    loops.getResult(0) = sum(terms, format);
  });
}

void ContractRunner::runScan() {
  const Format &format = reducer.format;
  unsigned index = *reduction.scan;
  bool isShifted = reduction.combiner == Combiner::ShiftedSum;
  llvm::erase(kept, index);
  loops.forEach(kept, [&] {
    std::vector<Scalar> firsts, terms;
    loops.forEach(index, [&] {
      firsts.push_back(loops.getInput(0));
      terms.push_back(getTerm(/*first=*/isShifted ? 1 : 0));
    });
    loops.forEach(index, [&] {
      auto soFar = [&](ArrayRef<Scalar> all) {
        return getScanned(all, loops.values[index], reduction.isReversed);
      };
      if (!isShifted) {
        loops.getResult(0) = reducer.reduce(soFar(terms));
        return;
      }
      Scalar shift = loops.getResult(1) = getShift(soFar(firsts), format);
      std::vector<Scalar> weighted;
      for (auto [exponent, term] : llvm::zip(soFar(firsts), soFar(terms)))
        weighted.push_back(
            multiply(getWeight(exponent, shift, format), term, format));
      loops.getResult(0) = sum(weighted, format);
    });
  });
}

LogicalResult reference::run(ContractOp op, Frame &frame) {
  Loops loops;
  if (failed(loops.prepare(op, frame)))
    return failure();
  Shape reducedExtents;
  for (unsigned index : op.getReducedIndices())
    reducedExtents.push_back(loops.extents[index]);
  if (failed(frame.checkTermCount(op.getLoc(), reducedExtents)))
    return failure();
  std::optional<unsigned> scan = op.getScan();
  if (scan && loops.results[0]->elements.empty())
    return success();
  if (scan && failed(frame.checkScanLength(op.getLoc(), loops.extents[*scan])))
    return failure();
  ContractRunner runner(op, loops, frame);
  if (scan)
    runner.runScan();
  else if (!op.getReduction().scatter.empty())
    runner.runScatter();
  else if (isPlain(op.getCombiner()))
    runner.runPlain();
  else if (op.getCombiner() == Combiner::ShiftedSum)
    runner.runShiftedSum();
  else
    runner.runRanking();
  return failure(frame.hasFailed());
}
