// RUN: unmat-opt %s --unmat-normalize --unmat-fold-scales=remarks=false | FileCheck %s
// RUN: unmat-opt %s --unmat-normalize --unmat-fold-scales=strict \
// RUN:   | FileCheck %s --check-prefix=STRICT --implicit-check-not=exp2
// RUN: unmat-check %s --unmat-normalize --unmat-fold-scales=remarks=false --values=grid,real,special

!a = tensor<9x2xf32>
!b = tensor<2x7xf32>
!s = tensor<9x7xf32>

// CHECK-LABEL: @into_the_smaller_operand
// CHECK: %[[B:.*]] = unmat.map (i: 2, j: 7) %arg1[i, j]
// CHECK: arith.constant 1.44269502
// CHECK: unmat.contract sum ({{.*}}) %[[B]][k, j], %arg0[i, k]
// CHECK: math.exp2
func.func @into_the_smaller_operand(%a: !a, %b: !b) -> !s {
  %s = unmat.matmul %a, %b : (!a, !b) -> !s
  %e = math.exp %s : !s
  return %e : !s
}

// CHECK-LABEL: @into_a_negation
// CHECK: unmat.contract sum ({{.*}}) %arg0[i, j], %arg0[i, j]
// CHECK-NOT: arith.negf
// CHECK: arith.constant -1.44269502
// CHECK: math.exp2
func.func @into_a_negation(%d: !a) -> tensor<9xf32> {
  %s = unmat.einsum "ij,ij->i" %d, %d : (!a, !a) -> tensor<9xf32>
  %n = arith.negf %s : tensor<9xf32>
  %e = math.exp %n : tensor<9xf32>
  return %e : tensor<9xf32>
}

// CHECK-LABEL: @shared_argument
// CHECK-NOT: exp2
func.func @shared_argument(%a: !a, %b: !b) -> (!s, !s) {
  %s = unmat.matmul %a, %b : (!a, !b) -> !s
  %e = math.exp %s : !s
  return %e, %s : !s, !s
}

// The lowest float would become -inf.
// CHECK-LABEL: @not_across_a_mask
// CHECK-NOT: exp2
func.func @not_across_a_mask(%a: !a, %b: !b, %keep: tensor<9x7xi1>) -> !s {
  %s = unmat.matmul %a, %b : (!a, !b) -> !s
  %lowest = arith.constant dense<-3.40282347E+38> : !s
  %masked = arith.select %keep, %s, %lowest : tensor<9x7xi1>, !s
  %e = math.exp %masked : !s
  return %e : !s
}

!large = tensor<300x256xf32>

// CHECK-LABEL: @divisors
// CHECK: arith.mulf
// CHECK: arith.mulf
// CHECK: arith.divf
// STRICT-LABEL: @divisors
// STRICT: arith.mulf
// STRICT: arith.divf
// STRICT: arith.divf
func.func @divisors(%x: !large) -> !large {
  %eight = arith.constant dense<8.0> : !large
  %three = arith.constant dense<3.0> : !large
  %huge = arith.constant dense<3.0e38> : !large
  %exact = arith.divf %x, %eight : !large
  %rounded = arith.divf %exact, %three : !large
  %denormal = arith.divf %rounded, %huge : !large
  %r = arith.addf %denormal, %rounded : !large
  return %r : !large
}

// A reciprocal would save next to nothing, and 41 / 41 would not be 1.
// CHECK-LABEL: @small_or_returned
// CHECK-COUNT-2: arith.divf
func.func @small_or_returned(%x: !a, %y: !large) -> (!a, !large) {
  %few = arith.constant dense<41.0> : !a
  %many = arith.constant dense<41.0> : !large
  %small = arith.divf %x, %few : !a
  %r = math.sin %small : !a
  %returned = arith.divf %y, %many : !large
  return %r, %returned : !a, !large
}

// The denormals of exp count in a quotient, and exp2 may take them for zero.
// CHECK-LABEL: @magnified
// CHECK-NOT: exp2
// CHECK: return
func.func @magnified(%a: !a, %b: !b) -> tensor<9xf32> {
  %s = unmat.matmul %a, %b : (!a, !b) -> !s
  %e = math.exp %s : !s
  %total = unmat.reduce sum %e axes [1] : (!s) -> tensor<9xf32>
  %r = math.log %total : tensor<9xf32>
  return %r : tensor<9xf32>
}
