//===- Explain.cpp - Plans a program and compares the two -----------------===//

#include "Measure.h"
#include "mlir/Pass/PassManager.h"
#include "unmat/Analysis/Policy.h"
#include "unmat/Dialect/SurfaceOps.h"
#include "unmat/ExecutionEngine/Compile.h"
#include "unmat/Planning/Storage.h"
#include "unmat/Transforms/Normalize/Inline.h"
#include "unmat/Transforms/Normalize/Passes.h"
#include "llvm/Support/ScopedPrinter.h"

using namespace mlir;
using namespace mlir::unmat;
using namespace mlir::unmat::report;
using Fate = Report::Fate;

static LogicalResult checkExplainable(func::FuncOp function) {
  for (Operation &op : function.getOps()) {
    if (isa<StreamOp, StripsOp>(op))
      return emitError(op.getLoc(), "this program is already planned; ask for "
                                    "the plan of the one that it came from");
    if (op.getNumSuccessors() != 0 ||
        (op.getNumRegions() != 0 && !isa<MapOp>(op)))
      return emitError(op.getLoc())
             << "cannot describe the plan of a program with " << op.getName()
             << ", whose work unmat does not count";
  }
  return success();
}

/// Refuses a plan that no call could run, whatever its sizes.
static LogicalResult checkRunnable(func::FuncOp plan) {
  SizeHints hints;
  auto evaluate = [&](Value value) { return hints.evaluate(value); };
  for (auto require : plan.getOps<RequireOp>())
    if (getConstantIntValue(require.getCondition()) == 0)
      return emitError(require.getLoc(), require.formatMessage(evaluate));
  return success();
}

/// Sets what follows from the written ops alone.
static void connectTensors(func::FuncOp function, const Origins &origins,
                           Report &report) {
  report.tensors.resize(origins.getTensors().size());
  for (auto [value, tensor] :
       llvm::zip_equal(origins.getTensors(), report.tensors)) {
    tensor.elementType = llvm::to_string(getElementTypeOrSelf(value));
    Operation *op = value.getDefiningOp();
    if (!op || op->hasTrait<OpTrait::ConstantLike>()) {
      tensor.fate = Fate::Input;
      continue;
    }
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (std::optional<unsigned> position = origins.getPosition(operand))
          tensor.operands.push_back(*position);
    });
  }
  for (Value result : function.front().getTerminator()->getOperands())
    if (Fate &fate = report.tensors[*origins.getPosition(result)].fate;
        fate != Fate::Input)
      fate = Fate::Result;
}

/// Makes `function` return all its tensors, in the order of `Origins`. Each
/// argument goes through an op, whose extents will be those that the program
/// implies.
static void returnEverything(func::FuncOp function) {
  SmallVector<Value> tensors(Origins(function).getTensors());
  Operation *terminator = function.front().getTerminator();
  OpBuilder builder(terminator);
  for (Value &tensor : tensors) {
    auto type = cast<RankedTensorType>(tensor.getType());
    if (isa<BlockArgument>(tensor))
      tensor = TransposeOp::create(builder, tensor.getLoc(), type, tensor,
                                   llvm::to_vector(llvm::seq(type.getRank())));
  }
  terminator->setOperands(tensors);
  function.setFunctionType(builder.getFunctionType(
      function.getArgumentTypes(), ValueRange(tensors).getTypes()));
  function.removeResAttrsAttr();
}

