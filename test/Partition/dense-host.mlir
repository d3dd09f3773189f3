// RUN: unmat-opt %s --split-input-file --unmat-partition="cpu=x86-64-v3 dense" -o /dev/null 2>&1 | FileCheck %s
// RUN: unmat-opt %s --split-input-file --unmat-partition="cpu=x86-64-v3" -o /dev/null 2>&1 | FileCheck %s --check-prefix=STRIDED

// A host with strides copies nothing, and keeps every product here.
// STRIDED-NOT: region

// The batch axis is not the first, so the host would copy the operand and the
// result. The region gives the result in the order that is wanted.

!points = tensor<4096x6x8xf32>
!maps = tensor<6x8x8xf32>
!batched = tensor<6x4096x8xf32>

func.func private @apply(%x: !points, %m: !maps) -> !batched {
  %r = unmat.contract sum (b: 6, i: 4096, j: 8, k: 8) %x[i, b, k], %m[b, k, j] -> [b, i, j] : (!points, !maps) -> !batched
  return %r : !batched
}
func.func private @swap(%x: !batched) -> !points {
  %r = unmat.map (i: 4096, b: 6, j: 8) %x[b, i, j] -> [i, b, j] : (!batched) -> !points {
  ^bb0(%element: f32):
    unmat.yield %element : f32
  }
  return %r : !points
}

unmat.graph results 1 {
  %x = unmat.host "x"() is<input> : () -> !points
  %m = unmat.host "m"() is<input> : () -> !maps
  %product = unmat.host "product" @apply(%x, %m) : (!points, !maps) -> !batched
  %wanted = unmat.host "wanted" @swap(%product) is<view> : (!batched) -> !points
  unmat.yield %wanted : !points
}

// CHECK-LABEL: graph 1
// CHECK-NEXT: region: product, wanted -> wanted

// -----

// The host folds the transpose of a matrix into its product, on either side,
// but not one that lies behind a reshape.

!few = tensor<32x256xf32>
!keys = tensor<2048x256xf32>
!turned = tensor<256x2048xf32>
!scores = tensor<32x2048xf32>

func.func private @product(%x: !few, %y: !turned) -> !scores {
  %r = unmat.matmul %x, %y : (!few, !turned) -> !scores
  return %r : !scores
}
func.func private @turn(%x: !keys) -> !turned {
  %r = unmat.map (i: 256, j: 2048) %x[j, i] -> [i, j] : (!keys) -> !turned {
  ^bb0(%element: f32):
    unmat.yield %element : f32
  }
  return %r : !turned
}
func.func private @turn_scores(%x: !scores) -> tensor<2048x32xf32> {
  %r = unmat.map (i: 2048, j: 32) %x[j, i] -> [i, j] : (!scores) -> tensor<2048x32xf32> {
  ^bb0(%element: f32):
    unmat.yield %element : f32
  }
  return %r : tensor<2048x32xf32>
}
func.func private @turn_stack(%x: tensor<1x2048x256xf32>) -> tensor<1x256x2048xf32> {
  %r = unmat.map (n: 1, i: 256, j: 2048) %x[n, j, i] -> [n, i, j] : (tensor<1x2048x256xf32>) -> tensor<1x256x2048xf32> {
  ^bb0(%element: f32):
    unmat.yield %element : f32
  }
  return %r : tensor<1x256x2048xf32>
}
func.func private @squeeze(%x: tensor<1x256x2048xf32>) -> !turned {
  %r = unmat.reshape %x to [256, 2048] : (tensor<1x256x2048xf32>) -> !turned
  return %r : !turned
}

unmat.graph results 2 {
  %x = unmat.host "x"() is<input> : () -> !few
  %k = unmat.host "k"() is<input> : () -> !keys
  %stack = unmat.host "stack"() is<input> : () -> tensor<1x2048x256xf32>
  %kt = unmat.host "kt" @turn(%k) is<view> : (!keys) -> !turned
  %folded = unmat.host "folded" @product(%x, %kt) : (!few, !turned) -> !scores
  %result = unmat.host "result" @turn_scores(%folded) is<view> : (!scores) -> tensor<2048x32xf32>
  %st = unmat.host "st" @turn_stack(%stack) is<view> : (tensor<1x2048x256xf32>) -> tensor<1x256x2048xf32>
  %flat = unmat.host "flat" @squeeze(%st) is<view> : (tensor<1x256x2048xf32>) -> !turned
  %copied = unmat.host "copied" @product(%x, %flat) : (!few, !turned) -> !scores
  unmat.yield %result, %copied : tensor<2048x32xf32>, !scores
}

// CHECK-LABEL: graph 1
// CHECK-DAG: host: folded
// CHECK-DAG: host: result
// CHECK-DAG: region: st, flat, copied -> copied

// -----

// The host keeps a product whose copy is slight beside its arithmetic, one whose
// copy stays in the cache, and one whose operand it can write in any order.

!square = tensor<4096x4096xf32>
!stack = tensor<4x4096x1024xf32>
!costly = tensor<4096x4x1024xf32>
!small = tensor<64x64xf32>
!few = tensor<4x64x64xf32>
!many = tensor<64x64x64xf32>

func.func private @costly(%x: !square, %y: !stack) -> !costly {
  %r = unmat.contract sum (i: 4096, n: 4, j: 1024, k: 4096) %x[i, k], %y[n, k, j] -> [i, n, j] : (!square, !stack) -> !costly
  return %r : !costly
}
func.func private @cached(%x: !small, %y: !few) -> tensor<64x4x64xf32> {
  %r = unmat.contract sum (i: 64, n: 4, j: 64, k: 64) %x[i, k], %y[n, k, j] -> [i, n, j] : (!small, !few) -> tensor<64x4x64xf32>
  return %r : tensor<64x4x64xf32>
}
func.func private @exp(%x: !many) -> !many {
  %r = math.exp %x : !many
  return %r : !many
}
func.func private @cheap(%x: !small, %y: !many) -> !many {
  %r = unmat.contract sum (i: 64, n: 64, j: 64, k: 64) %x[i, k], %y[n, k, j] -> [i, n, j] : (!small, !many) -> !many
  return %r : !many
}

unmat.graph results 3 {
  %a = unmat.host "a"() is<input> : () -> !square
  %b = unmat.host "b"() is<input> : () -> !stack
  %c = unmat.host "c"() is<input> : () -> !small
  %d = unmat.host "d"() is<input> : () -> !few
  %e = unmat.host "e"() is<input> : () -> !many
  %costly = unmat.host "costly" @costly(%a, %b) : (!square, !stack) -> !costly
  %cached = unmat.host "cached" @cached(%c, %d) : (!small, !few) -> tensor<64x4x64xf32>
  %exp = unmat.host "exp" @exp(%e) : (!many) -> !many
  %fused = unmat.host "fused" @cheap(%c, %exp) : (!small, !many) -> !many
  unmat.yield %costly, %cached, %fused : !costly, tensor<64x4x64xf32>, !many
}

// CHECK-LABEL: graph 1
// CHECK-NOT: region
