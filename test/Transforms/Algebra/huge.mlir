// What becomes of values that the hints make too large to store. They are checked at small sizes.

// DEFINE: %{passes} = --unmat-normalize --unmat-fold-broadcasts=remarks=false \
// DEFINE:   --unmat-eliminate-diagonals=remarks=false --unmat-expand-scatters=remarks=false --unmat-fold-broadcasts=remarks=false
// RUN: unmat-opt %s %{passes} | FileCheck %s
// RUN: unmat-check %s %{passes} --sizes=6,19 --values=grid,real

!vector = tensor<?xf32>
!matrix = tensor<?x?xf32>
!few = tensor<?x3xf32>
!places = tensor<?x3xi64>

func.func private @scattered(%terms: !few, %places: !places) -> !matrix {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %terms, %c0 : !few
  %r = unmat.contract sum (i: %n, j: %n, k: 3) scatter(j) %terms[i, k], %places[i, k] -> [i, j]
      : (!few, !places) -> !matrix
  return %r : !matrix
}

func.func private @gram(%x: !few) -> !matrix {
  %r = unmat.einsum "id,jd->ij" %x, %x : (!few, !few) -> !matrix
  return %r : !matrix
}

// The gradient of a gather from a product: only the entries that it hit are computed.
// CHECK-LABEL: @scatter_under_product
// CHECK-NOT: tensor<?x?x
// CHECK: return
func.func @scatter_under_product(%x: !few {unmat.size_hint = array<i64: 40000, 3>},
    %places: !places {check.range = array<i64: 0, 5>}) -> !vector {
  %sparse = call @scattered(%x, %places) : (!few, !places) -> !matrix
  %gram = call @gram(%x) : (!few) -> !matrix
  %slopes = math.tanh %gram : !matrix
  %scaled = arith.mulf %sparse, %slopes : !matrix
  %transposed = unmat.transpose %sparse axes [1, 0] : (!matrix) -> !matrix
  %both = arith.addf %scaled, %transposed : !matrix
  %r = unmat.reduce sum %both axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @scatter_under_function
// CHECK-NOT: scatter(
// CHECK: return
func.func @scatter_under_function(%x: !few {unmat.size_hint = array<i64: 40000, 3>},
    %places: !places {check.range = array<i64: 0, 5>}) -> !vector {
  %sparse = call @scattered(%x, %places) : (!few, !places) -> !matrix
  %powers = math.exp %sparse : !matrix
  %r = unmat.reduce sum %powers axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// Where no term goes, each holds its combiner's identity.
// CHECK-LABEL: @scattered_extremes
// CHECK-NOT: scatter(
// CHECK: return
func.func @scattered_extremes(%x: !few {unmat.size_hint = array<i64: 40000, 3>},
    %places: !places {check.range = array<i64: 0, 5>}) -> (!vector, tensor<?xi64>, tensor<?xi64>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !few
  %high = unmat.contract max (i: %n, j: %n, k: 3) scatter(j) %x[i, k], %places[i, k] -> [i, j]
      : (!few, !places) -> !matrix
  %low = unmat.contract min (i: %n, j: %n, k: 3) scatter(j) %places[i, k], %places[i, k] -> [i, j]
      : (!places, !places) -> tensor<?x?xi64>
  %least = unmat.contract unsigned min (i: %n, j: %n, k: 3) scatter(j)
      %places[i, k], %places[i, k] -> [i, j] : (!places, !places) -> tensor<?x?xi64>
  %a = unmat.reduce min %high axes [1] : (!matrix) -> !vector
  %b = unmat.reduce sum %low axes [1] : (tensor<?x?xi64>) -> tensor<?xi64>
  %c = unmat.reduce sum %least axes [1] : (tensor<?x?xi64>) -> tensor<?xi64>
  return %a, %b, %c : !vector, tensor<?xi64>, tensor<?xi64>
}

// CHECK-LABEL: @small_scatter_stays
// CHECK: scatter(
func.func @small_scatter_stays(%x: !few {unmat.size_hint = array<i64: 100, 3>},
    %places: !places {check.range = array<i64: 0, 5>}) -> !vector {
  %sparse = call @scattered(%x, %places) : (!few, !places) -> !matrix
  %powers = math.exp %sparse : !matrix
  %r = unmat.reduce sum %powers axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @returned_scatter_stays
// CHECK: scatter(
func.func @returned_scatter_stays(%x: !few {unmat.size_hint = array<i64: 40000, 3>},
    %places: !places {check.range = array<i64: 0, 5>}) -> !matrix {
  %sparse = call @scattered(%x, %places) : (!few, !places) -> !matrix
  return %sparse : !matrix
}

// Each of three shifted reads computes the product for itself.
// CHECK-LABEL: @overlapping_slices
// CHECK-NOT: tensor.extract {{.*}} : tensor<?x?xf32>
// CHECK: return
func.func @overlapping_slices(%x: !few {unmat.size_hint = array<i64: 40000, 3>}) -> !vector {
  %gram = call @gram(%x) : (!few) -> !matrix
  %left = unmat.slice %gram[:, :-2] : (!matrix) -> !matrix
  %middle = unmat.slice %gram[:, 1:-1] : (!matrix) -> !matrix
  %right = unmat.slice %gram[:, 2:] : (!matrix) -> !matrix
  %outer = arith.maximumf %left, %right : !matrix
  %all = arith.maximumf %outer, %middle : !matrix
  %r = unmat.reduce sum %all axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @overlapping_slices_of_a_small_value
// CHECK: tensor.extract {{.*}} : tensor<?x?xf32>
func.func @overlapping_slices_of_a_small_value(%x: !few {unmat.size_hint = array<i64: 400, 3>})
    -> !vector {
  %r = call @overlapping_slices(%x) : (!few) -> !vector
  return %r : !vector
}

// An adjacency matrix under a function. Some edges repeat.
// CHECK-LABEL: @paged
// CHECK: unmat.contract max {{.*}} scatter(i)
// CHECK: unmat.contract sum (i: %{{.*}}, j: 64, k: {{.*}} scatter(i, j)
// CHECK-NOT: scatter(
// CHECK: return
func.func @paged(%x: !few {unmat.size_hint = array<i64: 12000, 3>},
    %rows: !places {check.range = array<i64: 0, 5>},
    %columns: !places {check.range = array<i64: 0, 5>}) -> !vector {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !few
  %sparse = unmat.contract sum (i: %n, j: %n, a: %n, b: 3) scatter(i, j)
      %x[a, b], %rows[a, b], %columns[a, b] -> [i, j] : (!few, !places, !places) -> !matrix
  %powers = math.exp %sparse : !matrix
  %r = unmat.reduce sum %powers axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @paged_rows
// CHECK: unmat.contract max {{.*}} scatter(
func.func @paged_rows(%x: tensor<?x40xf32> {unmat.size_hint = array<i64: 6000, 40>},
    %places: tensor<?x40xi64> {check.range = array<i64: 0, 5>}) -> !vector {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x40xf32>
  %sparse = unmat.contract sum (i: %n, j: %n, k: 40) scatter(j)
      %x[i, k], %places[i, k] -> [i, j] : (tensor<?x40xf32>, tensor<?x40xi64>) -> !matrix
  %powers = math.exp %sparse : !matrix
  %r = unmat.reduce sum %powers axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @rows_whose_pages_would_be_huge
// CHECK-NOT: scatter(
// CHECK: return
func.func @rows_whose_pages_would_be_huge(
    %x: tensor<?x40xf32> {unmat.size_hint = array<i64: 40000, 40>},
    %places: tensor<?x40xi64> {check.range = array<i64: 0, 5>}) -> !vector {
  %r = call @paged_rows(%x, %places) : (tensor<?x40xf32>, tensor<?x40xi64>) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @padded_difference
// CHECK-NOT: unmat.map {{.*}} %arg0
// CHECK: tensor.extract %arg0
func.func @padded_difference(%x: !vector {unmat.size_hint = array<i64: 2000000>}, %y: !vector)
    -> !vector {
  %difference = arith.subf %x, %y : !vector
  %r = unmat.pad %difference low [2] high [1] : (!vector) -> !vector
  return %r : !vector
}