/// Sets the sizes of the written tensors and counts the written arithmetic, on
/// a copy that is normalised but not simplified.
static LogicalResult measureWritten(Program &program, func::FuncOp plan,
                                    Report &report) {
  OwningOpRef<ModuleOp> copy = program.getModule().clone();
  MLIRContext *context = copy->getContext();
  context->loadDialect<UnmatDialect>();
  func::FuncOp function = program.findEntry(*copy);
  // Small extents are static in the plan, and the others are its hints.
  SizeHints planned;
  for (BlockArgument argument : function.getArguments()) {
    unsigned number = argument.getArgNumber();
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    Attribute hint = plan.getArgAttr(number, UnmatDialect::kSizeHintAttrName);
    if (type && !type.hasStaticShape())
      hint = DenseI64ArrayAttr::get(
          context, planned.estimateShape(plan.getArgument(number)));
    if (hint)
      function.setArgAttr(number, UnmatDialect::kSizeHintAttrName, hint);
  }
  returnEverything(function);

  auto pm = PassManager::on<ModuleOp>(context);
  buildNormalizeStage(pm);
  // Both sides then count complex arithmetic in real operations.
  pm.addNestedPass<func::FuncOp>(createLegalizeTypesPass());
  if (failed(pm.run(*copy)))
    return failure();

  SizeHints hints;
  for (auto [value, tensor] : llvm::zip_equal(
           function.front().getTerminator()->getOperands(), report.tensors)) {
    llvm::append_range(tensor.shape, hints.estimateShape(value));
    tensor.bytes = hints.estimateBytes(value);
  }
  for (CoreOp op : function.getOps<CoreOp>())
    report.before.operations += countOperations(op, hints);
  return success();
}

/// An intermediate is large beside the largest tensor, which may be an input or
/// a result, or by the planner's standard. A view that takes no memory before
/// or after is so only if it broadcasts.
static void markLarge(Report &report) {
  constexpr double kShareOfLargest = 0.01;
  auto intermediates =
      llvm::make_filter_range(report.tensors, [](const Report::Tensor &tensor) {
        return tensor.fate != Fate::Input && tensor.fate != Fate::Result;
      });
  double largest = 0;
  for (const Report::Tensor &tensor : report.tensors)
    if (!tensor.isView)
      largest = std::max(largest, tensor.bytes);
  auto isPlainView = [&](const Report::Tensor &tensor) {
    return tensor.isView && tensor.fate == Fate::Eliminated &&
           !tensor.operands.empty() &&
           tensor.bytes <= report.tensors[tensor.operands.front()].bytes;
  };
  for (Report::Tensor &tensor : intermediates)
    tensor.isLarge = !isPlainView(tensor) &&
                     tensor.bytes >= std::min(largest * kShareOfLargest,
                                              policy::kLargeBytes);
}

static bool hasDynamicSize(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return !tensor || !tensor.hasStaticShape();
}

llvm::Expected<Report> unmat::explain(Program &program,
                                      std::optional<ArrayRef<InputType>> inputs,
                                      const CompileOptions &options) {
  llvm::Expected<Target> target = checkOptions(options);
  if (!target)
    return target.takeError();
  func::FuncOp entry = program.getEntry();
  if (llvm::Error error = program.diagnose([&] {
        return success(succeeded(inlineCalls(program.getModule())) &&
                       succeeded(checkExplainable(entry)));
      }))
    return error;

  Origins origins(entry);
  std::vector<Remark> remarks;
  ScopedDiagnosticHandler listener(entry.getContext(), [&](Diagnostic &remark) {
    remarks.push_back({remark.getLocation(), remark.str()});
  });
  Report report;
  report.options = options;
  report.options.remarks = true;
  report.isForGpu = target->isGpu();
  llvm::Expected<PlannedModule> plan =
      inputs ? planCall(program, *inputs, report.options)
             : planProgram(program, report.options);
  if (!plan)
    return plan.takeError();
  func::FuncOp planned = program.findEntry(**plan);

  report.entry = makePrintable(entry.getName());
  report.options.budget = makePrintable(options.budget);
  report.areSizesAssumed =
      !inputs && llvm::any_of(entry.getArgumentTypes(), hasDynamicSize);
  connectTensors(entry, origins, report);
  locateTensors(origins, program.getSource(), report);
  if (llvm::Error error = program.diagnose([&] {
        return success(succeeded(checkRunnable(planned)) &&
                       succeeded(measureWritten(program, planned, report)));
      }))
    return error;
  report.before.peakBytes = findEagerPeak(origins, report);
  describePlan(planned, *target, origins, remarks, report);
  markLarge(report);
  return report;
}
