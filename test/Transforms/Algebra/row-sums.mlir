// RUN: unmat-opt %s --unmat-normalize --unmat-reassociate 2>&1 >/dev/null | FileCheck %s --check-prefix=REMARK --implicit-check-not="needs no sweep"
// RUN: unmat-opt %s --unmat-normalize --unmat-reassociate=remarks=false | FileCheck %s
// RUN: unmat-opt %s --unmat-normalize --unmat-reassociate="strict remarks=false" | FileCheck %s --check-prefix=STRICT
// RUN: unmat-check %s --unmat-normalize --unmat-reassociate=remarks=false --sizes=0,1,67 --values=grid,real,special
// RUN: unmat-check %s --entry=weights,quotient --values=grid,real

// STRICT-NOT: copied

!weights = tensor<256x320xf32>
!values = tensor<320x4xf32>
!result = tensor<256x4xf32>
!rows = tensor<256xf32>

// CHECK-LABEL: @weights
// CHECK: %[[O:.*]] = unmat.contract sum {{.*}} -> tensor<256x4xf32>
// CHECK: unmat.contract copied sum (i: 256, j: 4) %[[O]][i, j], %arg2[i, j] -> [i]
// CHECK-NOT: unmat.contract
func.func @weights(%a: !weights, %v: !values, %h: !result) -> (!result, !rows) {
  %o = unmat.matmul %a, %v : (!weights, !values) -> !result
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %terms = arith.mulf %g, %a : !weights
  // REMARK: :[[@LINE+1]]:{{.*}} remark: this sum needs no sweep
  %r = unmat.reduce sum %terms axes [1] : (!weights) -> !rows
  return %o, %r : !result, !rows
}

// The terms have another reader, and are negated before the sum.
// CHECK-LABEL: @negated
// CHECK: unmat.contract copied sum (i: 256, j: 4)
// CHECK: arith.negf
func.func @negated(%a: !weights, %v: !values, %h: !result) -> (!result, !rows, !weights) {
  %o = unmat.matmul %a, %v : (!weights, !values) -> !result
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %terms = arith.mulf %a, %g : !weights
  %negated = arith.negf %terms : !weights
  // REMARK: :[[@LINE+1]]:{{.*}} remark: this sum needs no sweep
  %r = unmat.reduce sum %negated axes [1] : (!weights) -> !rows
  return %o, %r, %terms : !result, !rows, !weights
}

// The derivative of `w / sum(w)` spells the quotient out.
// CHECK-LABEL: @quotient
// CHECK: unmat.contract copied sum (i: 256, j: 4)
// CHECK: arith.divf
func.func @quotient(%w: !weights {check.range = array<i64: 1, 3>}, %v: !values, %h: !result) -> (!result, !rows) {
  %z = unmat.reduce sum %w axes [1] : (!weights) -> !rows
  %a = unmat.map (i: 256, j: 320) %w[i, j], %z[i] -> [i, j] : (!weights, !rows) -> !weights {
  ^bb0(%weight: f32, %total: f32):
    %share = arith.divf %weight, %total : f32
    unmat.yield %share : f32
  }
  %o = unmat.matmul %a, %v : (!weights, !values) -> !result
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %terms = unmat.map (i: 256, j: 320) %g[i, j], %w[i, j], %z[i] -> [i, j] : (!weights, !weights, !rows) -> !weights {
  ^bb0(%gradient: f32, %weight: f32, %total: f32):
    %one = arith.constant 1.0 : f32
    %square = arith.mulf %total, %total : f32
    %scale = arith.divf %one, %square : f32
    %scaled = arith.mulf %gradient, %scale : f32
    %term = arith.mulf %scaled, %weight : f32
    unmat.yield %term : f32
  }
  // REMARK: :[[@LINE+1]]:{{.*}} remark: this sum needs no sweep
  %r = unmat.reduce sum %terms axes [1] : (!weights) -> !rows
  return %o, %r : !result, !rows
}

// A row without terms has the sum zero, and not 0 / 0.
// CHECK-LABEL: @any_length
// CHECK: unmat.contract copied sum
func.func @any_length(%w: tensor<256x?xf32> {check.range = array<i64: 1, 3>}, %v: tensor<?x4xf32>, %h: !result) -> (!result, !rows) {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %w, %c1 : tensor<256x?xf32>
  %z = unmat.contract sum (i: 256, j: %n) %w[i, j] -> [i] : (tensor<256x?xf32>) -> !rows
  %a = unmat.map (i: 256, j: %n) %w[i, j], %z[i] -> [i, j] : (tensor<256x?xf32>, !rows) -> tensor<256x?xf32> {
  ^bb0(%weight: f32, %total: f32):
    %share = arith.divf %weight, %total : f32
    unmat.yield %share : f32
  }
  %o = unmat.contract sum (i: 256, j: %n, d: 4) %a[i, j], %v[j, d] -> [i, d] : (tensor<256x?xf32>, tensor<?x4xf32>) -> !result
  %g = unmat.contract sum (i: 256, j: %n, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, tensor<?x4xf32>) -> tensor<256x?xf32>
  %terms = unmat.map (i: 256, j: %n) %g[i, j], %w[i, j], %z[i] -> [i, j] : (tensor<256x?xf32>, tensor<256x?xf32>, !rows) -> tensor<256x?xf32> {
  ^bb0(%gradient: f32, %weight: f32, %total: f32):
    %square = arith.mulf %total, %total : f32
    %scaled = arith.divf %gradient, %square : f32
    %term = arith.mulf %scaled, %weight : f32
    unmat.yield %term : f32
  }
  // REMARK: :[[@LINE+1]]:{{.*}} remark: this sum needs no sweep
  %r = unmat.contract sum (i: 256, j: %n) %terms[i, j] -> [i] : (tensor<256x?xf32>) -> !rows
  return %o, %r : !result, !rows
}

