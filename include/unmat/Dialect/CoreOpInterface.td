//===- CoreOpInterface.td - What map and contract share ----*- tablegen -*-===//

#ifndef UNMAT_DIALECT_COREOPINTERFACE_TD
#define UNMAT_DIALECT_COREOPINTERFACE_TD

include "mlir/IR/OpBase.td"

def Unmat_CoreOpInterface : OpInterface<"CoreOp"> {
  let cppNamespace = "::mlir::unmat";
  let description = [{
    An op over loop indices with explicit extents, whose inputs and results are
    addressed by factor maps. The inputs are its first operands.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::Operation::operand_range", "getInputs">,
    InterfaceMethod<"", "::mlir::Operation::operand_range", "getDynamicExtents">,
    InterfaceMethod<"", "::llvm::ArrayRef<int64_t>", "getStaticExtents">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getInputMaps">,
    InterfaceMethod<"", "::mlir::ArrayAttr", "getResultMaps">,
    InterfaceMethod<"", "::mlir::unmat::Pin", "getPin">,
    InterfaceMethod<"", "void", "setPin", (ins "::mlir::unmat::Pin":$pin)>
  ];
  let extraSharedClassDeclaration = [{
    unsigned getNumIndices() { return $_op.getStaticExtents().size(); }

    ::llvm::SmallVector<::mlir::OpFoldResult> getExtents() {
      return ::mlir::getMixedValues($_op.getStaticExtents(),
                                    $_op.getDynamicExtents(), $_op->getContext());
    }

    const FactorMap &getInputMap(unsigned input) {
      return ::llvm::cast<FactorMapAttr>($_op.getInputMaps()[input]).getValue();
    }

    const FactorMap &getResultMap(unsigned result = 0) {
      return ::llvm::cast<FactorMapAttr>($_op.getResultMaps()[result]).getValue();
    }

    ::llvm::SmallVector<Access> getAccesses() {
      ::llvm::SmallVector<Access> accesses;
      for (auto [position, input] : ::llvm::enumerate($_op.getInputs()))
        accesses.push_back({input, getInputMap(position)});
      return accesses;
    }

    /// The indices that the first result does not keep, in increasing order.
    ::llvm::SmallVector<unsigned> getReducedIndices() {
      ::llvm::SmallVector<unsigned> reduced;
      for (unsigned index = 0; index < getNumIndices(); ++index)
        if (!getResultMap().uses(index))
          reduced.push_back(index);
      return reduced;
    }
  }];
}

#endif // UNMAT_DIALECT_COREOPINTERFACE_TD
