// RUN: unmat-opt %s --unmat-vectorize-tiles=cpu=x86-64-v3 --cse --canonicalize | FileCheck %s

#ik = affine_map<(k, i, j) -> (i, k)>
#kj = affine_map<(k, i, j) -> (k, j)>
#ij = affine_map<(k, i, j) -> (i, j)>
#product = {indexing_maps = [#ik, #kj, #ij], iterator_types = ["reduction", "parallel", "parallel"]}

// Each step of the sum moves on by one line, and not by a row of 64.
// CHECK-LABEL: func @packed
// CHECK-DAG: %[[LINE:.*]] = arith.constant 16 : i64
// CHECK: :12 = scf.for %[[K:[a-z0-9]*]] =
// CHECK-NOT: math.fma
// CHECK: arith.muli %[[K]], %[[LINE]]
// CHECK: math.fma
func.func @packed(%a: memref<12x128xf32>, %b: memref<128x64xf32>, %c: memref<12x64xf32>) {
  scf.forall (%task) in (2) {
    %packed = memref.alloc() : memref<128x64xf32>
    linalg.copy ins(%b : memref<128x64xf32>) outs(%packed : memref<128x64xf32>)
    linalg.generic #product
        ins(%a, %packed : memref<12x128xf32>, memref<128x64xf32>) outs(%c : memref<12x64xf32>) {
    ^body(%x: f32, %y: f32, %sum: f32):
      %next = math.fma %x, %y, %sum : f32
      linalg.yield %next : f32
    }
  }
  return
}

// A vector that starts at column 4 could span two slabs.
// CHECK-LABEL: func @shifted_columns
// CHECK-DAG: %[[ROW:.*]] = arith.constant 64 : i64
// CHECK: :12 = scf.for %[[K:[a-z0-9]*]] =
// CHECK-NOT: math.fma
// CHECK: arith.muli %[[K]], %[[ROW]]
// CHECK: math.fma
func.func @shifted_columns(%a: memref<12x128xf32>, %b: memref<128x64xf32>, %c: memref<12x32xf32>) {
  scf.forall (%task) in (2) {
    %packed = memref.alloc() : memref<128x64xf32>
    linalg.copy ins(%b : memref<128x64xf32>) outs(%packed : memref<128x64xf32>)
    %part = memref.subview %packed[0, 4] [128, 32] [1, 1]
        : memref<128x64xf32> to memref<128x32xf32, strided<[64, 1], offset: 4>>
    linalg.generic #product
        ins(%a, %part : memref<12x128xf32>, memref<128x32xf32, strided<[64, 1], offset: 4>>)
        outs(%c : memref<12x32xf32>) {
    ^body(%x: f32, %y: f32, %sum: f32):
      %next = math.fma %x, %y, %sum : f32
      linalg.yield %next : f32
    }
  }
  return
}

// The buffer is also read by broadcasts, which walk along its rows.
// CHECK-LABEL: func @also_broadcast
// CHECK-DAG: %[[ROW:.*]] = arith.constant 64 : i64
// CHECK: :12 = scf.for %[[K:[a-z0-9]*]] =
// CHECK-NOT: math.fma
// CHECK: arith.muli %[[K]], %[[ROW]]
// CHECK: math.fma
func.func @also_broadcast(%b: memref<64x64xf32>, %c: memref<64x64xf32>) {
  scf.forall (%task) in (2) {
    %packed = memref.alloc() : memref<64x64xf32>
    linalg.copy ins(%b : memref<64x64xf32>) outs(%packed : memref<64x64xf32>)
    linalg.generic #product
        ins(%packed, %packed : memref<64x64xf32>, memref<64x64xf32>) outs(%c : memref<64x64xf32>) {
    ^body(%x: f32, %y: f32, %sum: f32):
      %next = math.fma %x, %y, %sum : f32
      linalg.yield %next : f32
    }
  }
  return
}
