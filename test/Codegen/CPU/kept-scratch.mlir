// Scratch that is the same all along a kernel's last index is filled once for a run of tasks.
// RUN: unmat-opt %s --unmat-vectorize-tiles=cpu=x86-64-v3 | FileCheck %s

!row = memref<64xf32, strided<[1], offset: ?>>

// CHECK-LABEL: func @kept
// CHECK:       scf.if
// CHECK:       } {kept}
// CHECK:       arith.addf
func.func @kept(%x: memref<4x64xf32>, %out: memref<4x8x64xf32>) {
  scf.forall (%i, %j) in (4, 8) {
    %packed = memref.alloc() : memref<64xf32>
    %source = memref.subview %x[%i, 0] [1, 64] [1, 1] : memref<4x64xf32> to !row
    %target = memref.subview %out[%i, %j, 0] [1, 1, 64] [1, 1, 1] : memref<4x8x64xf32> to !row
    linalg.copy ins(%source : !row) outs(%packed : memref<64xf32>)
    linalg.add ins(%packed, %packed : memref<64xf32>, memref<64xf32>) outs(%target : !row)
  }
  return
}

// CHECK-LABEL: func @varying
// CHECK-NOT:   {kept}
func.func @varying(%x: memref<8x64xf32>, %out: memref<4x8x64xf32>) {
  scf.forall (%i, %j) in (4, 8) {
    %packed = memref.alloc() : memref<64xf32>
    %source = memref.subview %x[%j, 0] [1, 64] [1, 1] : memref<8x64xf32> to !row
    %target = memref.subview %out[%i, %j, 0] [1, 1, 64] [1, 1, 1] : memref<4x8x64xf32> to !row
    linalg.copy ins(%source : !row) outs(%packed : memref<64xf32>)
    linalg.add ins(%packed, %packed : memref<64xf32>, memref<64xf32>) outs(%target : !row)
  }
  return
}

// Each task changes the scratch after it is filled.
// CHECK-LABEL: func @changed
// CHECK-NOT:   {kept}
func.func @changed(%x: memref<4x64xf32>, %out: memref<4x8x64xf32>) {
  scf.forall (%i, %j) in (4, 8) {
    %packed = memref.alloc() : memref<64xf32>
    %source = memref.subview %x[%i, 0] [1, 64] [1, 1] : memref<4x64xf32> to !row
    %target = memref.subview %out[%i, %j, 0] [1, 1, 64] [1, 1, 1] : memref<4x8x64xf32> to !row
    linalg.copy ins(%source : !row) outs(%packed : memref<64xf32>)
    linalg.add ins(%packed, %target : memref<64xf32>, !row) outs(%packed : memref<64xf32>)
    linalg.copy ins(%packed : memref<64xf32>) outs(%target : !row)
  }
  return
}

// The scratch is read between two fills.
// CHECK-LABEL: func @refilled
// CHECK-NOT:   {kept}
func.func @refilled(%x: memref<64xf32>, %y: memref<64xf32>, %out: memref<8x64xf32>) {
  scf.forall (%j) in (8) {
    %packed = memref.alloc() : memref<64xf32>
    %target = memref.subview %out[%j, 0] [1, 64] [1, 1] : memref<8x64xf32> to !row
    linalg.copy ins(%x : memref<64xf32>) outs(%packed : memref<64xf32>)
    linalg.copy ins(%packed : memref<64xf32>) outs(%target : !row)
    linalg.copy ins(%y : memref<64xf32>) outs(%packed : memref<64xf32>)
    linalg.add ins(%packed, %target : memref<64xf32>, !row) outs(%target : !row)
  }
  return
}
