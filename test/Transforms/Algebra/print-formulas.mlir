// RUN: unmat-opt %s --unmat-normalize --unmat-print-formulas -o /dev/null 2>&1 | FileCheck %s
// Printing changes nothing.
// RUN: unmat-opt %s --unmat-normalize -o %t
// RUN: unmat-opt %t --unmat-print-formulas 2>/dev/null | diff %t -

// CHECK-DAG: @shared
// CHECK-DAG:   F0(i0 < 8) = {{.*}}select(cmpf.olt(t0, %arg0[i0]), t0, %arg0[i0])
// CHECK-DAG:     where t0 = exp(%arg0[i0])
func.func @shared(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = unmat.map (i: 8) %x[i] -> [i] : (tensor<8xf32>) -> tensor<8xf32> {
  ^bb0(%e: f32):
    %grown = math.exp %e : f32
    %is_less = arith.cmpf olt, %grown, %e : f32
    %least = arith.select %is_less, %grown, %e : f32
    unmat.yield %least : f32
  }
  return %r : tensor<8xf32>
}

// CHECK-DAG:   F0(i0 < 8, i1 < 5) = sum() scan(i1) of %arg0[i0, i1]
// CHECK-DAG:   argmax(i1 < 5) of F0(i0, i1)
// CHECK-DAG:   result [i0] = F1#1(i0)
func.func @clauses(%x: tensor<8x5xi32>) -> tensor<8xi64> {
  %s = unmat.scan sum %x axis 1 : (tensor<8x5xi32>) -> tensor<8x5xi32>
  %r:2 = unmat.contract argmax (i: 8, j: 5) %s[i, j] -> [i], [i]
      : (tensor<8x5xi32>) -> (tensor<8xi32>, tensor<8xi64>)
  return %r#1 : tensor<8xi64>
}
