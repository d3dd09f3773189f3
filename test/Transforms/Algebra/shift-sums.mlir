// DEFINE: %{passes} = --unmat-normalize --unmat-reassociate=remarks=false \
// DEFINE:   --unmat-shift-sums=remarks=false
// RUN: unmat-opt %s %{passes} | FileCheck %s
// RUN: unmat-check %s %{passes} --sizes=1,6 --values=grid,real,special
// RUN: unmat-check %s %{passes} --sizes=0 --entry=no_terms

!vector = tensor<?xf32>
!matrix = tensor<?x?xf32>
!tall = tensor<?x3xf32>

// CHECK-LABEL: @attention
// CHECK: %[[S:.*]] = unmat.contract sum ({{.*}}) %arg0[i, k], %arg1[j, k]
// CHECK-DAG: unmat.contract shifted_sum ({{.*}}) %[[S]][i, k], %{{.*}}[k, j] -> [i, j], [i, ()]
// CHECK-DAG: unmat.contract shifted_sum ({{.*}}) %[[S]][i, j] -> [i], [i]
// CHECK-NOT: -> tensor<?x?xf32>
// CHECK: return
func.func @attention(%q: !tall, %k: !tall, %v: !tall) -> !tall {
  %s = unmat.einsum "id,jd->ij" %q, %k : (!tall, !tall) -> !matrix
  %p = unmat.softmax %s axis 1 : (!matrix) -> !matrix
  %r = unmat.matmul %p, %v : (!matrix, !tall) -> !tall
  return %r : !tall
}

// CHECK-LABEL: @logsumexp
// CHECK: unmat.contract shifted_sum ({{.*}}) %arg0[i, j] -> [i], [i]
// CHECK-NOT: unmat.contract max
func.func @logsumexp(%s: !matrix) -> !vector {
  %r = unmat.reduce logsumexp %s axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @no_terms
// CHECK: unmat.contract shifted_sum
func.func @no_terms(%s: tensor<2x?xf32>) -> tensor<2xf32> {
  %r = unmat.reduce logsumexp %s axes [1] : (tensor<2x?xf32>) -> tensor<2xf32>
  return %r : tensor<2xf32>
}

// CHECK-LABEL: @dropout
// CHECK-COUNT-2: unmat.contract shifted_sum
func.func @dropout(%s: tensor<4x20xf32>, %keep: tensor<4x20xi1>, %v: tensor<20x2xf32>)
    -> tensor<4x2xf32> {
  %p = unmat.softmax %s axis 1 : (tensor<4x20xf32>) -> tensor<4x20xf32>
  %zero = arith.constant dense<0.0> : tensor<4x20xf32>
  %kept = arith.select %keep, %p, %zero : tensor<4x20xi1>, tensor<4x20xf32>
  %r = unmat.matmul %kept, %v : (tensor<4x20xf32>, tensor<20x2xf32>) -> tensor<4x2xf32>
  return %r : tensor<4x2xf32>
}

// CHECK-LABEL: @narrow
// CHECK: unmat.contract shifted_sum {{.*}} -> (tensor<4xf32>, tensor<4xf32>)
func.func @narrow(%s: tensor<4x20xbf16>) -> tensor<4xbf16> {
  %r = unmat.reduce logsumexp %s axes [1] : (tensor<4x20xbf16>) -> tensor<4xbf16>
  return %r : tensor<4xbf16>
}

// As in a backward graph, which saved the statistic.
// CHECK-LABEL: @shift_is_an_input
// CHECK-NOT: shifted_sum
func.func @shift_is_an_input(%s: tensor<4x20xf32>, %c: tensor<4x1xf32>) -> tensor<4xf32> {
  %cs = unmat.broadcast %c to [4, 20] : (tensor<4x1xf32>) -> tensor<4x20xf32>
  %d = arith.subf %s, %cs : tensor<4x20xf32>
  %e = math.exp %d : tensor<4x20xf32>
  %r = unmat.reduce sum %e axes [1] : (tensor<4x20xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: @shift_varies
// CHECK-NOT: shifted_sum
func.func @shift_varies(%s: tensor<20x20xf32>) -> tensor<20xf32> {
  %c = unmat.reduce max %s axes [0] : (tensor<20x20xf32>) -> tensor<20xf32>
  %cs = unmat.broadcast %c to [20, 20] : (tensor<20xf32>) -> tensor<20x20xf32>
  %d = arith.subf %s, %cs : tensor<20x20xf32>
  %e = math.exp %d : tensor<20x20xf32>
  %r = unmat.reduce sum %e axes [1] : (tensor<20x20xf32>) -> tensor<20xf32>
  return %r : tensor<20xf32>
}

// CHECK-LABEL: @exponentials_are_needed
// CHECK-NOT: shifted_sum
func.func @exponentials_are_needed(%s: !matrix) -> !matrix {
  %p = unmat.softmax %s axis 1 : (!matrix) -> !matrix
  return %p : !matrix
}

// A gradient may add multiples of the weights before it sums them.
// CHECK-LABEL: @weights_are_added
// CHECK: unmat.contract shifted_sum
// CHECK-NOT: unmat.contract max
func.func @weights_are_added(%s: !matrix, %g: !matrix, %v: !tall) -> !tall {
  %p = unmat.softmax %s axis 1 : (!matrix) -> !matrix
  %scaled = arith.mulf %p, %g : !matrix
  %both = arith.addf %scaled, %p : !matrix
  %r = unmat.matmul %both, %v : (!matrix, !tall) -> !tall
  return %r : !tall
}
