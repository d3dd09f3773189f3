// Without a budget, a plan is chosen by its time times the memory that it holds.
// RUN: split-file %s %t

// The logits would be faster to store, but not by as much as they would add to the memory.
// RUN: unmat-compile %t/head.mlir --emit=plan --cpu=x86-64-v3 | FileCheck %s --check-prefix=HEAD
// RUN: sed 's/2x512x/1x1024x/g' %t/head.mlir | unmat-compile - --emit=plan --cpu=x86-64-v3 \
// RUN:   | FileCheck %s --check-prefix=HEAD
// HEAD:     operations 237 G 23{{[78]}} G
// HEAD:     The workspace is {{([0-9.]+ K?B|1?[0-9]\.[0-9]+ MB)}}

// Each layer's hidden values take 1 GiB. Strips for one layer alone would leave the peak as it is.
// DEFINE: %{gpu} = unmat-compile --emit=plan --target=cuda --arch=sm_90 --cublas
// RUN: %{gpu} %t/layers.mlir | FileCheck %s --check-prefix=LAYERS
// LAYERS:         The workspace is {{[0-9.]+}} MB
// LAYERS-COUNT-4: operations in cuBLAS, on each of {{[0-9]+}} strips

// Small hidden values stay whole.
// RUN: sed s/65536x/1024x/g %t/layers.mlir | %{gpu} - \
// RUN:   | FileCheck %s --check-prefix=SMALL --implicit-check-not=strips
// SMALL-COUNT-4: operations in cuBLAS

// A budget gets strips too, and not a plan that recomputes the products.
// RUN: %{gpu} %t/layers.mlir --budget=400MB | FileCheck %s --check-prefix=BUDGET
// BUDGET: operations 8.80 T 8.80 T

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

//--- layers.mlir
!narrow = tensor<65536x2048xbf16>
!wide = tensor<65536x8192xbf16>
func.func @main(%x: !narrow, %up: tensor<2048x8192xbf16>, %down: tensor<8192x2048xbf16>) -> !narrow {
  %h = unmat.matmul %x, %up : (!narrow, tensor<2048x8192xbf16>) -> !wide
  %a = math.absf %h : !wide
  %y = unmat.matmul %a, %down : (!wide, tensor<8192x2048xbf16>) -> !narrow
  %g = unmat.matmul %y, %up : (!narrow, tensor<2048x8192xbf16>) -> !wide
  %b = math.absf %g : !wide
  %r = unmat.matmul %b, %down : (!wide, tensor<8192x2048xbf16>) -> !narrow
  return %r : !narrow
}
