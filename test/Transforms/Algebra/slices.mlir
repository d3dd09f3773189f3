// A slice of a large value, and the pad of zeros that is its gradient. The hints make it large,
// and it is checked at small sizes.

// DEFINE: %{passes} = --unmat-normalize --unmat-fold-broadcasts=remarks=false
// RUN: unmat-opt %s %{passes} | FileCheck %s
// RUN: unmat-check %s %{passes} --sizes=1,19 --values=grid,real

!rows = tensor<9x2xf32>
!columns = tensor<?x2xf32>
!whole = tensor<9x?xf32>
!part = tensor<8x?xf32>

func.func private @scores(%x: !rows, %y: !columns) -> !whole {
  %s = unmat.einsum "id,jd->ij" %x, %y : (!rows, !columns) -> !whole
  %r = math.tanh %s : !whole
  return %r : !whole
}

func.func private @slice_and_pad(%s: !whole) -> !whole {
  %part = unmat.slice %s[:-1] : (!whole) -> !part
  %g = math.exp %part : !part
  %r = unmat.pad %g low [0, 0] high [1, 0] : (!part) -> !whole
  return %r : !whole
}

func.func private @sums(%g: !whole) -> tensor<?xf32> {
  %r = unmat.reduce sum %g axes [0] : (!whole) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// The pad moves past both products, so only the slice of the scores is computed.
// CHECK-LABEL: @factor_that_is_sliced
// CHECK-NOT: tensor<9x?xf32>
// CHECK: return
func.func @factor_that_is_sliced(%x: !rows, %y: !columns {unmat.size_hint = array<i64: 1000000, 2>})
    -> tensor<?xf32> {
  %s = call @scores(%x, %y) : (!rows, !columns) -> !whole
  %g = call @slice_and_pad(%s) : (!whole) -> !whole
  %square = arith.mulf %s, %s : !whole
  %slope = arith.mulf %g, %square : !whole
  %three = arith.constant dense<3.0> : tensor<f32>
  %c0 = arith.constant 0 : index
  %n = tensor.dim %y, %c0 : !columns
  %c = unmat.broadcast %three to [9, %n] : (tensor<f32>) -> !whole
  %scaled = arith.divf %slope, %c : !whole
  %r = call @sums(%scaled) : (!whole) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// A sum does not keep the zeros.
// CHECK-LABEL: @addend
// CHECK: tensor<9x?xf32>
// CHECK: return
func.func @addend(%x: !rows, %y: !columns {unmat.size_hint = array<i64: 1000000, 2>})
    -> tensor<?xf32> {
  %s = call @scores(%x, %y) : (!rows, !columns) -> !whole
  %g = call @slice_and_pad(%s) : (!whole) -> !whole
  %sum = arith.addf %g, %s : !whole
  %r = call @sums(%sum) : (!whole) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// Nor does a division by a value that may be zero itself.
// CHECK-LABEL: @divisor
// CHECK: tensor<9x?xf32>
// CHECK: return
func.func @divisor(%x: !rows, %y: !columns {unmat.size_hint = array<i64: 1000000, 2>})
    -> tensor<?xf32> {
  %s = call @scores(%x, %y) : (!rows, !columns) -> !whole
  %g = call @slice_and_pad(%s) : (!whole) -> !whole
  %e = math.exp %s : !whole
  %quotient = arith.divf %g, %e : !whole
  %r = call @sums(%quotient) : (!whole) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// The other factor is a product that nothing else slices.
// CHECK-LABEL: @another_product
// CHECK: tensor<9x?xf32>
// CHECK: return
func.func @another_product(%x: !rows, %y: !columns {unmat.size_hint = array<i64: 1000000, 2>}, %z: !rows)
    -> tensor<?xf32> {
  %s = call @scores(%x, %y) : (!rows, !columns) -> !whole
  %g = call @slice_and_pad(%s) : (!whole) -> !whole
  %t = unmat.einsum "id,jd->ij" %z, %y : (!rows, !columns) -> !whole
  %product = arith.mulf %g, %t : !whole
  %r = call @sums(%product) : (!whole) -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// A sum along the pad leaves it out, although its result is larger than the pad.
// CHECK-LABEL: @wide_result
// CHECK-NOT: tensor<9x?xf32>
// CHECK: return
func.func @wide_result(%x: !rows, %y: !columns {unmat.size_hint = array<i64: 1000000, 2>},
                       %h: tensor<9x16xf32>) -> tensor<?x16xf32> {
  %s = call @scores(%x, %y) : (!rows, !columns) -> !whole
  %g = call @slice_and_pad(%s) : (!whole) -> !whole
  %r = unmat.einsum "ij,id->jd" %g, %h : (!whole, tensor<9x16xf32>) -> tensor<?x16xf32>
  return %r : tensor<?x16xf32>
}
