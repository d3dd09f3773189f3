//===- UnmatBase.td - The unmat dialect and its attributes -*- tablegen -*-===//

#ifndef UNMAT_DIALECT_UNMATBASE_TD
#define UNMAT_DIALECT_UNMATBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Unmat_Dialect : Dialect {
  let name = "unmat";
  let cppNamespace = "::mlir::unmat";
  let summary = "Tensor programs as arithmetic over indices";
  let description = [{
    *Surface ops* are what people write, with NumPy's meaning. Pointwise work is
    any `arith` or `math` op on tensors. `--unmat-normalize` lowers all of them
    to the two *core ops*, `unmat.map` and `unmat.contract`, on which every
    rewrite and the planner work. `complex` ops take no tensors, so they go in
    the region of an `unmat.map`.

    A function argument may carry `unmat.size_hint = array<i64: ...>`, its
    likely shape. Hints steer the plan, never what the program accepts.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::complex::ComplexDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let hasRegionArgAttrVerify = 1;
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kSizeHintAttrName = "unmat.size_hint";

  private:
    void registerCoreOps();
    void registerHostOps();
    void registerSurfaceOps();

  public:
  }];
}

class Unmat_Op<string mnemonic, list<Trait> traits = []>
    : Op<Unmat_Dialect, mnemonic, traits>;

def Unmat_FactorMapAttr : AttrDef<Unmat_Dialect, "FactorMap"> {
  let mnemonic = "factors";
  let summary = "The loop indices that make up each dimension of a tensor";
  let description = [{
    `#unmat.factors<[i, (j, k), ()]>` addresses a tensor of rank 3: its first
    dimension by `i`, its second by `j` and `k` in row-major order, and its
    third, of extent 1, by no index.
  }];
  let parameters = (ins AttrParameter<"::mlir::unmat::FactorMap", "",
                                      "const ::mlir::unmat::FactorMap &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def Unmat_FactorMapArrayAttr
    : TypedArrayAttrBase<Unmat_FactorMapAttr, "array of factor maps">;

def Unmat_Combiner : I32EnumAttr<"Combiner", "How a contraction merges its terms", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Product", 1, "product">,
  I32EnumAttrCase<"Max", 2, "max">,
  I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"ArgMax", 4, "argmax">,
  I32EnumAttrCase<"ArgMin", 5, "argmin">,
  I32EnumAttrCase<"Largest", 6, "largest">,
  I32EnumAttrCase<"Smallest", 7, "smallest">,
  I32EnumAttrCase<"ShiftedSum", 8, "shifted_sum">
]> {
  let cppNamespace = "::mlir::unmat";
}

def Unmat_Pin : I32Enum<"Pin", "How far the bits of a result are fixed", [
  I32EnumCase<"Free", 0, "free">,
  I32EnumCase<"Pinned", 1, "pinned">,
  I32EnumCase<"Copied", 2, "copied">,
  I32EnumCase<"Repeated", 3, "repeated">
]> {
  let cppNamespace = "::mlir::unmat";
}

def Unmat_PinProp : EnumProp<Unmat_Pin> {
  let defaultValue = "::mlir::unmat::Pin::Free";
  let readFromMlirBytecode = "return readPin($_reader, $_storage);";
}

def Unmat_ReduceKind : I32EnumAttr<"ReduceKind", "What a reduction or a scan computes", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Product", 1, "product">,
  I32EnumAttrCase<"Mean", 2, "mean">,
  I32EnumAttrCase<"Max", 3, "max">,
  I32EnumAttrCase<"Min", 4, "min">,
  I32EnumAttrCase<"Any", 5, "any">,
  I32EnumAttrCase<"All", 6, "all">,
  I32EnumAttrCase<"ArgMax", 7, "argmax">,
  I32EnumAttrCase<"ArgMin", 8, "argmin">,
  I32EnumAttrCase<"LogSumExp", 9, "logsumexp">
]> {
  let cppNamespace = "::mlir::unmat";
}

def Unmat_HostTrait : I32BitEnum<"HostTrait", "What a front end says of a host's op", [
  I32BitEnumCaseNone<"None", "none">,
  I32BitEnumCaseBit<"Input", 0, "input">,
  I32BitEnumCaseBit<"View", 1, "view">,
  I32BitEnumCaseBit<"Check", 2, "check">,
  I32BitEnumCaseBit<"Ordered", 3, "ordered">,
  I32BitEnumCaseBit<"Write", 4, "write">,
  I32BitEnumCaseBit<"Overwritten", 5, "overwritten">,
  I32BitEnumCaseBit<"Backward", 6, "backward">,
  I32BitEnumCaseBit<"Kept", 7, "kept">,
  I32BitEnumCaseBit<"Checkpoint", 8, "checkpoint">,
  I32BitEnumCaseBit<"Smooth", 9, "smooth">,
  I32BitEnumCaseBit<"Exact", 10, "exact">,
  I32BitEnumCaseBit<"Composite", 11, "composite">,
  I32BitEnumCaseBit<"Tuned", 12, "tuned">,
  I32BitEnumCaseBit<"Streaming", 13, "streaming">,
  I32BitEnumCaseBit<"Hiding", 14, "hiding">,
  I32BitEnumCaseBit<"Needed", 15, "needed">,
  I32BitEnumCaseBit<"Shared", 16, "shared">
]> {
  let cppNamespace = "::mlir::unmat";
  let separator = ", ";
}

def Unmat_HostTraitsProp : EnumProp<Unmat_HostTrait> {
  let defaultValue = "::mlir::unmat::HostTrait::None";
}

def Unmat_HostMark : I32BitEnum<"HostMark", "What the compiler decides of a host's op", [
  I32BitEnumCaseNone<"None", "none">,
  I32BitEnumCaseBit<"Recomputed", 0, "recomputed">,
  I32BitEnumCaseBit<"Large", 1, "large">,
  I32BitEnumCaseBit<"Saved", 2, "saved">,
  I32BitEnumCaseBit<"Pinned", 3, "pinned">,
  I32BitEnumCaseBit<"Repeated", 4, "repeated">,
  I32BitEnumCaseBit<"Compiled", 5, "compiled">,
  I32BitEnumCaseBit<"Open", 6, "open">,
  I32BitEnumCaseBit<"Inspect", 7, "inspect">,
  I32BitEnumCaseBit<"Compact", 8, "compact">,
  I32BitEnumCaseBit<"Early", 9, "early">
]> {
  let cppNamespace = "::mlir::unmat";
  let separator = ", ";
}

def Unmat_HostMarksProp : EnumProp<Unmat_HostMark> {
  let defaultValue = "::mlir::unmat::HostMark::None";
}

#endif // UNMAT_DIALECT_UNMATBASE_TD
