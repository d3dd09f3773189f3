// RUN: unmat-opt %s --unmat-normalize --unmat-parallelize | FileCheck %s

func.func @main(%x: tensor<1048576xf32>) -> tensor<1048576xf32> {
  %r = unmat.scan sum %x axis 0 : (tensor<1048576xf32>) -> tensor<1048576xf32>
  return %r : tensor<1048576xf32>
}

// CHECK: %0 = unmat.contract sum (i: 2048, j: 512) %arg0[(i, j)] -> [i] {{.*}}
// CHECK: %1 = unmat.contract sum (i: 2048) scan(i) %0[i] -> [i] {{.*}}
// CHECK: %3 = unmat.contract sum (i: 2048, j: 512) scan(j) %arg0[(i, j)] -> [i, j] {{.*}}
// CHECK: %4 = unmat.map (i: 2048, j: 512) %2[i], %3[i, j] -> [(i, j)] {{.*}}
