// RUN: unmat-opt %s --unmat-lower-streams | FileCheck %s --implicit-check-not=unmat.
// RUN: unmat-check %s --values=grid,special,real

// With lanes along the terms, each row gets keys, a bound from 64 columns of them, and a
// pool of winners that is merged into the slots.
// CHECK-LABEL: @row_by_row
// CHECK: tensor.empty() : tensor<256xi32>
// CHECK: linalg.generic {{.*}}["reduction", "parallel"]} ins({{.*}} : tensor<64xi32>, tensor<64xi32>)
// CHECK: tensor.empty() : tensor<192xi32>
// CHECK: tensor.empty() : tensor<211xf32>
func.func @row_by_row(%x: tensor<5x700xf32>) -> (tensor<5x19xf32>, tensor<5x19xi64>) {
  %result:2 = unmat.stream tiles [2, 19, 256] lanes 2 -> tensor<5x19xf32>, tensor<5x19xi64> {
    %best:2 = unmat.contract smallest (i: 5, k: 19, j: 700) slot(k) %x[i, j] -> [i, k], [i, k]
        : (tensor<5x700xf32>) -> (tensor<5x19xf32>, tensor<5x19xi64>)
    unmat.yield %best#0, %best#1 : tensor<5x19xf32>, tensor<5x19xi64>
  }
  return %result#0, %result#1 : tensor<5x19xf32>, tensor<5x19xi64>
}

// Terms that rise, and many that tie, fill the pool several times in one tile.
// CHECK-LABEL: @crowded
func.func @crowded(%x: tensor<900xf64>, %bytes: tensor<900xi8> {check.range = array<i64: -2, 2>})
    -> (tensor<70xf64>, tensor<70xi64>, tensor<3xi64>) {
  %result:2 = unmat.stream tiles [70, 512] lanes 1 -> tensor<70xf64>, tensor<70xi64> {
    %rising = unmat.map (j: 900) %x[j] -> [j] : (tensor<900xf64>) -> tensor<900xf64> {
    ^bb0(%element: f64):
      %j = unmat.index 0
      %integer = arith.index_cast %j : index to i64
      %real = arith.sitofp %integer : i64 to f64
      %sum = arith.addf %element, %real : f64
      unmat.yield %sum : f64
    }
    %best:2 = unmat.contract largest (k: 70, j: 900) slot(k) %rising[j] -> [k], [k]
        : (tensor<900xf64>) -> (tensor<70xf64>, tensor<70xi64>)
    unmat.yield %best#0, %best#1 : tensor<70xf64>, tensor<70xi64>
  }
  %positions = unmat.stream tiles [3, 900] lanes 1 -> tensor<3xi64> {
    %best:2 = unmat.contract unsigned largest (k: 3, j: 900) slot(k) %bytes[j] -> [k], [k]
        : (tensor<900xi8>) -> (tensor<3xi8>, tensor<3xi64>)
    unmat.yield %best#1 : tensor<3xi64>
  }
  return %result#0, %result#1, %positions : tensor<70xf64>, tensor<70xi64>, tensor<3xi64>
}

// With lanes along the rows, there are no keys.
// CHECK-LABEL: @across_rows
// CHECK-NOT: xi32>
// CHECK: return
func.func @across_rows(%x: tensor<21x50xf32>) -> tensor<21x3xi64> {
  %result = unmat.stream tiles [16, 3, 32] lanes 0 -> tensor<21x3xi64> {
    %best:2 = unmat.contract largest (i: 21, k: 3, j: 50) slot(k) %x[i, j] -> [i, k], [i, k]
        : (tensor<21x50xf32>) -> (tensor<21x3xf32>, tensor<21x3xi64>)
    unmat.yield %best#1 : tensor<21x3xi64>
  }
  return %result : tensor<21x3xi64>
}

// The last chunk has fewer terms than slots, and ties span the chunks.
// CHECK-LABEL: @split
// CHECK: scf.forall (%{{.*}}) in (5) {{.*}} -> (tensor<5x7x2xf32>, tensor<5x7x2xi64>, tensor<5x7x2xf32>)
func.func @split(%x: tensor<2x35xf32>) -> (tensor<7x2xf32>, tensor<7x2xi64>) {
  %result:2 = unmat.stream tiles [7, 2, 8] lanes 2 split 2 into 8 -> tensor<7x2xf32>, tensor<7x2xi64> {
    %best:2 = unmat.contract largest (k: 7, i: 2, j: 35) slot(k) %x[i, j] -> [k, i], [k, i]
        : (tensor<2x35xf32>) -> (tensor<7x2xf32>, tensor<7x2xi64>)
    unmat.yield %best#0, %best#1 : tensor<7x2xf32>, tensor<7x2xi64>
  }
  return %result#0, %result#1 : tensor<7x2xf32>, tensor<7x2xi64>
}

// Booleans often equal what an empty slot holds.
// CHECK-LABEL: @positions_alone
// CHECK: scf.forall (%{{.*}}) in (3) {{.*}} -> (tensor<3x9x14xi64>, tensor<3x9x14xi1>)
func.func @positions_alone(%x: tensor<9x33xi1>) -> tensor<9x14xi64> {
  %result = unmat.stream tiles [9, 14, 16] lanes 0 split 2 into 4 -> tensor<9x14xi64> {
    %best:2 = unmat.contract largest (i: 9, k: 14, j: 33) slot(k) %x[i, j] -> [i, k], [i, k]
        : (tensor<9x33xi1>) -> (tensor<9x14xi1>, tensor<9x14xi64>)
    unmat.yield %best#1 : tensor<9x14xi64>
  }
  return %result : tensor<9x14xi64>
}
