// RUN: unmat-opt %s --unmat-lower-streams | FileCheck %s
// RUN: unmat-check %s --values=grid

// The first product has its lanes along the rows of %keys, and the second along
// the columns. Each reads a tile of its own, which is made outside the sweep.
// CHECK-LABEL: @two_products
// CHECK: math.absf
// CHECK-NOT: scf.for
// CHECK: linalg.generic {{.*}} ins(%{{.*}} : tensor<?x24xf32>) outs(%{{.*}} : tensor<24x?xf32>)
// CHECK-NEXT: ^bb0(%[[ELEMENT:[a-z_0-9]*]]: f32
// CHECK-NEXT: linalg.yield %[[ELEMENT]]
// CHECK: scf.for
// CHECK: math.fma
func.func @two_products(%q: tensor<70x24xf32>, %k: tensor<45x24xf32>) -> (tensor<70x24xf32>, tensor<45x24xf32>) {
  %result:2 = unmat.stream tiles [16, 24, 16, 24] lanes 1 split 0 into 2 ordered [1]
      -> tensor<70x24xf32>, tensor<45x24xf32> {
    %keys = unmat.map (j: 45, d: 24) %k[j, d] -> [j, d] : (tensor<45x24xf32>) -> tensor<45x24xf32> {
    ^bb0(%element: f32):
      %size = math.absf %element : f32
      unmat.yield %size : f32
    }
    %s = unmat.contract sum (i: 70, j: 45, d: 24) %q[i, d], %keys[j, d] -> [i, j]
        : (tensor<70x24xf32>, tensor<45x24xf32>) -> tensor<70x45xf32>
    %rows = unmat.contract sum (i: 70, d: 24, j: 45) %s[i, j], %keys[j, d] -> [i, d]
        : (tensor<70x45xf32>, tensor<45x24xf32>) -> tensor<70x24xf32>
    %columns = unmat.contract sum (j: 45, d: 24, i: 70) %s[i, j], %q[i, d] -> [j, d]
        : (tensor<70x45xf32>, tensor<70x24xf32>) -> tensor<45x24xf32>
    unmat.yield %rows, %columns : tensor<70x24xf32>, tensor<45x24xf32>
  }
  return %result#0, %result#1 : tensor<70x24xf32>, tensor<45x24xf32>
}
