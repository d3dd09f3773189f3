// RUN: unmat-opt %s --verify-diagnostics --unmat-normalize --unmat-fold-broadcasts \
// RUN:   --unmat-eliminate-diagonals --unmat-expand-scatters --unmat-reassociate --unmat-shift-sums --unmat-fold-scales \
// RUN:   --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s
// The pipelines are silent.
// RUN: unmat-opt %s --unmat-to-linalg 2>&1 | FileCheck %s --check-prefix=SILENT
// SILENT-NOT: remark:

!vector = tensor<?xf32>
!matrix = tensor<?x?xf32>
!tall = tensor<?x3xf32>

func.func @chain(%u: !tall, %v: !tall, %y: !vector) -> !vector {
  // expected-remark @+1 {{never built: the users of this view read its source}}
  %vt = unmat.transpose %v axes [1, 0] : (!tall) -> tensor<3x?xf32>
  // expected-remark @+1 {{never built: merged into a sum of products}}
  %uv = unmat.matmul %u, %vt : (!tall, tensor<3x?xf32>) -> !matrix
  %r = unmat.matmul %uv, %y : (!matrix, !vector) -> !vector
  return %r : !vector
}

// The op that now computes the product has its location.
// CHECK-LABEL: @diagonal
// CHECK: } loc("{{.*}}remarks.mlir":[[#@LINE+4]]:
func.func @diagonal(%x: !matrix, %y: !vector) -> !matrix {
  // expected-remark @+1 {{never built: this value is zero off a diagonal}}
  %d = unmat.diag_embed %y axes [0, 1] offset 0 : (!vector) -> !matrix
  %r = unmat.matmul %x, %d : (!matrix, !matrix) -> !matrix
  return %r : !matrix
}

func.func @refusals(%s: !matrix, %t: tensor<?xi64>) -> (!matrix, !matrix) {
  // expected-remark @+2 {{keeps its shift: the exponentials are needed anyway}}
  // expected-remark @+1 {{computed whole for its slices or gathers: other ops need all of it}}
  %p = unmat.softmax %s axis 1 : (!matrix) -> !matrix
  %rows = unmat.gather %p, %t axis 0 : (!matrix, tensor<?xi64>) -> !matrix
  return %p, %rows : !matrix, !matrix
}
