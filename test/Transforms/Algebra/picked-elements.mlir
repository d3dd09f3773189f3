// Elements that are picked from a value which is not much larger than its sources.

// DEFINE: %{passes} = --unmat-normalize --unmat-fold-broadcasts=remarks=false
// RUN: unmat-opt %s %{passes} | FileCheck %s

!side = tensor<2048x1024xf32>
!whole = tensor<2048x2048xf32>

// A slice of nearly all the rows, and one element of each.
// CHECK-LABEL: @slice_and_few
// CHECK-NOT: tensor<2048x2048xf32>
// CHECK: return
func.func @slice_and_few(%x: !side, %y: !side, %at: tensor<2047x1xi64>)
    -> (tensor<2047xf32>, tensor<2047x1xf32>) {
  %s = unmat.einsum "id,jd->ij" %x, %y : (!side, !side) -> !whole
  %part = unmat.slice %s[:-1] : (!whole) -> tensor<2047x2048xf32>
  %peak = unmat.reduce max %part axes [1] : (tensor<2047x2048xf32>) -> tensor<2047xf32>
  %picked = unmat.gather %part, %at along axis 1
      : (tensor<2047x2048xf32>, tensor<2047x1xi64>) -> tensor<2047x1xf32>
  return %peak, %picked : tensor<2047xf32>, tensor<2047x1xf32>
}

// Picking half of each row would cost more than the whole product.
// CHECK-LABEL: @slice_and_many
// CHECK: tensor<2048x2048xf32>
// CHECK: return
func.func @slice_and_many(%x: !side, %y: !side, %at: tensor<2047x1024xi64>)
    -> (tensor<2047xf32>, tensor<2047x1024xf32>) {
  %s = unmat.einsum "id,jd->ij" %x, %y : (!side, !side) -> !whole
  %part = unmat.slice %s[:-1] : (!whole) -> tensor<2047x2048xf32>
  %peak = unmat.reduce max %part axes [1] : (tensor<2047x2048xf32>) -> tensor<2047xf32>
  %picked = unmat.gather %part, %at along axis 1
      : (tensor<2047x2048xf32>, tensor<2047x1024xi64>) -> tensor<2047x1024xf32>
  return %peak, %picked : tensor<2047xf32>, tensor<2047x1024xf32>
}

// Rows are picked before they are widened, so the wide table need not be stored.
// CHECK-LABEL: @widened_table
// CHECK: tensor.extract {{.*}} : tensor<2048x1024xbf16>
// CHECK: return
func.func @widened_table(%table: tensor<2048x1024xbf16>, %at: tensor<2048xi64>)
    -> (tensor<2048xf32>, !side) {
  %wide = arith.extf %table : tensor<2048x1024xbf16> to !side
  %peak = unmat.reduce max %wide axes [1] : (!side) -> tensor<2048xf32>
  %rows = unmat.gather %wide, %at axis 0 : (!side, tensor<2048xi64>) -> !side
  return %peak, %rows : tensor<2048xf32>, !side
}

// A costlier function of the table is computed once.
// CHECK-LABEL: @function_of_table
// CHECK: tensor.extract
// CHECK-NOT: math.exp
// CHECK: return
func.func @function_of_table(%table: !side, %at: tensor<2048xi64>) -> (tensor<2048xf32>, !side) {
  %e = math.exp %table : !side
  %peak = unmat.reduce max %e axes [1] : (!side) -> tensor<2048xf32>
  %rows = unmat.gather %e, %at axis 0 : (!side, tensor<2048xi64>) -> !side
  return %peak, %rows : tensor<2048xf32>, !side
}
