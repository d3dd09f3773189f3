// RUN: unmat-opt %s --unmat-normalize --unmat-reassociate | FileCheck %s

// (A @ B) @ v becomes A @ (B @ v), in f64.
func.func @main(%a: tensor<900x64xf32>, %b: tensor<64x700xf32>, %v: tensor<700xf32>)
    -> tensor<900xf32> {
  %p = unmat.matmul %a, %b : (tensor<900x64xf32>, tensor<64x700xf32>) -> tensor<900x700xf32>
  %r = unmat.matmul %p, %v : (tensor<900x700xf32>, tensor<700xf32>) -> tensor<900xf32>
  return %r : tensor<900xf32>
}

// CHECK: %2 = unmat.contract sum (i: 64, j: 700) %0[i, j], %1[j] -> [i] {{.*}} -> tensor<64xf64>
// CHECK: %4 = unmat.contract sum (i: 900, j: 64) %2[j], %3[i, j] -> [i] {{.*}} -> tensor<900xf64>
// CHECK: return %5 : tensor<900xf32>
