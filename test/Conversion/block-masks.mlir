// A mask that compares quotients of indices skips the tiles outside its blocks.
// RUN: unmat-opt %s --unmat-lower-streams | FileCheck %s
// RUN: unmat-check %s --sizes=0,7,41 --values=grid,special

// CHECK-LABEL: @blocks
// CHECK:       scf.for
// CHECK:         arith.divsi
// CHECK:         scf.if
func.func @blocks(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %zero = arith.constant 0.0 : f32
  %r = unmat.stream tiles [4, 4] lanes 0 -> tensor<?xf32> {
    %kept = unmat.map (i: %n, j: %n) %x[j] -> [i, j] : (tensor<?xf32>) -> tensor<?x?xf32> {
    ^bb0(%element: f32):
      %i = unmat.index 0
      %j = unmat.index 1
      %length = arith.constant 6 : index
      %row = arith.divsi %i, %length : index
      %column = arith.divsi %j, %length : index
      %keep = arith.cmpi eq, %row, %column : index
      %term = arith.select %keep, %element, %zero : f32
      unmat.yield %term : f32
    }
    %sum = unmat.contract sum (i: %n, j: %n) %kept[i, j] -> [i] : (tensor<?x?xf32>) -> tensor<?xf32>
    unmat.yield %sum : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// The first rows have negative dividends, on which the two ways to round differ.
// CHECK-LABEL: @negative_dividend
// CHECK:       scf.if
func.func @negative_dividend(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %zero = arith.constant 0.0 : f32
  %r = unmat.stream tiles [4, 4] lanes 0 -> tensor<?xf32> {
    %kept = unmat.map (i: %n, j: %n) %x[j] -> [i, j] : (tensor<?xf32>) -> tensor<?x?xf32> {
    ^bb0(%element: f32):
      %i = unmat.index 0
      %j = unmat.index 1
      %length = arith.constant 6 : index
      %nine = arith.constant 9 : index
      %moved = arith.subi %i, %nine : index
      %row = arith.floordivsi %moved, %length : index
      %column = arith.floordivsi %j, %length : index
      %keep = arith.cmpi eq, %row, %column : index
      %term = arith.select %keep, %element, %zero : f32
      unmat.yield %term : f32
    }
    %sum = unmat.contract sum (i: %n, j: %n) %kept[i, j] -> [i] : (tensor<?x?xf32>) -> tensor<?xf32>
    unmat.yield %sum : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// CHECK-LABEL: @negative_divisor
func.func @negative_divisor(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %zero = arith.constant 0.0 : f32
  %r = unmat.stream tiles [4, 4] lanes 0 -> tensor<?xf32> {
    %kept = unmat.map (i: %n, j: %n) %x[j] -> [i, j] : (tensor<?xf32>) -> tensor<?x?xf32> {
    ^bb0(%element: f32):
      %i = unmat.index 0
      %j = unmat.index 1
      %length = arith.constant -6 : index
      %nine = arith.constant 9 : index
      %moved = arith.subi %i, %nine : index
      %row = arith.floordivsi %moved, %length : index
      %column = arith.floordivsi %j, %length : index
      %keep = arith.cmpi eq, %row, %column : index
      %term = arith.select %keep, %element, %zero : f32
      unmat.yield %term : f32
    }
    %sum = unmat.contract sum (i: %n, j: %n) %kept[i, j] -> [i] : (tensor<?x?xf32>) -> tensor<?xf32>
    unmat.yield %sum : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}

// A remainder is not monotonic, so its interval is not known.
// CHECK-LABEL: @remainders
// CHECK-NOT:   scf.if
func.func @remainders(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %zero = arith.constant 0.0 : f32
  %r = unmat.stream tiles [4, 4] lanes 0 -> tensor<?xf32> {
    %kept = unmat.map (i: %n, j: %n) %x[j] -> [i, j] : (tensor<?xf32>) -> tensor<?x?xf32> {
    ^bb0(%element: f32):
      %i = unmat.index 0
      %j = unmat.index 1
      %length = arith.constant 6 : index
      %row = arith.remsi %i, %length : index
      %column = arith.remsi %j, %length : index
      %keep = arith.cmpi eq, %row, %column : index
      %term = arith.select %keep, %element, %zero : f32
      unmat.yield %term : f32
    }
    %sum = unmat.contract sum (i: %n, j: %n) %kept[i, j] -> [i] : (tensor<?x?xf32>) -> tensor<?xf32>
    unmat.yield %sum : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
