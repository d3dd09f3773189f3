// RUN: unmat-opt %s --unmat-normalize --unmat-parallelize='cpu=sm_80 remarks=false' | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: unmat-opt %s --unmat-normalize --unmat-parallelize='remarks=false' | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: unmat-opt %s --unmat-normalize --unmat-parallelize='cpu=sm_80 remarks=true' -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=REMARK --implicit-check-not='one at a time'

!long = tensor<1048576xf32>
!prime = tensor<1000003xf32>

// The reader takes the same chunks, and reduces both of their indices.
// CHECK-LABEL: @scan_and_reader
// CHECK-NOT: 1048576)
// CPU: contract sum (i: 2048, j: 512) scan(j)
// CPU: contract max (i: 2048, j: 512)
// GPU: contract sum (i: 32768, j: 32) scan(j)
// GPU: contract max (i: 32768, j: 32)
func.func @scan_and_reader(%x: !long) -> tensor<f32> {
  %sums = unmat.scan sum %x axis 0 : (!long) -> !long
  %most = unmat.reduce max %sums axes [0] : (!long) -> tensor<f32>
  return %most : tensor<f32>
}

// Only a GPU gains more than the copy costs.
// CHECK-LABEL: @ragged_result
// CPU: contract sum (i: 1000003) scan(i)
// GPU: contract sum (i: 31251, j: 32) scan(j)
func.func @ragged_result(%x: !prime) -> !prime {
  %sums = unmat.scan sum %x axis 0 : (!prime) -> !prime
  return %sums : !prime
}

// CHECK-LABEL: @many_rows
// CHECK: contract sum (i: 20000, j: 70000) scan(j)
func.func @many_rows(%x: tensor<20000x70000xf32>) -> tensor<20000x70000xf32> {
  %sums = unmat.scan sum %x axis 1 : (tensor<20000x70000xf32>) -> tensor<20000x70000xf32>
  return %sums : tensor<20000x70000xf32>
}

// CHECK-LABEL: @top_k_of_one_row
// CPU: slot(
// GPU-NOT: slot(
func.func @top_k_of_one_row(%x: !long) -> tensor<100xi64> {
  %values, %positions = unmat.topk %x k 100 axis 0 : (!long) -> (tensor<100xf32>, tensor<100xi64>)
  return %positions : tensor<100xi64>
}

// CHECK-LABEL: @few_slots_of_many_rows
// CHECK: slot(
func.func @few_slots_of_many_rows(%x: tensor<50000x999xf32>) -> tensor<50000x4xi64> {
  %values, %positions = unmat.topk %x k 4 axis 1 : (tensor<50000x999xf32>) -> (tensor<50000x4xf32>, tensor<50000x4xi64>)
  return %positions : tensor<50000x4xi64>
}

// The second reader must see the same bits of the product as the top-k.
// CHECK-LABEL: @shared_product
// CHECK: slot(
func.func @shared_product(%a: tensor<99x64xf32>, %b: tensor<64x999999xf32>) -> (tensor<99x4xf32>, tensor<99xf32>) {
  %s = unmat.matmul %a, %b : (tensor<99x64xf32>, tensor<64x999999xf32>) -> tensor<99x999999xf32>
  // REMARK: mlir:[[@LINE+1]]:{{.*}} this top-k inserts its terms one at a time, to save memory
  %values, %positions = unmat.topk %s k 4 axis 1 : (tensor<99x999999xf32>) -> (tensor<99x4xf32>, tensor<99x4xi64>)
  %most = unmat.reduce max %s axes [1] : (tensor<99x999999xf32>) -> tensor<99xf32>
  return %values, %most : tensor<99x4xf32>, tensor<99xf32>
}

// CHECK-LABEL: @long_scatter
// CPU: scatter({{.*}} -> tensor<500000xf32>
// GPU: contract max {{.*}} scatter({{.*}} -> tensor<500000xi32>
// GPU: contract sum {{.*}} scatter({{.*}} -> tensor<500000xi64>
func.func @long_scatter(%x: tensor<500000xf32>, %to: tensor<1048576xi64>, %terms: !long) -> tensor<500000xf32> {
  %r = unmat.scatter_add %x, %to, %terms axis 0 : (tensor<500000xf32>, tensor<1048576xi64>, !long) -> tensor<500000xf32>
  return %r : tensor<500000xf32>
}

// CHECK-LABEL: @short_scatter
// CHECK: scatter({{.*}} -> tensor<90xf32>
func.func @short_scatter(%x: tensor<90xf32>, %to: tensor<30xi64>, %terms: tensor<30xf32>) -> tensor<90xf32> {
  %r = unmat.scatter_add %x, %to, %terms axis 0 : (tensor<90xf32>, tensor<30xi64>, tensor<30xf32>) -> tensor<90xf32>
  return %r : tensor<90xf32>
}
