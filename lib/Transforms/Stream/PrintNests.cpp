//===- PrintNests.cpp - Shows the loops of each stream --------------------===//

#include "unmat/Planning/Plan.h"
#include "unmat/Transforms/Stream/Passes.h"

namespace mlir::unmat {
#define GEN_PASS_DEF_UNMATPRINTNESTS
#include "unmat/Transforms/Stream/Passes.h.inc"
} // namespace mlir::unmat

using namespace mlir;
using namespace mlir::unmat;

namespace {

struct PrintNests : unmat::impl::UnmatPrintNestsBase<PrintNests> {
  using Base::Base;

  void runOnOperation() override {
    std::optional<Target> target = Target::lookUp(cpu);
    if (!target) {
      emitError(getOperation().getLoc()) << describeBadCpu(cpu);
      return signalPassFailure();
    }
    if (failed(checkIsPlanned(getOperation())))
      return signalPassFailure();
    SizeHints hints;
    unsigned count = 0;
    WalkResult walk = getOperation().walk([&](StreamOp stream) -> WalkResult {
      std::unique_ptr<Group> group = Group::build(stream, *target, hints);
      std::unique_ptr<Nest> nest =
          group ? Nest::build(*group, Schedule::of(stream), *target) : nullptr;
      if (!nest)
        return stream.emitOpError("has a plan that does not suit its ops on ")
               << cpu;
      llvm::errs() << "stream " << ++count << "\n";
      nest->print(llvm::errs());
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};

} // namespace
