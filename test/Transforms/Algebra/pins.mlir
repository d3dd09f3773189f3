// RUN: unmat-opt %s --unmat-normalize | FileCheck %s --check-prefix=PINS
// RUN: unmat-opt %s --unmat-normalize --unmat-fold-broadcasts=remarks=false --unmat-reassociate=remarks=false \
// RUN:   --unmat-shift-sums=remarks=false --unmat-fold-scales=remarks=false -o %t
// RUN: FileCheck %s < %t
// RUN: unmat-opt %t --unmat-stream | FileCheck %s --check-prefix=PLAN
// RUN: unmat-check %s --values=grid,real

!row = tensor<260xf32>
!points = tensor<260x20xf32>
!pairs = tensor<260x260xf32>
!mask = tensor<260x260xi1>

// PINS-LABEL: @rounded
// PINS: unmat.map pinned
// PINS: arith.divf
// CHECK-LABEL: @rounded
// CHECK: arith.divf
func.func @rounded(%t: !pairs) -> !pairs {
  %sixty = arith.constant dense<60.0> : !pairs
  %minutes = arith.divf %t, %sixty : !pairs
  %r = math.ceil %minutes : !pairs
  return %r : !pairs
}

// A sum of exact quotients is exact, but one of exponentials never is.
// CHECK-LABEL: @behind_a_sum
// CHECK: arith.divf
// CHECK-NOT: arith.divf
// CHECK: unmat.contract pinned sum
func.func @behind_a_sum(%x: !pairs, %y: !pairs) -> !row {
  %sixty = arith.constant dense<60.0> : !pairs
  %exact = arith.divf %x, %sixty : !pairs
  %exponent = arith.divf %y, %sixty : !pairs
  %power = math.exp %exponent : !pairs
  %terms = arith.addf %exact, %power : !pairs
  %total = unmat.reduce sum %terms axes [1] : (!pairs) -> !row
  %r = math.floor %total : !row
  return %r : !row
}

// PINS-LABEL: @only_smooth_readers
// PINS-NOT: pinned
// PINS: return
// The diagonal may be subtracted from the total, so it still has the same bits.
// CHECK-LABEL: @only_smooth_readers
// CHECK-COUNT-2: unmat.contract copied sum
func.func @only_smooth_readers(%q: !points, %k: !points) -> (!row, !row, !mask) {
  %s = unmat.einsum "id,jd->ij" %q, %k : (!points, !points) -> !pairs
  %own = unmat.einsum "ii->i" %s : (!pairs) -> !row
  %total = unmat.reduce logsumexp %s axes [1] : (!pairs) -> !row
  %is_nan = arith.cmpf une, %s, %s : !pairs
  return %own, %total, %is_nan : !row, !row, !mask
}

// No reader needs the whole product, so it keeps its cheap order.
// CHECK-LABEL: @diagonal_and_product
// CHECK-NOT: copied
// CHECK-NOT: tensor<260x260x
// CHECK: return
func.func @diagonal_and_product(%q: !points, %k: !points, %v: !row) -> (!row, !row) {
  %s = unmat.einsum "id,jd->ij" %q, %k : (!points, !points) -> !pairs
  %own = unmat.einsum "ii->i" %s : (!pairs) -> !row
  %p = unmat.matmul %s, %v : (!pairs, !row) -> !row
  return %own, %p : !row, !row
}

// The diagonal is computed apart, so both sums take the same order.
// CHECK-LABEL: @against_diagonal
// CHECK-COUNT-2: unmat.contract repeated sum
// PLAN-LABEL: @against_diagonal
// PLAN: unmat.stream {{.*}} ordered
func.func @against_diagonal(%q: !points, %k: !points) -> !mask {
  %s = unmat.einsum "id,jd->ij" %q, %k : (!points, !points) -> !pairs
  %own = unmat.einsum "ii->i" %s : (!pairs) -> !row
  %owns = unmat.broadcast %own to [260, 260] : (!row) -> !pairs
  %r = arith.cmpf ogt, %s, %owns : !pairs
  return %r : !mask
}

// A difference decides whether its root is a number.
// PINS-LABEL: @root_of_difference
// PINS: unmat.contract pinned sum
// PINS-LABEL: @root_of_sum
// PINS-NOT: pinned
// PINS: return
func.func @root_of_difference(%q: !points, %y: !pairs) -> !pairs {
  %s = unmat.einsum "id,jd->ij" %q, %q : (!points, !points) -> !pairs
  %d = arith.subf %s, %y : !pairs
  %r = math.sqrt %d : !pairs
  return %r : !pairs
}
func.func @root_of_sum(%q: !points, %k: !points) -> !row {
  %d = arith.subf %q, %k : !points
  %s = unmat.einsum "id,id->i" %d, %d : (!points, !points) -> !row
  %r = math.sqrt %s : !row
  return %r : !row
}

// A pinned sum that is computed once may take a cheaper order.
// CHECK-LABEL: @computed_once
// CHECK-NOT: tensor<260x260x
// CHECK: return
func.func @computed_once(%q: !points, %k: !points, %v: !row) -> !row {
  %s = unmat.einsum "id,jd->ij" %q, %k : (!points, !points) -> !pairs
  %p = unmat.matmul %s, %v : (!pairs, !row) -> !row
  %r = math.floor %p : !row
  return %r : !row
}

// One that a front end repeats may not.
// CHECK-LABEL: @repeated_elsewhere
// CHECK: unmat.contract pinned sum {{.*}} -> tensor<260x260xf32>
// CHECK: unmat.contract repeated sum
// PLAN-LABEL: @repeated_elsewhere
// PLAN-NOT: split
// PLAN: ordered
func.func @repeated_elsewhere(%q: !points, %k: !points, %v: !row) -> !row {
  %s = unmat.einsum "id,jd->ij" %q, %k : (!points, !points) -> !pairs
  %r = unmat.contract repeated sum (i: 260, j: 260) %s[i, j], %v[j] -> [i] : (!pairs, !row) -> !row
  return %r : !row
}

// The last element of a pinned scan is taken from a scan, and not from a sum.
// CHECK-LABEL: @end_of_scan
// CHECK: unmat.contract {{.*}}max
func.func @end_of_scan(%x: !pairs) -> !mask {
  %c = unmat.scan sum %x axis 1 : (!pairs) -> !pairs
  %ends = unmat.map (i: 260, j: 260) -> [i, j] : () -> !pairs {
    %i = unmat.index 0
    %last = arith.constant 259 : index
    %end = tensor.extract %c[%i, %last] : !pairs
    unmat.yield %end : f32
  }
  %r = arith.cmpf oeq, %c, %ends : !pairs
  return %r : !mask
}
