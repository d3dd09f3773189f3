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

#endif // UNMAT_DIALECT_UNMATBASE_TD
