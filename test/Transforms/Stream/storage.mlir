// RUN: unmat-opt %s --unmat-stream="cpu=x86-64-v3 remarks=false" | FileCheck %s

!pairs = tensor<1024x4096xf32>

// The distances would leave the cache, and one kernel reads them once.
// CHECK-LABEL: @read_once
// CHECK-NOT: unmat.stream {{.*}}1024x4096
func.func @read_once(%x: tensor<1024x64xf32>, %y: tensor<4096x64xf32>, %v: tensor<4096xf32>) -> tensor<1024xf32> {
  %offsets = unmat.map (i: 1024, j: 4096, d: 64) %x[i, d], %y[j, d] -> [i, j, d]
      : (tensor<1024x64xf32>, tensor<4096x64xf32>) -> tensor<1024x4096x64xf32> {
  ^bb0(%from: f32, %to: f32):
    %offset = arith.subf %from, %to : f32
    unmat.yield %offset : f32
  }
  %distances = unmat.contract sum (i: 1024, j: 4096, d: 64) %offsets[i, j, d], %offsets[i, j, d] -> [i, j]
      : (tensor<1024x4096x64xf32>, tensor<1024x4096x64xf32>) -> !pairs
  %kernel = math.exp %distances : !pairs
  %r = unmat.matmul %kernel, %v : (!pairs, tensor<4096xf32>) -> tensor<1024xf32>
  return %r : tensor<1024xf32>
}

!costs = tensor<3000x3000xf32>

// Each of four sweeps recomputes a value of a few ops, which is faster than reading 36 MB.
// CHECK-LABEL: @cheap_and_shared
// CHECK-NOT: unmat.stream {{.*}}3000x3000
func.func @cheap_and_shared(%x: tensor<3000x2xf32>, %y: tensor<2x3000xf32>, %scales: tensor<3000xf32>)
    -> tensor<3000xf32> {
  %dots = unmat.matmul %x, %y : (tensor<3000x2xf32>, tensor<2x3000xf32>) -> !costs
  %costs = unmat.map (i: 3000, j: 3000) %dots[i, j], %scales[i] -> [i, j] : (!costs, tensor<3000xf32>) -> !costs {
  ^bb0(%dot: f32, %scale: f32):
    %quotient = arith.divf %dot, %scale : f32
    %cost = math.exp %quotient : f32
    unmat.yield %cost : f32
  }
  %p0 = unmat.einsum "ij,j->i" %costs, %scales : (!costs, tensor<3000xf32>) -> tensor<3000xf32>
  %p1 = unmat.einsum "ij,i->j" %costs, %p0 : (!costs, tensor<3000xf32>) -> tensor<3000xf32>
  %p2 = unmat.einsum "ij,j->i" %costs, %p1 : (!costs, tensor<3000xf32>) -> tensor<3000xf32>
  %p3 = unmat.einsum "ij,i->j" %costs, %p2 : (!costs, tensor<3000xf32>) -> tensor<3000xf32>
  return %p3 : tensor<3000xf32>
}
