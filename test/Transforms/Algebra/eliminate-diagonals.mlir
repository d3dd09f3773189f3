// RUN: unmat-opt %s --unmat-normalize --unmat-eliminate-diagonals=remarks=false \
// RUN:   --unmat-expand-scatters=remarks=false | FileCheck %s
// RUN: unmat-check %s --unmat-normalize --unmat-eliminate-diagonals=remarks=false \
// RUN:   --unmat-expand-scatters=remarks=false --sizes=0,1,6 --values=grid,real,special

!scalar = tensor<f32>
!vector = tensor<?xf32>
!matrix = tensor<?x?xf32>

// CHECK-LABEL: @on_either_side
// CHECK-NOT: unmat.contract
// CHECK-NOT: arith.select
// CHECK: return
func.func @on_either_side(%x: !matrix, %y: !vector) -> !matrix {
  %d = unmat.diag_embed %y axes [0, 1] offset 0 : (!vector) -> !matrix
  %right = unmat.matmul %x, %d : (!matrix, !matrix) -> !matrix
  %r = unmat.matmul %d, %right : (!matrix, !matrix) -> !matrix
  return %r : !matrix
}

// CHECK-LABEL: @offset_and_transposed
// CHECK-NOT: unmat.contract
// CHECK: return
func.func @offset_and_transposed(%x: tensor<3x6xf32>, %y: tensor<4xf32>)
    -> (tensor<3x6xf32>, tensor<3x6xf32>) {
  %d = unmat.diag_embed %y axes [0, 1] offset 2 : (tensor<4xf32>) -> tensor<6x6xf32>
  %r = unmat.matmul %x, %d : (tensor<3x6xf32>, tensor<6x6xf32>) -> tensor<3x6xf32>
  %t = unmat.einsum "ik,jk->ij" %x, %d : (tensor<3x6xf32>, tensor<6x6xf32>) -> tensor<3x6xf32>
  return %r, %t : tensor<3x6xf32>, tensor<3x6xf32>
}

// CHECK-LABEL: @summed
// CHECK-NOT: unmat.map
// CHECK: unmat.contract sum (i: %{{[a-z_0-9]*}}) %arg0[i] -> []
func.func @summed(%y: !vector) -> !scalar {
  %d = unmat.diag_embed %y axes [0, 1] offset 0 : (!vector) -> !matrix
  %r = unmat.reduce sum %d : (!matrix) -> !scalar
  return %r : !scalar
}

// A product of diagonals is one, for the product after it.
// CHECK-LABEL: @two_diagonals
// CHECK-NOT: unmat.contract
// CHECK: return
func.func @two_diagonals(%a: !vector, %b: !vector, %x: !matrix) -> !matrix {
  %da = unmat.diag_embed %a axes [0, 1] offset 0 : (!vector) -> !matrix
  %db = unmat.diag_embed %b axes [0, 1] offset 0 : (!vector) -> !matrix
  %d = unmat.matmul %da, %db : (!matrix, !matrix) -> !matrix
  %r = unmat.matmul %d, %x : (!matrix, !matrix) -> !matrix
  return %r : !matrix
}

// CHECK-LABEL: @rectangular_eye
// CHECK-NOT: unmat.contract
// CHECK: scf.if
// CHECK-NOT: unmat.contract
func.func @rectangular_eye(%x: tensor<3x2xf32>) -> tensor<5x2xf32> {
  %eye = unmat.eye [5, 3] offset -1 : () -> tensor<5x3xf32>
  %r = unmat.matmul %eye, %x : (tensor<5x3xf32>, tensor<3x2xf32>) -> tensor<5x2xf32>
  return %r : tensor<5x2xf32>
}

