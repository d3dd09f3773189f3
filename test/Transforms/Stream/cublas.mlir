// Which products the planner leaves to cuBLAS, and what it stores for that.
// RUN: unmat-opt %s --unmat-normalize --unmat-shift-sums --unmat-legalize-types --cse \
// RUN:   --unmat-stream=cpu=sm_90+cublas | FileCheck %s
// RUN: unmat-opt %s --unmat-normalize --unmat-legalize-types --unmat-stream=cpu=sm_90 \
// RUN:   | FileCheck %s --check-prefix=WITHOUT --implicit-check-not=library
// WITHOUT: unmat.stream

!wide = tensor<4096x4096xbf16>

// With thousands of terms, it pays to store what goes in and what comes out.
// CHECK-LABEL: @between_maps
// CHECK:       unmat.stream tiles
// CHECK:         math.absf
// CHECK:       unmat.stream library {{.*}} -> tensor<4096x4096xbf16>
// CHECK:       unmat.stream tiles
// CHECK:         math.exp
func.func @between_maps(%a: !wide, %b: !wide) -> !wide {
  %x = math.absf %a : !wide
  %p = unmat.matmul %x, %b : (!wide, !wide) -> !wide
  %r = math.exp %p : !wide
  return %r : !wide
}

// Scores of 64 terms would take longer to store than cuBLAS could save.
// CHECK-LABEL: @few_terms
// CHECK-NOT:   library
func.func @few_terms(%q: tensor<8192x64xbf16>, %k: tensor<8192x64xbf16>) -> tensor<8192x64xbf16> {
  %s = unmat.einsum "id,jd->ij" %q, %k : (tensor<8192x64xbf16>, tensor<8192x64xbf16>) -> tensor<8192x8192xbf16>
  %e = math.exp %s : tensor<8192x8192xbf16>
  %r = unmat.matmul %e, %k : (tensor<8192x8192xbf16>, tensor<8192x64xbf16>) -> tensor<8192x64xbf16>
  return %r : tensor<8192x64xbf16>
}

// Large scores and their absolute values are both panels. Strips of rows would need a wide copy of
// all of %dw, so they cut the columns, and %dh is rounded after the loop.
// CHECK-LABEL: @large_scores
// CHECK:       unmat.strips -> tensor<131072x2048xbf16>, tensor<4096x2048xf32>
// CHECK:         unmat.stream library strips [0, {{[0-9]+}}, 0] {{.*}} -> tensor<4096x131072xbf16>
// CHECK:         unmat.stream strips {{.*}} -> tensor<4096x131072xbf16>
// CHECK-COUNT-2: unmat.stream library strips
// CHECK:       unmat.stream tiles {{.*}} -> tensor<4096x2048xbf16>
func.func @large_scores(%h: tensor<4096x2048xbf16>, %w: tensor<131072x2048xbf16>)
    -> (tensor<131072x2048xbf16>, tensor<4096x2048xbf16>) {
  %s = unmat.einsum "id,jd->ij" %h, %w : (tensor<4096x2048xbf16>, tensor<131072x2048xbf16>) -> tensor<4096x131072xbf16>
  %g = math.absf %s : tensor<4096x131072xbf16>
  %dw = unmat.einsum "ij,id->jd" %g, %h : (tensor<4096x131072xbf16>, tensor<4096x2048xbf16>) -> tensor<131072x2048xbf16>
  %dh = unmat.matmul %g, %w : (tensor<4096x131072xbf16>, tensor<131072x2048xbf16>) -> tensor<4096x2048xbf16>
  return %dw, %dh : tensor<131072x2048xbf16>, tensor<4096x2048xbf16>
}

// The first result is written with its rows apart, which is changed so that the second product can
// sum over them.
// CHECK-LABEL:   @scattered_rows
// CHECK:         unmat.stream library {{.*}} -> tensor<4x1024x4096xf32>
// CHECK:         unmat.stream library
func.func @scattered_rows(%x: tensor<4x1024x2048xf32>, %w: tensor<4096x2048xf32>) -> tensor<4096x2048xf32> {
  %y = unmat.contract sum (b: 4, f: 4096, i: 1024, e: 2048) %w[f, e], %x[b, i, e] -> [b, f, i]
      : (tensor<4096x2048xf32>, tensor<4x1024x2048xf32>) -> tensor<4x4096x1024xf32>
  %r = unmat.contract sum (f: 4096, e: 2048, b: 4, i: 1024) %y[b, f, i], %x[b, i, e] -> [f, e]
      : (tensor<4x4096x1024xf32>, tensor<4x1024x2048xf32>) -> tensor<4096x2048xf32>
  return %r : tensor<4096x2048xf32>
}

// Another function computes the same product, and must get the same bits.
// CHECK-LABEL: @repeated
// CHECK-NOT:   library
func.func @repeated(%a: tensor<4096x4096xf32>) -> tensor<4096x4096xf32> {
  %r = unmat.contract repeated sum (i: 4096, j: 4096, k: 4096) %a[i, k], %a[k, j] -> [i, j]
      : (tensor<4096x4096xf32>, tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return %r : tensor<4096x4096xf32>
}

// CHECK-LABEL: @small
// CHECK-NOT:   library
func.func @small(%a: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %r = unmat.matmul %a, %a : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %r : tensor<64x64xf32>
}

// CHECK-LABEL: @integers
// CHECK-NOT:   library
func.func @integers(%a: tensor<4096x4096xi32>) -> tensor<4096x4096xi32> {
  %r = unmat.matmul %a, %a : (tensor<4096x4096xi32>, tensor<4096x4096xi32>) -> tensor<4096x4096xi32>
  return %r : tensor<4096x4096xi32>
}

// No matrix has a stride of one element here.
// CHECK-LABEL: @batch_last
// CHECK-NOT:   library
func.func @batch_last(%a: tensor<1024x1024x8xf32>) -> tensor<1024x1024x8xf32> {
  %r = unmat.einsum "ikb,kjb->ijb" %a, %a : (tensor<1024x1024x8xf32>, tensor<1024x1024x8xf32>) -> tensor<1024x1024x8xf32>
  return %r : tensor<1024x1024x8xf32>
}

// Another op computes parts of this product, and in f32 both must add their terms in one order.
// CHECK-LABEL: @copied
// CHECK-NOT:   library
func.func @copied(%a: tensor<4096x4096xf32>) -> tensor<4096x4096xf32> {
  %r = unmat.contract copied sum (i: 4096, j: 4096, k: 4096) %a[i, k], %a[k, j] -> [i, j]
      : (tensor<4096x4096xf32>, tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return %r : tensor<4096x4096xf32>
}

// cuBLAS could take this diagonal only after both factors were stored in f32.
// CHECK-LABEL: @narrow_diagonal
// CHECK-NOT:   library
func.func @narrow_diagonal(%a: tensor<4096x4096x4096xbf16>, %b: !wide) -> !wide {
  %r = unmat.einsum "iik,kj->ij" %a, %b : (tensor<4096x4096x4096xbf16>, !wide) -> !wide
  return %r : !wide
}
