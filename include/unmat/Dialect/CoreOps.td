//===- CoreOps.td - The ops that rewrites and plans use ----*- tablegen -*-===//

#ifndef UNMAT_DIALECT_COREOPS_TD
#define UNMAT_DIALECT_COREOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "unmat/Dialect/CoreOpInterface.td"
include "unmat/Dialect/UnmatBase.td"

class Unmat_CoreOp<string mnemonic, list<Trait> traits = []>
    : Unmat_Op<mnemonic, traits # [AttrSizedOperandSegments, NoMemoryEffect,
                                   Unmat_CoreOpInterface]> {
  dag indexing = (ins Variadic<AnyRankedTensor>:$inputs,
                      Variadic<Index>:$dynamic_extents,
                      DenseI64ArrayAttr:$static_extents,
                      Unmat_FactorMapArrayAttr:$input_maps,
                      Unmat_FactorMapArrayAttr:$result_maps,
                      Unmat_PinProp:$pin);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Unmat_MapOp : Unmat_CoreOp<"map", [SingleBlock]> {
  let summary = "Computes each element by a scalar region";
  let description = [{
    The op lists its loop indices with their extents, then how each input and
    the result are addressed from them. The result names every index once.

    The region takes one element of each input. It holds scalar `arith`, `math`
    and `complex` ops, `scf.if`, `unmat.index` and `unmat.checked_index`. It may
    use scalars from outside, and gather with `tensor.extract`, whose position
    must be in range wherever it runs.

    A keyword after the op's name fixes the bits of a float result.
    `--unmat-normalize` pins what a comparison, a rounding or a selection in the
    same function depends on. A front end adds what only it can know.

    | Keyword | Says | Effect |
    |---|---|---|
    | `pinned` | The last bits of the result decide something. | The arithmetic of the region stays as written, and every reader gets the same bits. |
    | `copied` | Another op computes parts of the result, and the two may cancel. | The same, and a contraction keeps its written terms and merges them in a fixed order. |
    | `repeated` | Another op or function computes the result too, and it decides something. | The same, and a contraction also avoids a GPU's tensor cores. |

    ```mlir
    %tiled = unmat.map (i: %count, j: 3) %x[j] -> [(i, j)]
        : (tensor<3xf32>) -> tensor<?xf32> {
    ^bb0(%element: f32):
      unmat.yield %element : f32
    }
    ```
  }];
  let arguments = indexing;
  let results = (outs AnyRankedTensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let builders = [
    // `body` gets an element of each input and returns the result's element.
    OpBuilder<(ins "::llvm::ArrayRef<::mlir::OpFoldResult>":$extents,
                   "::llvm::ArrayRef<Access>":$accesses,
                   "const FactorMap &":$resultMap,
                   "::llvm::function_ref<::mlir::Value(::mlir::OpBuilder &, "
                   "::mlir::Location, ::mlir::ValueRange)>":$body)>
  ];
  let extraClassDeclaration = [{
    ::mlir::Value getYieldedValue();
    /// Whether the op only moves the elements of its one input.
    bool isView();
  }];
  let hasRegionVerifier = 1;
}

def Unmat_ContractOp : Unmat_CoreOp<"contract"> {
  let summary = "Reduces the product of its inputs";
  let description = [{
    A *term* is the product of one element of each input, from left to right.
    The combiner merges the terms over the indices that the first result omits.
    An index may appear in no input. The op may be `pinned`, `copied` or
    `repeated`, as `unmat.map` may.

    | Combiner | Results |
    |---|---|
    | `sum`, `product` | The sum or the product. Integers wrap; on `i1` they are *any* and *all*. |
    | `max`, `min` | The extreme. NaN wins. With no terms, the combiner's identity. |
    | `argmax`, `argmin` | The extreme, and its `i64` position: row-major over the reduced indices, in the order of their declaration. NaN wins, and ties go to the first. |
    | `largest`, `smallest` | The best terms, best first along the `slot` index, and their positions. NaN is larger than everything, and ties go to the first. No input uses the slot index, whose extent is at most the number of terms. |
    | `shifted_sum` | With `s` the first input and `g` the product of the others: the sum of `exp(s - m) * g`, and `m`, the largest `s` that is not NaN, clamped to the finite values. `m` keeps only the indices that `s` uses. |

    Integers compare as signed unless the op is `unsigned`; `i1` never does.

    `scatter(n, ...)` names kept indices that no input uses. As many trailing
    inputs, of `i64`, are then positions instead of factors: a term counts only
    where each such index equals its position, which must be in range. It goes
    with `sum`, `product`, `max` and `min`.

    With `scan(n)` the op keeps every index, and each element merges the terms
    from the start of `n` up to its own, or from its own to the end if the scan
    is `reversed`. It goes with `sum`, `product`, `max`, `min` and `shifted_sum`,
    whose `m` is then the running maximum.

    ```mlir
    %product = unmat.contract sum (i: %rows, j: 2, k: 5) %a[i, k], %b[k, j] -> [i, j]
        : (tensor<?x5xf32>, tensor<5x2xf32>) -> tensor<?x2xf32>
    %histogram = unmat.contract sum (i: 10, j: 99) scatter(i) %weight[j], %bin[j] -> [i]
        : (tensor<99xf32>, tensor<99xi64>) -> tensor<10xf32>
    %states = unmat.contract sum (t: 99, i: 4, j: 4) scan(t) %k[t, i], %v[t, j] -> [t, i, j]
        : (tensor<99x4xf32>, tensor<99x4xf32>) -> tensor<99x4x4xf32>
    ```
  }];
  let arguments = !con(indexing, (ins Unmat_Combiner:$combiner,
                                      UnitAttr:$is_unsigned,
                                      OptionalAttr<I32Attr>:$slot,
                                      OptionalAttr<DenseI32ArrayAttr>:$scatter,
                                      OptionalAttr<I32Attr>:$scan,
                                      UnitAttr:$reversed));
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let builders = [
    // `resultMap` is that of the first result; a second one follows from it.
    OpBuilder<(ins "const Reduction &":$reduction,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$extents,
                   "::llvm::ArrayRef<Access>":$accesses,
                   "const FactorMap &":$resultMap)>
  ];
  let extraClassDeclaration = [{
    Reduction getReduction();
    /// The number of inputs that are multiplied: all but scatter positions.
    unsigned getNumFactors();
    ::mlir::Type getElementType();
  }];
}

def Unmat_IndexOp : Unmat_Op<"index", [Pure]> {
  let summary = "The value of a loop index of the enclosing map";
  let description = [{
    ```mlir
    %second = unmat.index 1
    ```
  }];
  let arguments = (ins I32Attr:$index);
  let results = (outs Index:$result);
  let assemblyFormat = "$index attr-dict";
  let hasVerifier = 1;
}

def Unmat_CheckedIndexOp : Unmat_Op<"checked_index", [NoMemoryEffect]> {
  let summary = "A position from the user's data, checked against an extent";
  let description = [{
    Returns `position` when `0 <= position < extent`. Otherwise the run fails
    with this op's location. A position that no result depends on need not be
    checked.

    ```mlir
    %row = unmat.checked_index %position, %rows
    ```
  }];
  let arguments = (ins Index:$position, Index:$extent);
  let results = (outs Index:$result);
  let assemblyFormat = "$position `,` $extent attr-dict";
}

def Unmat_RequireOp : Unmat_Op<"require", [MemoryEffects<[MemWrite]>]> {
  let summary = "A condition on extents, checked before anything runs";
  let description = [{
    In the message, `{0}`, `{1}` and so on stand for the values that follow it.

    ```mlir
    unmat.require %equal, "inner extents differ: {0} and {1}" (%left, %right)
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<Index>:$values);
  let assemblyFormat = "$condition `,` $message (` ` `(` $values^ `)`)? attr-dict";
  let extraClassDeclaration = [{
    /// The message, with `?` for each value that `evaluate` does not know.
    std::string formatMessage(
        ::llvm::function_ref<std::optional<int64_t>(::mlir::Value)> evaluate);
  }];
  let hasCanonicalizeMethod = 1;
}

def Unmat_StreamOp : Unmat_Op<"stream", [NoMemoryEffect, SingleBlock]> {
  let summary = "A group of core ops that runs one tile at a time";
  let description = [{
    Only the yielded values are ever whole in memory. The op means what its
    region means; its attributes are the plan, and any plan gives the same
    values up to the order of sums.

    The *axes* of a group are its ops' loop indices, joined wherever one op
    reads another, and numbered as a walk from the yielded values meets them.
    `tiles` has a tile size for each axis. Vector lanes run along the axis
    `lanes`, in each op that is not unrolled along it. `split 1 into 8` cuts that reduced axis into at most eight chunks,
    which run in parallel and whose partial results are merged in order. If
    other results keep that axis and reduce a second one, there are no partial
    results: the chunks take the tiles of the second axis in rotation, and every
    result accumulates in place. Sums along the `ordered` axes add their terms
    one by one, never across lanes, so that an op which several streams
    recompute has the same bits in each.

    `bounded` first finds the least and the greatest value in each block of the
    tensors that a mask is made of, and skips the tiles that these hide. `search`
    sorts the two longest axes, and takes for each row only the blocks of terms
    that can change its results. It does so if a sample of the rows shows that
    to be faster than the tiles of the plan. Before that, `series` tries to expand
    the exponential of a sum, if the data lets that be as accurate and faster. With
    `always`, neither asks whether it is faster.

    `library` leaves the stream, which must be one matrix product, to cuBLAS.
    Inside `unmat.strips`, and only there, `strips` has the length of a strip
    along each axis, or 0 where the axis is not cut.

    ```mlir
    %r = unmat.stream tiles [64, 2, 512, 5] lanes 0 -> tensor<?x2xf32> {
      ...
      unmat.yield %product : tensor<?x2xf32>
    }
    ```
  }];
  let arguments = (ins DenseI64ArrayAttr:$tiles, OptionalAttr<I32Attr>:$lanes,
                       OptionalAttr<I32Attr>:$split,
                       DefaultValuedAttr<ConfinedAttr<I32Attr, [IntPositive]>, "1">:$chunks,
                       OptionalAttr<DenseI32ArrayAttr>:$ordered,
                       OptionalAttr<DenseI64ArrayAttr>:$strips, UnitAttr:$library,
                       UnitAttr:$bounded, UnitAttr:$search, UnitAttr:$series,
                       UnitAttr:$always);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`library` $library^)? (`strips` $strips^)? `tiles` $tiles (`lanes` $lanes^)?
    (`split` $split^ `into` $chunks)? (`ordered` $ordered^)?
    (`bounded` $bounded^)? (`search` $search^)? (`series` $series^)? (`always` $always^)?
    `->` type($results) attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Unmat_StripsOp : Unmat_Op<"strips", [NoMemoryEffect, SingleBlock]> {
  let summary = "A loop that runs several streams on one strip at a time";
  let description = [{
    The op means what its region means. Its streams cut the same axes into
    strips, and all of them run on one strip before any runs on the next. A
    result of a stream that the loop does not yield is a *panel*: only its
    current strip is ever in memory. A yielded result either keeps a cut axis,
    and is written a strip at a time, or is a reduction along it, which the
    strips accumulate and no stream in the loop may read.

    ```mlir
    %out = unmat.strips -> tensor<4096x64xf32> {
      %scores = unmat.stream strips [128, 0, 0] tiles [64, 512, 64]
          -> tensor<4096x32768xf32> {
        ...
      }
      %rows = unmat.stream strips [128, 0, 0] tiles [64, 64, 512]
          -> tensor<4096x64xf32> {
        ...
      }
      unmat.yield %rows : tensor<4096x64xf32>
    }
    ```
  }];
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`->` type($results) attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Unmat_YieldOp : Unmat_Op<"yield", [Pure, Terminator,
    ParentOneOf<["MapOp", "StreamOp", "StripsOp", "GraphOp"]>]> {
  let summary = "Ends the region of a map, a stream, a loop over strips or a graph";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // UNMAT_DIALECT_COREOPS_TD
