// RUN: unmat-opt %s --unmat-print-tiles -o /dev/null 2>&1 | FileCheck %s

func.func @main(%a: memref<6x5xf32>, %x: memref<5xf32>, %y: memref<6xf32>) {
  linalg.matvec ins(%a, %x : memref<6x5xf32>, memref<5xf32>) outs(%y : memref<6xf32>)
  return
}

// CHECK: tile 1
// CHECK-NEXT:   l0 < 6
// CHECK-NEXT:   l1 < 5, reduced
// CHECK-NEXT:   v0[l0, l1] = load f32 at 0 + 5 l0 + 1 l1
// CHECK-NEXT:   v1[l1] = load f32 at 0 + 1 l1
// CHECK:   output 0, f32 at 0 + 1 l0, becomes v4
