// A search gives what the reference does, at any size.
// RUN: unmat-opt %s --unmat-normalize --unmat-stream="remarks=false search=always" --unmat-lower-streams | FileCheck %s
// RUN: unmat-check %s --search=always --sizes=0,1,16,17,300 --values=grid,special
// RUN: unmat-check %s --search=always --sizes=300 --values=real --plan-ahead --cpu=x86-64-v2

!points = tensor<?x2xf32>
!line = tensor<?xf32>
!pairs = tensor<?x?xf32>

func.func private @squares(%x: !points, %y: !points) -> !pairs {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !points
  %m = tensor.dim %y, %c0 : !points
  %gaps = unmat.map (i: %n, j: %m, k: 2) %x[i, k], %y[j, k] -> [i, j, k] : (!points, !points) -> tensor<?x?x2xf32> {
  ^bb0(%a: f32, %b: f32):
    %gap = arith.subf %a, %b : f32
    unmat.yield %gap : f32
  }
  %squares = unmat.contract sum (i: %n, j: %m, k: 2) %gaps[i, j, k], %gaps[i, j, k] -> [i, j]
      : (tensor<?x?x2xf32>, tensor<?x?x2xf32>) -> !pairs
  return %squares : !pairs
}

// Both axes are sorted, each block walks a tree, and the plan's own tiles follow.
// CHECK-LABEL:   @nearest
// CHECK-COUNT-2: library_call = "unmat_order"
// CHECK:         scf.while
// CHECK:         library_call = "unmat_tally"
// CHECK:         scf.forall
func.func @nearest(%x: !points, %y: !points) -> (!line, tensor<?xi64>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !points
  %m = tensor.dim %y, %c0 : !points
  %squares = call @squares(%x, %y) : (!points, !points) -> !pairs
  %best:2 = unmat.contract argmin (i: %n, j: %m) %squares[i, j] -> [i], [i] : (!pairs) -> (!line, tensor<?xi64>)
  return %best#0, %best#1 : !line, tensor<?xi64>
}

// One set has one order, and the tree has its sums.
// CHECK-LABEL: @weight_within
// CHECK:       library_call = "unmat_order"
// CHECK-NOT:   library_call = "unmat_order"
// CHECK:       library_call = "unmat_tally"
func.func @weight_within(%x: !points, %w: !line) -> !line {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !points
  %squares = call @squares(%x, %x) : (!points, !points) -> !pairs
  %kept = unmat.map (i: %n, j: %n) %squares[i, j], %w[j] -> [i, j] : (!pairs, !line) -> !pairs {
  ^bb0(%square: f32, %weight: f32):
    %reach = arith.constant 4.0 : f32
    %is_near = arith.cmpf ole, %square, %reach : f32
    %one = arith.uitofp %is_near : i1 to f32
    %term = arith.mulf %one, %weight : f32
    unmat.yield %term : f32
  }
  %sums = unmat.contract sum (i: %n, j: %n) %kept[i, j] -> [i] : (!pairs) -> !line
  return %sums : !line
}

// Only the largest of the least is read, so the sample's largest is carried to the second round.
// CHECK-LABEL: @hausdorff
// CHECK:       scf.for {{.*}} -> (tensor<?xf32>, tensor<?xi64>, tensor<?xi64>, tensor<?xf32>, i1, index, f32)
func.func @hausdorff(%x: !points, %y: !points) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !points
  %m = tensor.dim %y, %c0 : !points
  %squares = call @squares(%x, %y) : (!points, !points) -> !pairs
  %least = unmat.contract min (i: %n, j: %m) %squares[i, j] -> [i] : (!pairs) -> !line
  %largest = unmat.contract max (i: %n) %least[i] -> [] : (!line) -> tensor<f32>
  return %largest : tensor<f32>
}

// Here every row is read too.
// CHECK-LABEL: @hausdorff_and_rows
// CHECK:       scf.for {{.*}} -> (tensor<?xf32>, tensor<?xi64>, tensor<?xi64>, i1, index, i64)
func.func @hausdorff_and_rows(%x: !points, %y: !points) -> (tensor<f32>, !line) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !points
  %m = tensor.dim %y, %c0 : !points
  %squares = call @squares(%x, %y) : (!points, !points) -> !pairs
  %least = unmat.contract min (i: %n, j: %m) %squares[i, j] -> [i] : (!pairs) -> !line
  %largest = unmat.contract max (i: %n) %least[i] -> [] : (!line) -> tensor<f32>
  return %largest, %least : tensor<f32>, !line
}

// Integers of 64 bits that differ only in their low bits, in a batch that the columns lack.
// CHECK-LABEL: @later_stamps
// CHECK:       scf.while
func.func @later_stamps(%a: tensor<3x?xi64> {check.range = array<i64: 4000000000000000000, 4000000000000000050>},
                        %b: tensor<?xi64> {check.range = array<i64: 4000000000000000000, 4000000000000000050>})
    -> tensor<3x?xi64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %a, %c1 : tensor<3x?xi64>
  %m = tensor.dim %b, %c0 : tensor<?xi64>
  %ones = unmat.map (h: 3, i: %n, j: %m) %a[h, i], %b[j] -> [h, i, j] : (tensor<3x?xi64>, tensor<?xi64>) -> tensor<3x?x?xi64> {
  ^bb0(%own: i64, %other: i64):
    %is_later = arith.cmpi sgt, %other, %own : i64
    %one = arith.extui %is_later : i1 to i64
    unmat.yield %one : i64
  }
  %counts = unmat.contract sum (h: 3, i: %n, j: %m) %ones[h, i, j] -> [h, i] : (tensor<3x?x?xi64>) -> tensor<3x?xi64>
  return %counts : tensor<3x?xi64>
}

// A masked value is a zero of its own sign, so no block is known to give one term.
// CHECK-LABEL: @sign_of_zero
// CHECK-NOT:   scf.while
func.func @sign_of_zero(%x: !line, %y: !line) -> !line {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !line
  %m = tensor.dim %y, %c0 : !line
  %signs = unmat.map (i: %n, j: %m) %x[i], %y[j] -> [i, j] : (!line, !line) -> !pairs {
  ^bb0(%a: f32, %b: f32):
    %is_less = arith.cmpf olt, %a, %b : f32
    %mask = arith.uitofp %is_less : i1 to f32
    %hidden = arith.mulf %mask, %b : f32
    %one = arith.constant 1.0 : f32
    %sign = math.copysign %one, %hidden : f32
    unmat.yield %sign : f32
  }
  %sums = unmat.contract sum (i: %n, j: %m) %signs[i, j] -> [i] : (!pairs) -> !line
  return %sums : !line
}