// The product would take a sweep of its own.
// CHECK-LABEL: @product_is_not_needed
// CHECK-NOT: copied
func.func @product_is_not_needed(%a: !weights, %v: !values, %h: !result) -> !rows {
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %terms = arith.mulf %g, %a : !weights
  %r = unmat.reduce sum %terms axes [1] : (!weights) -> !rows
  return %r : !rows
}

// CHECK-LABEL: @other_values
// CHECK-NOT: copied
func.func @other_values(%a: !weights, %v: !values, %u: !values, %h: !result) -> (!result, !rows) {
  %o = unmat.matmul %a, %u : (!weights, !values) -> !result
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %terms = arith.mulf %g, %a : !weights
  %r = unmat.reduce sum %terms axes [1] : (!weights) -> !rows
  return %o, %r : !result, !rows
}

// CHECK-LABEL: @column_sum
// CHECK-NOT: copied
func.func @column_sum(%a: !weights, %v: !values, %h: !result) -> (!result, tensor<320xf32>) {
  %o = unmat.matmul %a, %v : (!weights, !values) -> !result
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %terms = arith.mulf %g, %a : !weights
  %r = unmat.reduce sum %terms axes [0] : (!weights) -> tensor<320xf32>
  return %o, %r : !result, tensor<320xf32>
}

// The terms have no divisor, so they are finite where a row's total is zero.
// CHECK-LABEL: @terms_do_not_divide
// CHECK-NOT: copied
func.func @terms_do_not_divide(%w: !weights, %v: !values, %h: !result) -> (!result, !rows) {
  %z = unmat.reduce sum %w axes [1] : (!weights) -> !rows
  %a = unmat.map (i: 256, j: 320) %w[i, j], %z[i] -> [i, j] : (!weights, !rows) -> !weights {
  ^bb0(%weight: f32, %total: f32):
    %share = arith.divf %weight, %total : f32
    unmat.yield %share : f32
  }
  %o = unmat.matmul %a, %v : (!weights, !values) -> !result
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %terms = arith.mulf %g, %w : !weights
  %r = unmat.reduce sum %terms axes [1] : (!weights) -> !rows
  return %o, %r : !result, !rows
}

// Without its divisor, the sum could overflow.
// CHECK-LABEL: @other_divisor
// CHECK-NOT: copied
func.func @other_divisor(%a: !weights, %v: !values, %h: !result, %z: !rows {check.range = array<i64: 1, 3>}) -> (!result, !rows) {
  %o = unmat.matmul %a, %v : (!weights, !values) -> !result
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %terms = unmat.map (i: 256, j: 320) %g[i, j], %a[i, j], %z[i] -> [i, j] : (!weights, !weights, !rows) -> !weights {
  ^bb0(%gradient: f32, %weight: f32, %divisor: f32):
    %scaled = arith.divf %gradient, %divisor : f32
    %term = arith.mulf %scaled, %weight : f32
    unmat.yield %term : f32
  }
  %r = unmat.reduce sum %terms axes [1] : (!weights) -> !rows
  return %o, %r : !result, !rows
}

// The other sum is no shorter.
// CHECK-LABEL: @wide_values
// CHECK-NOT: copied
func.func @wide_values(%a: tensor<4096x16xf32>, %v: tensor<16x16xf32>, %h: tensor<4096x16xf32>) -> (tensor<4096x16xf32>, tensor<4096xf32>) {
  %o = unmat.matmul %a, %v : (tensor<4096x16xf32>, tensor<16x16xf32>) -> tensor<4096x16xf32>
  %g = unmat.contract sum (i: 4096, j: 16, d: 16) %h[i, d], %v[j, d] -> [i, j] : (tensor<4096x16xf32>, tensor<16x16xf32>) -> tensor<4096x16xf32>
  %terms = arith.mulf %g, %a : tensor<4096x16xf32>
  %r = unmat.reduce sum %terms axes [1] : (tensor<4096x16xf32>) -> tensor<4096xf32>
  return %o, %r : tensor<4096x16xf32>, tensor<4096xf32>
}

// The sum's last bits decide something.
// CHECK-LABEL: @pinned
// CHECK-NOT: copied
func.func @pinned(%a: !weights, %v: !values, %h: !result) -> (!result, !rows) {
  %o = unmat.matmul %a, %v : (!weights, !values) -> !result
  %g = unmat.contract sum (i: 256, j: 320, d: 4) %h[i, d], %v[j, d] -> [i, j] : (!result, !values) -> !weights
  %r = unmat.contract pinned sum (i: 256, j: 320) %g[i, j], %a[i, j] -> [i] : (!weights, !weights) -> !rows
  return %o, %r : !result, !rows
}
