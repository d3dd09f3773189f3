// RUN: unmat-opt %s --unmat-normalize --unmat-print-formulas -o /dev/null 2>&1 | FileCheck %s

func.func @main(%a: tensor<90x3xf32>, %b: tensor<3x70xf32>) -> tensor<70x90xf32> {
  %s = unmat.einsum "ik,kj->ji" %a, %b : (tensor<90x3xf32>, tensor<3x70xf32>) -> tensor<70x90xf32>
  %r = math.exp %s : tensor<70x90xf32>
  return %r : tensor<70x90xf32>
}

// CHECK: @main
// CHECK-NEXT:   F0(i0 < 90, i1 < 70) = sum(i2 < 3) of %arg0[i0, i2], %arg1[i2, i1]
// CHECK-NEXT:   F1(i0 < 90, i1 < 70) = exp(F0(i0, i1))
// CHECK-NEXT:   result [i0, i1] = F1(i1, i0)
