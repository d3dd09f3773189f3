// RUN: unmat-opt %s --unmat-normalize --unmat-reassociate 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t
// RUN: unmat-check %s --unmat-normalize --unmat-reassociate=remarks=false \
// RUN:   --entry=pooled,pooled_scores,few_scores --sizes=0,1,6 --values=grid,real,special

// Each position stands for a 2x2 window of the image.
// CHECK-LABEL: @pooled
// CHECK: %[[POOLED:.*]] = unmat.contract sum ({{.*}}) {{.*}} -> tensor<6xf32>
// CHECK: tensor.extract %[[POOLED]]
func.func @pooled(%image: tensor<4x6xf32>, %at: tensor<?xi64>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %at, %c0 : tensor<?xi64>
  %windows = unmat.map (p: %n, y: 2, x: 2) %at[p] -> [p, y, x] : (tensor<?xi64>) -> tensor<?x2x2xf32> {
  ^bb0(%written: i64):
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c6 = arith.constant 6 : index
    %y = unmat.index 1
    %x = unmat.index 2
    %position = arith.index_cast %written : i64 to index
    %cell = unmat.checked_index %position, %c6
    %down = arith.divui %cell, %c3 : index
    %across = arith.remui %cell, %c3 : index
    %top = arith.muli %down, %c2 : index
    %left = arith.muli %across, %c2 : index
    %row = arith.addi %top, %y : index
    %column = arith.addi %left, %x : index
    %element = tensor.extract %image[%row, %column] : tensor<4x6xf32>
    unmat.yield %element : f32
  }
  %r = unmat.reduce sum %windows axes [1, 2] : (tensor<?x2x2xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// The check lets through a position whose window leaves the table, so only the
// positions that are given may be read.
// CHECK-LABEL: @window_may_leave
// CHECK: unmat.checked_index
// CHECK: tensor.extract %arg0
// CHECK: unmat.contract sum
func.func @window_may_leave(%table: tensor<8xf32>, %at: tensor<?xi64>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %at, %c0 : tensor<?xi64>
  %windows = unmat.map (p: %n, x: 4) %at[p] -> [p, x] : (tensor<?xi64>) -> tensor<?x4xf32> {
  ^bb0(%written: i64):
    %c6 = arith.constant 6 : index
    %x = unmat.index 1
    %position = arith.index_cast %written : i64 to index
    %first = unmat.checked_index %position, %c6
    %own = arith.addi %first, %x : index
    %element = tensor.extract %table[%own] : tensor<8xf32>
    unmat.yield %element : f32
  }
  %r = unmat.reduce sum %windows axes [1] : (tensor<?x4xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// Scores that are pooled after their look-up. To sum each window first costs as
// much again, until that sum moves into the table.
// CHECK-LABEL: @pooled_scores
// CHECK: %[[POOLED:.*]] = unmat.contract sum ({{.*}}) {{.*}} -> tensor<{{(8x64|64x8)}}xf64>
// CHECK: %[[SCORES:.*]] = unmat.contract sum ({{.*}}) %[[POOLED]]
// CHECK: tensor.extract %[[SCORES]]
func.func @pooled_scores(%table: tensor<8x4x64xf32>, %q: tensor<50x64xf32>,
                         %at: tensor<50x40xi64>) -> tensor<50x40xf32> {
  // REMARK: :[[@LINE+1]]:{{.*}} never built: the table is multiplied first
  %rows = unmat.map (p: 50, n: 40, w: 4, d: 64) %at[p, n] -> [p, n, w, d]
      : (tensor<50x40xi64>) -> tensor<50x40x4x64xf32> {
  ^bb0(%written: i64):
    %c8 = arith.constant 8 : index
    %w = unmat.index 2
    %d = unmat.index 3
    %position = arith.index_cast %written : i64 to index
    %row = unmat.checked_index %position, %c8
    %element = tensor.extract %table[%row, %w, %d] : tensor<8x4x64xf32>
    unmat.yield %element : f32
  }
  %scores = unmat.einsum "pnwd,pd->pnw" %rows, %q
      : (tensor<50x40x4x64xf32>, tensor<50x64xf32>) -> tensor<50x40x4xf32>
  %r = unmat.reduce sum %scores axes [2] : (tensor<50x40x4xf32>) -> tensor<50x40xf32>
  return %r : tensor<50x40xf32>
}

// Most rows of this table are never looked up.
// CHECK-LABEL: @few_scores
// CHECK-NOT: f64
// CHECK: tensor.extract %arg0
// CHECK-NOT: f64
// CHECK: return
func.func @few_scores(%table: tensor<800x4x64xf32>, %q: tensor<5x64xf32>,
                      %at: tensor<5x40xi64>) -> tensor<5x40xf32> {
  %rows = unmat.map (p: 5, n: 40, w: 4, d: 64) %at[p, n] -> [p, n, w, d]
      : (tensor<5x40xi64>) -> tensor<5x40x4x64xf32> {
  ^bb0(%written: i64):
    %c800 = arith.constant 800 : index
    %w = unmat.index 2
    %d = unmat.index 3
    %position = arith.index_cast %written : i64 to index
    %row = unmat.checked_index %position, %c800
    %element = tensor.extract %table[%row, %w, %d] : tensor<800x4x64xf32>
    unmat.yield %element : f32
  }
  %scores = unmat.einsum "pnwd,pd->pnw" %rows, %q
      : (tensor<5x40x4x64xf32>, tensor<5x64xf32>) -> tensor<5x40x4xf32>
  %r = unmat.reduce sum %scores axes [2] : (tensor<5x40x4xf32>) -> tensor<5x40xf32>
  return %r : tensor<5x40xf32>
}
