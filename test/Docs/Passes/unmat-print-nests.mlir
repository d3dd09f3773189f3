// RUN: unmat-opt %s --unmat-print-nests -o /dev/null 2>&1 | FileCheck %s

func.func @main(%x: tensor<64x900xf32>) -> tensor<64xf32> {
  %r = unmat.stream tiles [16, 128] lanes 1 split 1 into 4 -> tensor<64xf32> {
    %s = unmat.contract max (i: 64, j: 900) %x[i, j] -> [i] : (tensor<64x900xf32>) -> tensor<64xf32>
    unmat.yield %s : tensor<64xf32>
  }
  return %r : tensor<64xf32>
}

// CHECK: stream 1
// CHECK-NEXT:   a0 < 64, in tiles of 16
// CHECK-NEXT:   a1 < 900, in tiles of 128
// CHECK-NEXT:   n0[a0, a1] = load
// CHECK-NEXT:   n1[a0] = reduce max [a1] of n0
// CHECK-NEXT:   n2[a0] = store of n1
// CHECK-NEXT:   in parallel, for each tile of [a0] and up to 4 chunks of a1
// CHECK-NEXT:     scratch n1[a0]: 16xf32
// CHECK-NEXT:     reset n1
// CHECK-NEXT:     for each tile of a1 in the chunk
// CHECK-NEXT:       compute n1 over [a0, a1], lanes a1; in registers n0
// CHECK-NEXT:     compute n2 over [a0], lanes a0; from scratch n1
