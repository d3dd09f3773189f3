// RUN: unmat-opt %s --unmat-stream=remarks=false | FileCheck %s
// RUN: unmat-opt %s --unmat-stream="remarks=false budget=1MiB" | FileCheck %s --check-prefix=BUDGET
// RUN: unmat-check %s --sizes=0,19 --values=grid

// CHECK-LABEL: @columns
// CHECK: %[[COPY:.*]] = unmat.stream {{.*}} -> tensor<40x16xf32>
// CHECK: tensor.extract %[[COPY]]
// BUDGET-LABEL: @columns
// BUDGET: tensor.extract %arg0
func.func @columns(%table: tensor<16x40xf32>, %at: tensor<?xi64>) -> tensor<16xf32> {
  %picked = unmat.gather %table, %at axis 1 : (tensor<16x40xf32>, tensor<?xi64>) -> tensor<16x?xf32>
  %r = unmat.reduce sum %picked axes [1] : (tensor<16x?xf32>) -> tensor<16xf32>
  return %r : tensor<16xf32>
}

// CHECK-LABEL: @computed_and_dynamic
// CHECK: math.absf
// CHECK: -> [j, i]
// CHECK: tensor.extract
func.func @computed_and_dynamic(%x: tensor<?x?xf32> {unmat.size_hint = array<i64: 64, 100>},
                                %at: tensor<?xi64>) -> tensor<?x?xf32> {
  %table = math.absf %x : tensor<?x?xf32>
  %r = unmat.gather %table, %at axis 1 : (tensor<?x?xf32>, tensor<?xi64>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// CHECK-LABEL: @rows
// CHECK: tensor.extract %arg0
func.func @rows(%table: tensor<40x16xf32>, %at: tensor<?xi64>) -> tensor<?x16xf32> {
  %r = unmat.gather %table, %at axis 0 : (tensor<40x16xf32>, tensor<?xi64>) -> tensor<?x16xf32>
  return %r : tensor<?x16xf32>
}

// CHECK-LABEL: @short_columns
// CHECK: tensor.extract %arg0
func.func @short_columns(%table: tensor<8x40xf32>, %at: tensor<?xi64>) -> tensor<8x?xf32> {
  %r = unmat.gather %table, %at axis 1 : (tensor<8x40xf32>, tensor<?xi64>) -> tensor<8x?xf32>
  return %r : tensor<8x?xf32>
}

// CHECK-LABEL: @read_once
// CHECK: tensor.extract %arg0
func.func @read_once(%table: tensor<16x?xf32>, %at: tensor<?xi64>) -> tensor<16x?xf32> {
  %r = unmat.gather %table, %at axis 1 : (tensor<16x?xf32>, tensor<?xi64>) -> tensor<16x?xf32>
  return %r : tensor<16x?xf32>
}

// CHECK-LABEL: @own_position_in_each_row
// CHECK: tensor.extract %arg0
func.func @own_position_in_each_row(%table: tensor<16x40xf32>, %at: tensor<16x?xi64>) -> tensor<16x?xf32> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %at, %c1 : tensor<16x?xi64>
  %r = unmat.map (i: 16, j: %n) %at[i, j] -> [i, j] : (tensor<16x?xi64>) -> tensor<16x?xf32> {
  ^bb0(%written: i64):
    %i = unmat.index 0
    %c40 = arith.constant 40 : index
    %position = arith.index_cast %written : i64 to index
    %checked = unmat.checked_index %position, %c40
    %element = tensor.extract %table[%i, %checked] : tensor<16x40xf32>
    unmat.yield %element : f32
  }
  return %r : tensor<16x?xf32>
}

// A scatter to columns goes to a transposed result, which is then copied.
// CHECK-LABEL:  @scattered_columns
// CHECK:        unmat.stream {{.*}} -> tensor<40x16xf32>
// BUDGET-LABEL: @scattered_columns
// BUDGET-NOT:   tensor<40x16xf32>
func.func @scattered_columns(%terms: tensor<16x?xf32>, %at: tensor<?xi64>) -> tensor<16x40xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %at, %c0 : tensor<?xi64>
  %r = unmat.contract sum (c: 16, d: 40, e: %n) scatter(d) %terms[c, e], %at[e] -> [c, d] : (tensor<16x?xf32>, tensor<?xi64>) -> tensor<16x40xf32>
  return %r : tensor<16x40xf32>
}

// Each element has a position of its own, so no layout makes a run of them.
// CHECK-LABEL: @scattered_elements
// CHECK-NOT:   tensor<40x16xf32>
func.func @scattered_elements(%terms: tensor<16x?xf32>, %at: tensor<16x?xi64>) -> tensor<16x40xf32> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %at, %c1 : tensor<16x?xi64>
  %r = unmat.contract sum (c: 16, d: 40, e: %n) scatter(d) %terms[c, e], %at[c, e] -> [c, d] : (tensor<16x?xf32>, tensor<16x?xi64>) -> tensor<16x40xf32>
  return %r : tensor<16x40xf32>
}
