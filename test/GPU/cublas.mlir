// Products that are left to cuBLAS, and the words of their calls. They run on the emulator's own cuBLAS.
// RUN: unmat-opt %s --unmat-normalize --unmat-legalize-types --unmat-stream=cpu=sm_90+cublas \
// RUN:   --unmat-lower-streams=cpu=sm_90+cublas --unmat-bufferize --unmat-call-cublas --canonicalize \
// RUN:   | FileCheck %s
// RUN: unmat-check %s --target=cuda-emulated --cublas --plan-ahead --sizes=0,1,5 --threads=1

!matrix = tensor<?x?xf32>
!batch = tensor<?x?x?xf32>

// The words are the types of the factors and the result, whether the call accumulates, and the
// batch, rows, columns and inner size. Then each matrix has its address, whether it is transposed,
// its stride and that of its batch. A sum of no terms needs a fill.
// CHECK-LABEL: @broadcast_left
// CHECK:      scf.if
// CHECK-NEXT:   linalg.fill
// CHECK:      llvm.call @unmat.multiply(%c2_i64, %c2_i64, %c0_i64, %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}}, %c0_i64, %{{[0-9]+}}, %c0_i64,
func.func @broadcast_left(%a: !matrix, %b: !batch) -> !batch {
  %r = unmat.einsum "ik,bkj->bij" %a, %b : (!matrix, !batch) -> !batch
  return %r : !batch
}

// The batch joins the rows.
// CHECK-LABEL: @broadcast_right
// CHECK: llvm.call @unmat.multiply(%c1_i64, %c1_i64, %c0_i64, %c1_i64,
func.func @broadcast_right(%a: tensor<?x?x?xbf16>, %b: tensor<?x?xbf16>) -> tensor<?x?x?xbf16> {
  %r = unmat.einsum "bik,kj->bij" %a, %b
      : (tensor<?x?x?xbf16>, tensor<?x?xbf16>) -> tensor<?x?x?xbf16>
  return %r : tensor<?x?x?xbf16>
}

// CHECK-LABEL: @transposed
// CHECK: llvm.call @unmat.multiply(%c0_i64, %c0_i64, %c0_i64, %c1_i64, %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}}, %c1_i64, %{{[0-9]+}}, %c0_i64, %{{[0-9]+}}, %c1_i64,
func.func @transposed(%a: tensor<?x?xf16> {check.shape = array<i64: 3, 4>},
                      %b: tensor<?x?xf16> {check.shape = array<i64: 4, 6>}) -> tensor<?x?xf16> {
  %r = unmat.einsum "ik,kj->ji" %a, %b : (tensor<?x?xf16>, tensor<?x?xf16>) -> tensor<?x?xf16>
  return %r : tensor<?x?xf16>
}

// A batch may lie between the rows and the columns.
// CHECK-LABEL: @interleaved
// CHECK: llvm.call @unmat.multiply(
func.func @interleaved(%a: !batch, %b: !batch) -> !batch {
  %r = unmat.einsum "ibk,bkj->ibj" %a, %b : (!batch, !batch) -> !batch
  return %r : !batch
}

// The second product's operand and result both lie in the workspace.
// CHECK-LABEL: @between_kernels
// CHECK-COUNT-2: llvm.call @unmat.multiply(%c4_i64,
func.func @between_kernels(%a: tensor<?x?xf64>, %b: tensor<?x?xf64>) -> tensor<?x?xf64> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?x?xf64>
  %first = unmat.stream library tiles [1, 1, 1] -> tensor<?x?xf64> {
    %p = unmat.contract sum (i: %n, j: %n, k: %n) %a[i, k], %b[k, j] -> [i, j]
        : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
    unmat.yield %p : tensor<?x?xf64>
  }
  %second = unmat.stream library tiles [1, 1, 1] -> tensor<?x?xf64> {
    %p = unmat.contract sum (i: %n, j: %n, k: %n) %first[i, k], %first[j, k] -> [i, j]
        : (tensor<?x?xf64>, tensor<?x?xf64>) -> tensor<?x?xf64>
    unmat.yield %p : tensor<?x?xf64>
  }
  %r = math.absf %second : tensor<?x?xf64>
  return %r : tensor<?x?xf64>
}

