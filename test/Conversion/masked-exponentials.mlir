// RUN: unmat-opt %s --unmat-lower-streams | FileCheck %s
// RUN: unmat-check %s --values=grid,special
// RUN: unmat-check %s --values=special --target=cuda-emulated --entry=saved_shift

// A softmax's gradient subtracts a saved maximum, and divides by a saved sum. A
// hidden tile is skipped once its parts of those are seen to be above -inf and 0.
// CHECK-LABEL: @saved_shift
// CHECK:         scf.for {{.*}} -> (i1)
// CHECK:           scf.for {{.*}} -> (i1)
// CHECK:             arith.cmpf ogt
// CHECK:         %[[ABOVE:.*]] = scf.for {{.*}} -> (i1)
// CHECK:           arith.cmpf ogt
// CHECK:         %[[NEEDED:.*]] = arith.xori %[[ABOVE]]
// CHECK:         scf.if %[[NEEDED]]
func.func @saved_shift(%s: tensor<2x12x16xf32>, %shift: tensor<2x12xf32>, %total: tensor<2x12xf32>) -> tensor<2x12xf32> {
  %hidden = arith.constant 0xFF800000 : f32
  %result = unmat.stream tiles [2, 2, 4] lanes 2 -> tensor<2x12xf32> {
    %e = unmat.map (b: 2, i: 12, j: 16) %s[b, i, j], %shift[b, i], %total[b, i] -> [b, i, j]
        : (tensor<2x12x16xf32>, tensor<2x12xf32>, tensor<2x12xf32>) -> tensor<2x12x16xf32> {
    ^bb0(%score: f32, %m: f32, %sum: f32):
      %i = unmat.index 1
      %j = unmat.index 2
      %keep = arith.cmpi slt, %j, %i : index
      %masked = arith.select %keep, %score, %hidden : f32
      %shifted = arith.subf %masked, %m : f32
      %power = math.exp %shifted : f32
      %share = arith.divf %power, %sum : f32
      unmat.yield %share : f32
    }
    %rows = unmat.contract sum (b: 2, i: 12, j: 16) %e[b, i, j] -> [b, i] : (tensor<2x12x16xf32>) -> tensor<2x12xf32>
    unmat.yield %rows : tensor<2x12xf32>
  }
  return %result : tensor<2x12xf32>
}

// The first three rows are hidden whole, so their stored maximum is -inf and their
// terms are NaN. One of them shares its tile with a row that is not.
// CHECK-LABEL: @hidden_rows
// CHECK:         arith.cmpf ogt
func.func @hidden_rows(%s: tensor<8x8xf32>) -> tensor<8xf32> {
  %hidden = arith.constant 0xFF800000 : f32
  %c2 = arith.constant 2 : index
  %shift = unmat.stream tiles [8] -> tensor<8xf32> {
    %0 = unmat.map (i: 8) %s[i, i] -> [i] : (tensor<8x8xf32>) -> tensor<8xf32> {
    ^bb0(%score: f32):
      %i = unmat.index 0
      %keep = arith.cmpi slt, %c2, %i : index
      %kept = arith.select %keep, %score, %hidden : f32
      unmat.yield %kept : f32
    }
    unmat.yield %0 : tensor<8xf32>
  }
  %result = unmat.stream tiles [2, 2] lanes 1 -> tensor<8xf32> {
    %e = unmat.map (i: 8, j: 8) %s[i, j], %shift[i] -> [i, j] : (tensor<8x8xf32>, tensor<8xf32>) -> tensor<8x8xf32> {
    ^bb0(%score: f32, %m: f32):
      %i = unmat.index 0
      %j = unmat.index 1
      %next = arith.addi %j, %c2 : index
      %keep = arith.cmpi slt, %next, %i : index
      %masked = arith.select %keep, %score, %hidden : f32
      %shifted = arith.subf %masked, %m : f32
      %power = math.exp %shifted : f32
      unmat.yield %power : f32
    }
    %rows = unmat.contract sum (i: 8, j: 8) %e[i, j] -> [i] : (tensor<8x8xf32>) -> tensor<8xf32>
    unmat.yield %rows : tensor<8xf32>
  }
  return %result : tensor<8xf32>
}

// Subtracting the mask gives +inf, which counts.
// CHECK-LABEL: @subtracted
// CHECK-NOT: scf.if
func.func @subtracted(%s: tensor<6x8xf32>, %shift: tensor<6xf32>) -> tensor<6xf32> {
  %hidden = arith.constant 0xFF800000 : f32
  %result = unmat.stream tiles [2, 2] lanes 0 -> tensor<6xf32> {
    %e = unmat.map (i: 6, j: 8) %s[i, j], %shift[i] -> [i, j] : (tensor<6x8xf32>, tensor<6xf32>) -> tensor<6x8xf32> {
    ^bb0(%score: f32, %m: f32):
      %i = unmat.index 0
      %j = unmat.index 1
      %keep = arith.cmpi sle, %j, %i : index
      %masked = arith.select %keep, %score, %hidden : f32
      %shifted = arith.subf %m, %masked : f32
      %power = math.exp %shifted : f32
      unmat.yield %power : f32
    }
    %rows = unmat.contract sum (i: 6, j: 8) %e[i, j] -> [i] : (tensor<6x8xf32>) -> tensor<6xf32>
    unmat.yield %rows : tensor<6xf32>
  }
  return %result : tensor<6xf32>
}

// The first row is hidden whole, so its maximum is -inf and its terms are NaN.
// Its tiles cannot be skipped.
// CHECK-LABEL: @hidden_row(
func.func @hidden_row(%s: tensor<6x8xf32>) -> tensor<6xf32> {
  %hidden = arith.constant 0xFF800000 : f32
  %result = unmat.stream tiles [1, 2] lanes 1 -> tensor<6xf32> {
    %masked = unmat.map (i: 6, j: 8) %s[i, j] -> [i, j] : (tensor<6x8xf32>) -> tensor<6x8xf32> {
    ^bb0(%score: f32):
      %i = unmat.index 0
      %j = unmat.index 1
      %keep = arith.cmpi slt, %j, %i : index
      %kept = arith.select %keep, %score, %hidden : f32
      unmat.yield %kept : f32
    }
    %shift = unmat.contract max (i: 6, j: 8) %masked[i, j] -> [i] : (tensor<6x8xf32>) -> tensor<6xf32>
    %e = unmat.map (i: 6, j: 8) %masked[i, j], %shift[i] -> [i, j] : (tensor<6x8xf32>, tensor<6xf32>) -> tensor<6x8xf32> {
    ^bb0(%score: f32, %m: f32):
      %shifted = arith.subf %score, %m : f32
      %power = math.exp %shifted : f32
      unmat.yield %power : f32
    }
    %rows = unmat.contract sum (i: 6, j: 8) %e[i, j] -> [i] : (tensor<6x8xf32>) -> tensor<6xf32>
    unmat.yield %rows : tensor<6xf32>
  }
  return %result : tensor<6xf32>
}
