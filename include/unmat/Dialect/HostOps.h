//===- HostOps.h - The graph of a host's ops ------------------------------===//

#ifndef UNMAT_DIALECT_HOSTOPS_H
#define UNMAT_DIALECT_HOSTOPS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"
#include "unmat/Dialect/CoreOps.h"

#define GET_OP_CLASSES
#include "unmat/Dialect/HostOps.h.inc"

#endif // UNMAT_DIALECT_HOSTOPS_H
