// RUN: unmat-opt %s --unmat-vectorize-tiles='cpu=x86-64-v4 remarks' --cse --verify-diagnostics \
// RUN:   | FileCheck %s

#ik = affine_map<(i, k, j) -> (i, k)>
#kj = affine_map<(i, k, j) -> (k, j)>
#ij = affine_map<(i, k, j) -> (i, j)>

// The fill is fused, and the sums stay in registers for the whole reduction.
// CHECK-LABEL: func @product
// CHECK-NOT: llvm.store
// CHECK: :24 = scf.for
// CHECK-COUNT-24: math.fma {{.*}} : vector<16xf32>
// CHECK-NEXT: scf.yield
// CHECK-NOT: llvm.load
// CHECK-COUNT-24: llvm.store
// CHECK-NOT: llvm.store
func.func @product(%a: memref<48x100xf32>, %b: memref<100x64xf32>, %c: memref<48x64xf32>) {
  scf.forall (%task) in (2) {
    %zero = arith.constant 0.0 : f32
    linalg.fill ins(%zero : f32) outs(%c : memref<48x64xf32>)
    // expected-remark @below {{unrolled [6, 1, 4], lanes 16, fission parts 1}}
    linalg.generic {indexing_maps = [#ik, #kj, #ij],
                    iterator_types = ["parallel", "reduction", "parallel"]}
        ins(%a, %b : memref<48x100xf32>, memref<100x64xf32>) outs(%c : memref<48x64xf32>) {
    ^body(%x: f32, %y: f32, %sum: f32):
      %next = math.fma %x, %y, %sum : f32
      linalg.yield %next : f32
    }
  }
  return
}

// Both rows of the result share each exponential, and the square root leaves the loop.
// CHECK-LABEL: func @shared_values
// CHECK: math.sqrt
// CHECK: scf.for
// CHECK-NOT: math.sqrt
// CHECK-COUNT-4: math.exp2
// CHECK-NOT: math.exp2
func.func @shared_values(%a: memref<16xf32>, %b: memref<2x96xf32>, %c: memref<2x16xf32>) {
  // expected-remark @below {{unrolled [2, 4, 1], lanes 16, fission parts 1}}
  linalg.generic {indexing_maps = [affine_map<(i, k, j) -> (j)>, #ik, #ij],
                  iterator_types = ["parallel", "reduction", "parallel"]}
      ins(%a, %b : memref<16xf32>, memref<2x96xf32>) outs(%c : memref<2x16xf32>) {
  ^body(%x: f32, %y: f32, %sum: f32):
    %zero = arith.constant 0 : index
    %k = linalg.index 1 : index
    %weight = memref.load %b[%zero, %k] : memref<2x96xf32>
    %root = math.sqrt %x : f32
    %power = arith.mulf %root, %weight : f32
    %term = math.exp2 %power : f32
    %next = math.fma %term, %y, %sum : f32
    linalg.yield %next : f32
  }
  return
}

// CHECK-LABEL: func @transposed_block
// CHECK-NOT: gather
// CHECK-COUNT-16: llvm.load {{.*}} -> vector<4xf32>
// CHECK-NOT: gather
// CHECK-COUNT-4: llvm.store {{.*}} : vector<16xf32>
func.func @transposed_block(%a: memref<16x4xf32>, %b: memref<4x16xf32>) {
  // expected-remark @below {{unrolled [4, 1], lanes 16}}
  linalg.transpose ins(%a : memref<16x4xf32>) outs(%b : memref<4x16xf32>) permutation = [1, 0]
  return
}

// CHECK-LABEL: func @short_lanes
// CHECK: llvm.intr.masked.store {{.*}} vector<4xf32>
func.func @short_lanes(%x: f32, %a: memref<3xf32>) {
  // expected-remark @below {{unrolled [1], lanes 4}}
  linalg.fill ins(%x : f32) outs(%a : memref<3xf32>)
  return
}

// Differences do not regroup, so they stay scalar and in order.
// CHECK-LABEL: func @fold
// CHECK: arith.subf {{.*}} : f32
func.func @fold(%a: memref<?xf32>, %total: memref<f32>) {
  // expected-remark @below {{lanes 1,}}
  linalg.reduce ins(%a : memref<?xf32>) outs(%total : memref<f32>) dimensions = [0]
    (%x: f32, %held: f32) {
      %next = arith.subf %x, %held : f32
      linalg.yield %next : f32
    }
  return
}

#hik = affine_map<(k, h, i, j) -> (h, i, k)>
#kj4 = affine_map<(k, h, i, j) -> (k, j)>
#hij = affine_map<(k, h, i, j) -> (h, i, j)>
#batched = {indexing_maps = [#hik, #kj4, #hij],
            iterator_types = ["reduction", "parallel", "parallel", "parallel"]}

// 16 x 4 rows are one loop. Its 64 steps leave four rows, with enough sums to keep busy.
// CHECK-LABEL: func @merged_rows
// CHECK: :24 = scf.for
// CHECK: :16 = scf.for
func.func @merged_rows(%a: memref<16x4x99xf32>, %b: memref<99x64xf32>, %c: memref<16x4x64xf32>) {
  // expected-remark @below {{unrolled [1, 1, 6, 4]}}
  linalg.generic #batched
      ins(%a, %b : memref<16x4x99xf32>, memref<99x64xf32>) outs(%c : memref<16x4x64xf32>) {
  ^body(%x: f32, %y: f32, %sum: f32):
    %next = math.fma %x, %y, %sum : f32
    linalg.yield %next : f32
  }
  return
}

// A gap after every four rows keeps the loops apart.
func.func @gapped_rows(%wide: memref<17x5x99xf32>, %b: memref<99x64xf32>, %c: memref<17x4x64xf32>) {
  %a = memref.subview %wide[0, 0, 0] [17, 4, 99] [1, 1, 1]
      : memref<17x5x99xf32> to memref<17x4x99xf32, strided<[495, 99, 1]>>
  // expected-remark @below {{, 1, 4, 4], lanes}}
  linalg.generic #batched
      ins(%a, %b : memref<17x4x99xf32, strided<[495, 99, 1]>>, memref<99x64xf32>)
      outs(%c : memref<17x4x64xf32>) {
  ^body(%x: f32, %y: f32, %sum: f32):
    %next = math.fma %x, %y, %sum : f32
    linalg.yield %next : f32
  }
  return
}

// The last eight rows run as four and four, not as six and two.
// CHECK-LABEL: func @even_remainder
// CHECK: :24 = scf.for
// CHECK-NOT: :8 = scf.for
// CHECK: :16 = scf.for
// CHECK-NOT: :8 = scf.for
func.func @even_remainder(%a: memref<128x100xf32>, %b: memref<100x64xf32>, %c: memref<128x64xf32>) {
  // expected-remark @below {{unrolled [6, 1, 4]}}
  linalg.generic {indexing_maps = [#ik, #kj, #ij],
                  iterator_types = ["parallel", "reduction", "parallel"]}
      ins(%a, %b : memref<128x100xf32>, memref<100x64xf32>) outs(%c : memref<128x64xf32>) {
  ^body(%x: f32, %y: f32, %sum: f32):
    %next = math.fma %x, %y, %sum : f32
    linalg.yield %next : f32
  }
  return
}
