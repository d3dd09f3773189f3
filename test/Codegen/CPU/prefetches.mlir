// RUN: unmat-opt %s --unmat-vectorize-tiles='cpu=x86-64-v3' | FileCheck %s

#product = {indexing_maps = [affine_map<(i, k, j) -> (i, k)>, affine_map<(i, k, j) -> (k, j)>,
                             affine_map<(i, k, j) -> (i, j)>],
            iterator_types = ["parallel", "reduction", "parallel"]}

// Six rows are read eight times, and meanwhile the next six arrive. So does the place of the sums.
// CHECK-LABEL: func @next_rows
// CHECK-COUNT-6: "llvm.intr.prefetch"{{.*}} rw = 1
// CHECK-COUNT-6: "llvm.intr.prefetch"{{.*}} hint = 2 : i32, rw = 0
func.func @next_rows(%a: memref<60x256xf32>, %b: memref<256x128xf32>, %c: memref<60x128xf32>) {
  linalg.generic #product
      ins(%a, %b : memref<60x256xf32>, memref<256x128xf32>) outs(%c : memref<60x128xf32>) {
  ^body(%x: f32, %y: f32, %sum: f32):
    %next = math.fma %x, %y, %sum : f32
    linalg.yield %next : f32
  }
  return
}

// Rows that are 4 KiB apart would evict one another.
// CHECK-LABEL: func @rows_share_sets
// CHECK-NOT: rw = 0
func.func @rows_share_sets(%a: memref<60x1024xf32>, %b: memref<1024x128xf32>, %c: memref<60x128xf32>) {
  linalg.generic #product
      ins(%a, %b : memref<60x1024xf32>, memref<1024x128xf32>) outs(%c : memref<60x128xf32>) {
  ^body(%x: f32, %y: f32, %sum: f32):
    %next = math.fma %x, %y, %sum : f32
    linalg.yield %next : f32
  }
  return
}

// That does no harm if each is read once.
// CHECK-LABEL: func @rows_read_once
// CHECK-COUNT-6: "llvm.intr.prefetch"{{.*}} hint = 2 : i32, rw = 0
func.func @rows_read_once(%a: memref<60x1024xf32>, %b: memref<1024x16xf32>, %c: memref<60x16xf32>) {
  linalg.generic #product
      ins(%a, %b : memref<60x1024xf32>, memref<1024x16xf32>) outs(%c : memref<60x16xf32>) {
  ^body(%x: f32, %y: f32, %sum: f32):
    %next = math.fma %x, %y, %sum : f32
    linalg.yield %next : f32
  }
  return
}

// The processor follows short rows itself, and a short sum has no time to wait.
// CHECK-LABEL: func @near_rows
// CHECK-NOT: prefetch
func.func @near_rows(%a: memref<60x8xf32>, %b: memref<8x128xf32>, %c: memref<60x128xf32>) {
  linalg.generic #product
      ins(%a, %b : memref<60x8xf32>, memref<8x128xf32>) outs(%c : memref<60x128xf32>) {
  ^body(%x: f32, %y: f32, %sum: f32):
    %next = math.fma %x, %y, %sum : f32
    linalg.yield %next : f32
  }
  return
}

// Each lane reads a row of its own, and asks for the one that it will read next.
// CHECK-LABEL: func @transposed
// CHECK-COUNT-8: "llvm.intr.prefetch"{{.*}} hint = 2 : i32, rw = 0
func.func @transposed(%a: memref<256x128xf32>, %b: memref<256xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (j)>],
                  iterator_types = ["reduction", "parallel"]}
      ins(%a : memref<256x128xf32>) outs(%b : memref<256xf32>) {
  ^body(%x: f32, %sum: f32):
    %next = arith.addf %sum, %x : f32
    linalg.yield %next : f32
  }
  return
}