// CHECK-LABEL: @look_up
// CHECK-NOT: unmat.contract
// CHECK: tensor.extract %arg1
// CHECK-NOT: unmat.contract
func.func @look_up(%t: tensor<?xi64>, %table: tensor<5x2xf32>) -> tensor<?x2xf32> {
  %hot = unmat.one_hot %t classes 5 : (tensor<?xi64>) -> tensor<?x5xf32>
  %r = unmat.matmul %hot, %table : (tensor<?x5xf32>, tensor<5x2xf32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// As PyTorch spells a one-hot matrix. Labels out of range match nothing.
// CHECK-LABEL: @disguised_scatter
// CHECK: unmat.contract sum (i: 6, j: 2, k: 9) scatter(i)
// CHECK: unmat.contract sum (i: 6, j: 9) scatter(i)
func.func @disguised_scatter(%t: tensor<9x1xi64> {check.range = array<i64: -2, 8>},
                             %z: tensor<9x2xf32>) -> (tensor<5x2xf32>, tensor<5xi64>) {
  %labels = unmat.broadcast %t to [9, 5] : (tensor<9x1xi64>) -> tensor<9x5xi64>
  %classes = unmat.iota [9, 5] axis 1 : () -> tensor<9x5xi64>
  %same = arith.cmpi eq, %labels, %classes : tensor<9x5xi64>
  %hot = arith.extui %same : tensor<9x5xi1> to tensor<9x5xi64>
  %weights = arith.sitofp %hot : tensor<9x5xi64> to tensor<9x5xf32>
  %sums = unmat.einsum "nc,nd->cd" %weights, %z
      : (tensor<9x5xf32>, tensor<9x2xf32>) -> tensor<5x2xf32>
  %counts = unmat.reduce sum %hot axes [0] : (tensor<9x5xi64>) -> tensor<5xi64>
  return %sums, %counts : tensor<5x2xf32>, tensor<5xi64>
}

// CHECK-LABEL: @kronecker_with_eye
// CHECK: unmat.contract sum (i: 4, j: 2, k: 3) %arg0[j, k], %arg1[(i, k)] -> [(i, j)]
func.func @kronecker_with_eye(%b: tensor<2x3xf32>, %v: tensor<12xf32>) -> tensor<8xf32> {
  %eye = unmat.eye [4, 4] offset 0 : () -> tensor<4x4xf32>
  %outer = unmat.einsum "ij,kl->ikjl" %eye, %b
      : (tensor<4x4xf32>, tensor<2x3xf32>) -> tensor<4x2x4x3xf32>
  %kron = unmat.reshape %outer to [8, 12] : (tensor<4x2x4x3xf32>) -> tensor<8x12xf32>
  %r = unmat.matmul %kron, %v : (tensor<8x12xf32>, tensor<12xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @eye_over_split_index
// CHECK-NOT: unmat.contract
// CHECK-NOT: scf.if
// CHECK: return
func.func @eye_over_split_index(%x: tensor<2x3xf32>) -> tensor<6xf32> {
  %eye = unmat.eye [6, 6] offset 0 : () -> tensor<6x6xf32>
  %flat = unmat.reshape %x to [6] : (tensor<2x3xf32>) -> tensor<6xf32>
  %r = unmat.matmul %eye, %flat : (tensor<6x6xf32>, tensor<6xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}

// The two parts may cancel, so each is summed in f64.
// CHECK-LABEL: @low_rank_and_diagonal
// CHECK-NOT: arith.select
// CHECK: unmat.contract sum {{.*}} -> tensor<5xf64>
// CHECK-NOT: arith.select
// CHECK: arith.addf {{.*}} : f64
func.func @low_rank_and_diagonal(%u: tensor<5x2xf32>, %d: tensor<5xf32>, %v: tensor<5xf32>)
    -> tensor<5xf32> {
  %k = unmat.einsum "ik,jk->ij" %u, %u : (tensor<5x2xf32>, tensor<5x2xf32>) -> tensor<5x5xf32>
  %eye = unmat.eye [5, 5] offset 0 : () -> tensor<5x5xf32>
  %diagonal = unmat.einsum "ij,j->ij" %eye, %d : (tensor<5x5xf32>, tensor<5xf32>) -> tensor<5x5xf32>
  %m = arith.addf %k, %diagonal : tensor<5x5xf32>
  %r = unmat.matmul %m, %v : (tensor<5x5xf32>, tensor<5xf32>) -> tensor<5xf32>
  return %r : tensor<5xf32>
}

// A dense addend is read whole anyway, so the addition stays as written.
// CHECK-LABEL: @noise_on_the_diagonal
// CHECK: arith.addf {{.*}} : f32
// CHECK: unmat.contract sum {{.*}} -> tensor<5xf32>
// CHECK-NEXT: return
func.func @noise_on_the_diagonal(%k: tensor<5x5xf32>, %s: !scalar, %v: tensor<5xf32>)
    -> tensor<5xf32> {
  %eye = unmat.eye [5, 5] offset 0 : () -> tensor<5x5xf32>
  %ss = unmat.broadcast %s to [5, 5] : (!scalar) -> tensor<5x5xf32>
  %noise = arith.mulf %ss, %eye : tensor<5x5xf32>
  %m = arith.addf %k, %noise : tensor<5x5xf32>
  %r = unmat.matmul %m, %v : (tensor<5x5xf32>, tensor<5xf32>) -> tensor<5xf32>
  return %r : tensor<5xf32>
}

// CHECK-LABEL: @never_over_a_difference
// CHECK: %[[M:.*]] = unmat.map {{.*}}%arg0[i, j]
// CHECK: arith.subf
// CHECK: unmat.contract sum ({{.*}}) %[[M]][i, j], %arg1[j]
func.func @never_over_a_difference(%k: tensor<5x5xf32>, %v: tensor<5xf32>) -> tensor<5xf32> {
  %eye = unmat.eye [5, 5] offset 0 : () -> tensor<5x5xf32>
  %m = arith.subf %k, %eye : tensor<5x5xf32>
  %r = unmat.matmul %m, %v : (tensor<5x5xf32>, tensor<5xf32>) -> tensor<5xf32>
  return %r : tensor<5xf32>
}

// CHECK-LABEL: @delta_of_kept_indices
// CHECK: unmat.contract sum (i: 5, j: 3) %arg0[i, j], %arg1[j, i] -> [i]
// CHECK: arith.select
func.func @delta_of_kept_indices(%a: tensor<5x3xf32>, %b: tensor<3x5xf32>) -> tensor<5x5xf32> {
  %eye = unmat.eye [5, 5] offset 0 : () -> tensor<5x5xf32>
  %r = unmat.einsum "ij,ik,kj->ij" %eye, %a, %b
      : (tensor<5x5xf32>, tensor<5x3xf32>, tensor<3x5xf32>) -> tensor<5x5xf32>
  return %r : tensor<5x5xf32>
}

// An i8 count wraps, so one label matches two of these 300 classes.
// CHECK-LABEL: @wrapping_iota
// CHECK: unmat.contract sum (i: 300)
func.func @wrapping_iota(%t: tensor<i8>, %x: tensor<300xf32>) -> !scalar {
  %labels = unmat.broadcast %t to [300] : (tensor<i8>) -> tensor<300xi8>
  %classes = unmat.iota [300] axis 0 : () -> tensor<300xi8>
  %same = arith.cmpi eq, %labels, %classes : tensor<300xi8>
  %hot = arith.uitofp %same : tensor<300xi1> to tensor<300xf32>
  %r = unmat.matmul %hot, %x : (tensor<300xf32>, tensor<300xf32>) -> !scalar
  return %r : !scalar
}

// The zeros take part in a maximum.
// CHECK-LABEL: @not_a_sum
// CHECK: arith.select
// CHECK: unmat.contract max (i: 4, j: 4)
func.func @not_a_sum(%y: tensor<4xf32>) -> tensor<4xf32> {
  %d = unmat.diag_embed %y axes [0, 1] offset 0 : (tensor<4xf32>) -> tensor<4x4xf32>
  %r = unmat.reduce max %d axes [1] : (tensor<4x4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: @scatter_into_zeros
// CHECK-NOT: scatter
// CHECK: unmat.contract sum (i: 3)
func.func @scatter_into_zeros(%t: tensor<3xi64>, %g: tensor<3xf32>, %w: tensor<50xf32>) -> !scalar {
  %sparse = unmat.contract sum (i: 50, j: 3) scatter(i) %g[j], %t[j] -> [i]
      : (tensor<3xf32>, tensor<3xi64>) -> tensor<50xf32>
  %r = unmat.matmul %sparse, %w : (tensor<50xf32>, tensor<50xf32>) -> !scalar
  return %r : !scalar
}

// The offset of one diagonal does not hide the other.
// CHECK-LABEL: @diagonal_times_offset_diagonal
// CHECK-NOT: unmat.contract
// CHECK: return
func.func @diagonal_times_offset_diagonal(%x: tensor<6xf32>, %y: tensor<5xf32>, %v: tensor<6xf32>) -> tensor<6xf32> {
  %main = unmat.diag_embed %x axes [0, 1] : (tensor<6xf32>) -> tensor<6x6xf32>
  %upper = unmat.diag_embed %y axes [0, 1] offset 1 : (tensor<5xf32>) -> tensor<6x6xf32>
  %both = unmat.matmul %main, %upper : (tensor<6x6xf32>, tensor<6x6xf32>) -> tensor<6x6xf32>
  %r = unmat.matmul %both, %v : (tensor<6x6xf32>, tensor<6xf32>) -> tensor<6xf32>
  return %r : tensor<6xf32>
}

// CHECK-LABEL: @scatter_add_to_zeros
// CHECK-NOT: scatter(
// CHECK: return
func.func @scatter_add_to_zeros(%rows: tensor<4xi64>, %updates: tensor<4x3xf32>, %v: tensor<50xf32>)
    -> tensor<3xf32> {
  %zeros = arith.constant dense<0.0> : tensor<50x3xf32>
  %sparse = unmat.scatter_add %zeros, %rows, %updates axis 0
      : (tensor<50x3xf32>, tensor<4xi64>, tensor<4x3xf32>) -> tensor<50x3xf32>
  %r = unmat.matmul %v, %sparse : (tensor<50xf32>, tensor<50x3xf32>) -> tensor<3xf32>
  return %r : tensor<3xf32>
}
