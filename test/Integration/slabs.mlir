// Products whose packed operand lies in slabs, with whole and partial tiles. The plans are fixed,
// so that the scratch is large enough.
// RUN: unmat-check %s --values=grid --sizes=83
// RUN: unmat-opt %s --unmat-lower-streams | FileCheck %s

// CHECK-LABEL: func @straight
// CHECK: tensor.empty() : tensor<160x48xf32>
func.func @straight(%a: tensor<38x160xf32>, %b: tensor<160x90xf32>) -> tensor<38x90xf32> {
  %r = unmat.stream tiles [38, 48, 160] lanes 1 -> tensor<38x90xf32> {
    %product = unmat.contract sum (i: 38, j: 90, k: 160) %a[i, k], %b[k, j] -> [i, j]
        : (tensor<38x160xf32>, tensor<160x90xf32>) -> tensor<38x90xf32>
    unmat.yield %product : tensor<38x90xf32>
  }
  return %r : tensor<38x90xf32>
}

// CHECK-LABEL: func @transposed
// CHECK: tensor.empty() : tensor<70x{{64|72}}xf64>
func.func @transposed(%a: tensor<?x70xf64>, %b: tensor<?x70xf64>) -> tensor<?x?xf64> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?x70xf64>
  %n = tensor.dim %b, %c0 : tensor<?x70xf64>
  %r = unmat.stream tiles [64, 64, 70] lanes 1 -> tensor<?x?xf64> {
    %product = unmat.contract sum (i: %m, j: %n, k: 70) %a[i, k], %b[j, k] -> [i, j]
        : (tensor<?x70xf64>, tensor<?x70xf64>) -> tensor<?x?xf64>
    unmat.yield %product : tensor<?x?xf64>
  }
  return %r : tensor<?x?xf64>
}
