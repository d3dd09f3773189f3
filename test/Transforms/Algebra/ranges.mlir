// RUN: unmat-opt %s --unmat-normalize --unmat-fold-broadcasts --unmat-reassociate | FileCheck %s

// A clamp two ops earlier shows that no check can fail. The table is still
// multiplied first.
// CHECK-LABEL: func @clamped
// CHECK-NOT: checked_index
// CHECK: unmat.contract sum {{.*}} -> tensor<{{512x33|33x512}}xf32>
// CHECK-NOT: checked_index
func.func @clamped(%q: tensor<512x64xf32>, %table: tensor<33x64xf32>, %offsets: tensor<512x512xi32>) -> tensor<512x512xf32> {
  %low = arith.constant dense<0> : tensor<512x512xi32>
  %high = arith.constant dense<32> : tensor<512x512xi32>
  %above = arith.maxsi %offsets, %low : tensor<512x512xi32>
  %rows = arith.minsi %above, %high : tensor<512x512xi32>
  %count = arith.constant 33 : index
  %keys = unmat.map (i: 512, j: 512, d: 64) %rows[i, j] -> [i, j, d]
      : (tensor<512x512xi32>) -> tensor<512x512x64xf32> {
  ^bb0(%row: i32):
    %position = arith.index_cast %row : i32 to index
    %checked = unmat.checked_index %position, %count
    %d = unmat.index 2
    %key = tensor.extract %table[%checked, %d] : tensor<33x64xf32>
    unmat.yield %key : f32
  }
  %r = unmat.einsum "id,ijd->ij" %q, %keys
      : (tensor<512x64xf32>, tensor<512x512x64xf32>) -> tensor<512x512xf32>
  return %r : tensor<512x512xf32>
}

// CHECK-LABEL: func @one_too_high
// CHECK: checked_index
func.func @one_too_high(%q: tensor<512x64xf32>, %table: tensor<33x64xf32>, %offsets: tensor<512x512xi32>) -> tensor<512x512xf32> {
  %low = arith.constant dense<0> : tensor<512x512xi32>
  %high = arith.constant dense<33> : tensor<512x512xi32>
  %above = arith.maxsi %offsets, %low : tensor<512x512xi32>
  %rows = arith.minsi %above, %high : tensor<512x512xi32>
  %count = arith.constant 33 : index
  %keys = unmat.map (i: 512, j: 512, d: 64) %rows[i, j] -> [i, j, d]
      : (tensor<512x512xi32>) -> tensor<512x512x64xf32> {
  ^bb0(%row: i32):
    %position = arith.index_cast %row : i32 to index
    %checked = unmat.checked_index %position, %count
    %d = unmat.index 2
    %key = tensor.extract %table[%checked, %d] : tensor<33x64xf32>
    unmat.yield %key : f32
  }
  %r = unmat.einsum "id,ijd->ij" %q, %keys
      : (tensor<512x64xf32>, tensor<512x512x64xf32>) -> tensor<512x512xf32>
  return %r : tensor<512x512xf32>
}

// CHECK-LABEL: func @one_too_low
// CHECK: checked_index
func.func @one_too_low(%q: tensor<512x64xf32>, %table: tensor<33x64xf32>, %offsets: tensor<512x512xi32>) -> tensor<512x512xf32> {
  %low = arith.constant dense<-1> : tensor<512x512xi32>
  %high = arith.constant dense<32> : tensor<512x512xi32>
  %above = arith.maxsi %offsets, %low : tensor<512x512xi32>
  %rows = arith.minsi %above, %high : tensor<512x512xi32>
  %count = arith.constant 33 : index
  %keys = unmat.map (i: 512, j: 512, d: 64) %rows[i, j] -> [i, j, d]
      : (tensor<512x512xi32>) -> tensor<512x512x64xf32> {
  ^bb0(%row: i32):
    %position = arith.index_cast %row : i32 to index
    %checked = unmat.checked_index %position, %count
    %d = unmat.index 2
    %key = tensor.extract %table[%checked, %d] : tensor<33x64xf32>
    unmat.yield %key : f32
  }
  %r = unmat.einsum "id,ijd->ij" %q, %keys
      : (tensor<512x64xf32>, tensor<512x512x64xf32>) -> tensor<512x512xf32>
  return %r : tensor<512x512xf32>
}