// The strips cut the 10 columns of the scores into 4, 4 and 2. The first call writes a narrow panel
// with a stride of 4, the second a strip of a result, and the third adds to a wide sum.
// CHECK-LABEL: @in_strips
// CHECK:       scf.for
// CHECK:         llvm.call @unmat.multiply(%c1_i64, %c1_i64, %c0_i64, %c1_i64, %c6_i64, {{.*}} %c0_i64, %c4_i64, %c0_i64)
// CHECK-NOT:     memref.copy
// CHECK:         llvm.call @unmat.multiply(%c1_i64, %c2_i64, %c0_i64,
// CHECK-NOT:     memref.copy
// CHECK:         llvm.call @unmat.multiply(%c1_i64, %c2_i64, %c1_i64,
// CHECK-NOT:     memref.copy
// CHECK:       return
func.func @in_strips(%h: tensor<6x5xbf16>, %w: tensor<10x5xbf16>) -> (tensor<10x5xf32>, tensor<2x3x5xf32>) {
  %loop:2 = unmat.strips -> tensor<10x5xf32>, tensor<2x3x5xf32> {
    %s = unmat.stream library strips [0, 0, 4, 0] tiles [1, 1, 1, 1] -> tensor<2x3x10xbf16> {
      %hf = unmat.map (b: 2, i: 3, k: 5) %h[(b, i), k] -> [b, i, k] : (tensor<6x5xbf16>) -> tensor<2x3x5xf32> {
      ^bb0(%x: bf16):
        %y = arith.extf %x : bf16 to f32
        unmat.yield %y : f32
      }
      %wf = unmat.map (j: 10, k: 5) %w[j, k] -> [j, k] : (tensor<10x5xbf16>) -> tensor<10x5xf32> {
      ^bb0(%x: bf16):
        %y = arith.extf %x : bf16 to f32
        unmat.yield %y : f32
      }
      %p = unmat.contract sum (b: 2, i: 3, j: 10, k: 5) %hf[b, i, k], %wf[j, k] -> [b, i, j]
          : (tensor<2x3x5xf32>, tensor<10x5xf32>) -> tensor<2x3x10xf32>
      %r = unmat.map (b: 2, i: 3, j: 10) %p[b, i, j] -> [b, i, j] : (tensor<2x3x10xf32>) -> tensor<2x3x10xbf16> {
      ^bb0(%x: f32):
        %y = arith.truncf %x : f32 to bf16
        unmat.yield %y : bf16
      }
      unmat.yield %r : tensor<2x3x10xbf16>
    }
    %dw = unmat.stream library strips [4, 0, 0, 0] tiles [1, 1, 1, 1] -> tensor<10x5xf32> {
      %sf = unmat.map (b: 2, i: 3, j: 10) %s[b, i, j] -> [b, i, j] : (tensor<2x3x10xbf16>) -> tensor<2x3x10xf32> {
      ^bb0(%x: bf16):
        %y = arith.extf %x : bf16 to f32
        unmat.yield %y : f32
      }
      %hf = unmat.map (b: 2, i: 3, k: 5) %h[(b, i), k] -> [b, i, k] : (tensor<6x5xbf16>) -> tensor<2x3x5xf32> {
      ^bb0(%x: bf16):
        %y = arith.extf %x : bf16 to f32
        unmat.yield %y : f32
      }
      %p = unmat.contract sum (j: 10, k: 5, b: 2, i: 3) %sf[b, i, j], %hf[b, i, k] -> [j, k]
          : (tensor<2x3x10xf32>, tensor<2x3x5xf32>) -> tensor<10x5xf32>
      unmat.yield %p : tensor<10x5xf32>
    }
    %dh = unmat.stream library strips [0, 0, 0, 4] tiles [1, 1, 1, 1] -> tensor<2x3x5xf32> {
      %sf = unmat.map (b: 2, i: 3, j: 10) %s[b, i, j] -> [b, i, j] : (tensor<2x3x10xbf16>) -> tensor<2x3x10xf32> {
      ^bb0(%x: bf16):
        %y = arith.extf %x : bf16 to f32
        unmat.yield %y : f32
      }
      %wf = unmat.map (j: 10, k: 5) %w[j, k] -> [j, k] : (tensor<10x5xbf16>) -> tensor<10x5xf32> {
      ^bb0(%x: bf16):
        %y = arith.extf %x : bf16 to f32
        unmat.yield %y : f32
      }
      %p = unmat.contract sum (b: 2, i: 3, k: 5, j: 10) %sf[b, i, j], %wf[j, k] -> [b, i, k]
          : (tensor<2x3x10xf32>, tensor<10x5xf32>) -> tensor<2x3x5xf32>
      unmat.yield %p : tensor<2x3x5xf32>
    }
    unmat.yield %dw, %dh : tensor<10x5xf32>, tensor<2x3x5xf32>
  }
  return %loop#0, %loop#1 : tensor<10x5xf32>, tensor<2x3x5xf32>
}
