//===- Passes.td - The passes that the back ends share --------------------===//

#ifndef UNMAT_CODEGEN_COMMON_PASSES_TD
#define UNMAT_CODEGEN_COMMON_PASSES_TD

include "unmat/PassBase.td"

def UnmatBufferize : Unmat_Pass<"unmat-bufferize", "::mlir::ModuleOp"> {
  let summary = "Give tiles buffers, and let no loop carry one";
  let description = [{
    Runs upstream's one-shot bufferization, with row-major arguments and
    results. It then removes memrefs from loops and branches, and the copies of
    slices onto themselves. A result that is not an allocation of its own is
    copied to one.
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect"
  ];
}

def UnmatPrintTiles : Unmat_Pass<"unmat-print-tiles", "::mlir::ModuleOp"> {
  let summary = "Print each tile as the back ends see it";
  let description = [{
    After `--unmat-bufferize`, prints to standard error the loops of each
    `linalg` op, and each scalar of its body with the loops along which it
    changes. An address is a stride for each loop, and `?` is a value that is
    known only at run time. It changes nothing.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect"
  ];
}

def UnmatLegalizeArith : Unmat_Pass<"unmat-legalize-arith"> {
  let summary = "Define arithmetic for every input, without library calls";
  let description = [{
    A division or remainder by zero gives 0, and the least integer divided by -1
    wraps. A shift by the width or more shifts every bit out. A conversion to an
    integer saturates, and takes NaN to 0. Conversions to and from 16-bit floats
    round once, to nearest even, and use integer ops where the processor has no
    instruction. Fast-math and overflow flags are dropped.
  }];
  let options = [Unmat_CpuOption];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def UnmatConvertToLLVM : Unmat_Pass<"unmat-convert-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Convert what a back end leaves to the LLVM dialect";
  let description = [{
    Applies upstream's conversions for `scf`, `cf`, `func`, `arith`, `math`,
    `complex`, `vector` and `ub`. It is an error if any other op is left, apart
    from `nvvm` and the `gpu.module`.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect"
  ];
}

#endif // UNMAT_CODEGEN_COMMON_PASSES_TD
