// Without a budget, a plan is chosen by its time times the memory that it holds.
// RUN: split-file %s %t

// The logits would be faster to store, but not by as much as they would add to the memory.
// RUN: unmat-compile %t/head.mlir --emit=plan --cpu=x86-64-v3 | FileCheck %s --check-prefix=HEAD
// RUN: sed 's/2x512x/1x1024x/g' %t/head.mlir | unmat-compile - --emit=plan --cpu=x86-64-v3 \
// RUN:   | FileCheck %s --check-prefix=HEAD
// HEAD:     operations 237 G 23{{[78]}} G
// HEAD:     The workspace is {{([0-9.]+ K?B|1?[0-9]\.[0-9]+ MB)}}

// Recomputing this product for each tile of the next would take many times as long, so it stays
// whole if it is small, and is computed in strips if it is large.
// RUN: unmat-opt %t/chain.mlir --unmat-stream 2>&1 | FileCheck %s --check-prefix=LARGE
// RUN: sed s/65536x/512x/g %t/chain.mlir | unmat-opt --unmat-stream 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SMALL --implicit-check-not=strips
// LARGE-NOT: stored whole
// LARGE:     func.func
// SMALL:     func.func

//--- head.mlir
!hidden = tensor<2x512x768xf32>
!weight = tensor<50257x768xf32>
!logits = tensor<2x512x50257xf32>
func.func @main(%h: !hidden, %w: !weight) -> (!hidden, !weight) {
  %logits = unmat.einsum "bid,jd->bij" %h, %w : (!hidden, !weight) -> !logits
  %g = math.exp %logits : !logits
  %dh = unmat.einsum "bij,jd->bid" %g, %w : (!logits, !weight) -> !hidden
  %dw = unmat.einsum "bij,bid->jd" %g, %h : (!logits, !hidden) -> !weight
  return %dh, %dw : !hidden, !weight
}

//--- chain.mlir
func.func @main(%x: tensor<65536x4096xf32>, %w: tensor<4096x4096xf32>) -> tensor<65536x4096xf32> {
  %h = unmat.matmul %x, %w : (tensor<65536x4096xf32>, tensor<4096x4096xf32>) -> tensor<65536x4096xf32>
  %a = math.absf %h : tensor<65536x4096xf32>
  %r = unmat.matmul %a, %w : (tensor<65536x4096xf32>, tensor<4096x4096xf32>) -> tensor<65536x4096xf32>
  return %r : tensor<65536x4096xf32>
}
