// The planner knows which tiles a mask skips. The first two functions differ only in a constant.
// RUN: unmat-opt %s --unmat-stream=remarks=false | FileCheck %s

!scores = tensor<64x1024x1024xf32>

// Small tiles along both rows and columns leave most of the matrix uncomputed.
// CHECK-LABEL: @narrow_band
// CHECK:       unmat.stream tiles [{{[0-9]+}}, {{[0-9]?[0-9]}}, {{[0-9]?[0-9]}}, 64]
func.func @narrow_band(%q: tensor<64x1024x64xf32>, %k: tensor<64x1024x64xf32>) -> tensor<64x1024xf32> {
  %s = unmat.einsum "hid,hjd->hij" %q, %k : (tensor<64x1024x64xf32>, tensor<64x1024x64xf32>) -> !scores
  %kept = unmat.map (h: 64, i: 1024, j: 1024) %s[h, i, j] -> [h, i, j] : (!scores) -> !scores {
  ^bb0(%score: f32):
    %i = unmat.index 1
    %j = unmat.index 2
    %gap = arith.subi %i, %j : index
    %distance = math.absi %gap : index
    %reach = arith.constant 16 : index
    %keep = arith.cmpi slt, %distance, %reach : index
    %lowest = arith.constant 0xFF800000 : f32
    %term = arith.select %keep, %score, %lowest : f32
    unmat.yield %term : f32
  }
  %r = unmat.contract max (h: 64, i: 1024, j: 1024) %kept[h, i, j] -> [h, i] : (!scores) -> tensor<64x1024xf32>
  return %r : tensor<64x1024xf32>
}

// This mask hides nothing, so the tiles are as large as suits the cache.
// CHECK-LABEL: @wide_band
// CHECK:       unmat.stream tiles [{{[0-9]+}}, {{([0-9][0-9][0-9]+, [0-9]+|[0-9]+, [0-9][0-9][0-9]+)}}, 64]
func.func @wide_band(%q: tensor<64x1024x64xf32>, %k: tensor<64x1024x64xf32>) -> tensor<64x1024xf32> {
  %s = unmat.einsum "hid,hjd->hij" %q, %k : (tensor<64x1024x64xf32>, tensor<64x1024x64xf32>) -> !scores
  %kept = unmat.map (h: 64, i: 1024, j: 1024) %s[h, i, j] -> [h, i, j] : (!scores) -> !scores {
  ^bb0(%score: f32):
    %i = unmat.index 1
    %j = unmat.index 2
    %gap = arith.subi %i, %j : index
    %distance = math.absi %gap : index
    %reach = arith.constant 2000 : index
    %keep = arith.cmpi slt, %distance, %reach : index
    %lowest = arith.constant 0xFF800000 : f32
    %term = arith.select %keep, %score, %lowest : f32
    unmat.yield %term : f32
  }
  %r = unmat.contract max (h: 64, i: 1024, j: 1024) %kept[h, i, j] -> [h, i] : (!scores) -> tensor<64x1024xf32>
  return %r : tensor<64x1024xf32>
}

// A shifted sum of a stored tensor has a mask in its other factor, which hides nothing.
// CHECK-LABEL: @beside_a_shifted_sum
// CHECK:       unmat.contract shifted_sum
func.func @beside_a_shifted_sum(%x: tensor<4096x4096xf32>) -> (tensor<4096xf32>, tensor<4096xf32>) {
  %kept = unmat.map (i: 4096, j: 4096) %x[i, j] -> [i, j] : (tensor<4096x4096xf32>) -> tensor<4096x4096xf32> {
  ^bb0(%element: f32):
    %i = unmat.index 0
    %j = unmat.index 1
    %keep = arith.cmpi sle, %j, %i : index
    %one = arith.constant 1.0 : f32
    %weight = arith.select %keep, %element, %one : f32
    unmat.yield %weight : f32
  }
  %r:2 = unmat.contract shifted_sum (i: 4096, j: 4096) %x[i, j], %kept[i, j] -> [i], [i]
      : (tensor<4096x4096xf32>, tensor<4096x4096xf32>) -> (tensor<4096xf32>, tensor<4096xf32>)
  return %r#0, %r#1 : tensor<4096xf32>, tensor<4096xf32>
}
