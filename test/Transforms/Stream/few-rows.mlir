// One long row gives many threads work.
// RUN: unmat-opt %s --unmat-normalize --unmat-parallelize=remarks=false --unmat-stream=remarks=false | FileCheck %s

!long = tensor<16777216xf32>

// CHECK-LABEL: @top_k
// CHECK: unmat.stream {{.*}} split 1 into {{64|128}}
func.func @top_k(%x: !long) -> tensor<100xi64> {
  %values, %positions = unmat.topk %x k 100 axis 0 : (!long) -> (tensor<100xf32>, tensor<100xi64>)
  return %positions : tensor<100xi64>
}
