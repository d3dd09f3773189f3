// RUN: unmat-opt %s --split-input-file --unmat-partition 2> /dev/null | FileCheck %s
// RUN: unmat-opt %s --split-input-file --unmat-partition=strict 2> /dev/null | FileCheck %s --check-prefix=STRICT

// Forward saves the inputs, and backward repeats the large values. The gradient
// is linear in the cotangent, so forward could take it.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

!scalar = tensor<f32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @exp(%x: !square) -> !square {
  %r = math.exp %x : !square
  return %r : !square
}
func.func private @total(%x: !square) -> !scalar {
  %r = unmat.reduce sum %x : (!square) -> !scalar
  return %r : !scalar
}
func.func private @spread(%x: !scalar) -> !square {
  %r = unmat.broadcast %x to [4096, 4096] : (!scalar) -> !square
  return %r : !square
}
func.func private @mul(%x: !square, %y: !square) -> !square {
  %r = arith.mulf %x, %y : !square
  return %r : !square
}
func.func private @apply(%x: !square, %y: !tall) -> !tall {
  %r = unmat.matmul %x, %y : (!square, !tall) -> !tall
  return %r : !tall
}

unmat.graph joint results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  %loss = unmat.host "loss" @total(%e) : (!square) -> !scalar
  %t = unmat.host "t"() is<input, backward> : () -> !scalar
  %de = unmat.host "de" @spread(%t) is<backward> : (!scalar) -> !square
  %ds = unmat.host "ds" @mul(%de, %e) is<backward> : (!square, !square) -> !square
  %da = unmat.host "da" @apply(%ds, %a) is<backward> : (!square, !tall) -> !tall
  unmat.yield %loss, %da : !scalar, !tall
}

// CHECK: "a"() is<input> marked<saved>
// CHECK: "s" {{.*}} marked<recomputed, large>
// CHECK-NEXT: "e" {{.*}} marked<recomputed, large>
// CHECK: "da" {{.*}} marked<early>
// STRICT: "da"
// STRICT-NOT: early

// -----

// A negation keeps it linear.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

!scalar = tensor<f32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @exp(%x: !square) -> !square {
  %r = math.exp %x : !square
  return %r : !square
}
func.func private @total(%x: !square) -> !scalar {
  %r = unmat.reduce sum %x : (!square) -> !scalar
  return %r : !scalar
}
func.func private @spread(%x: !scalar) -> !square {
  %r = unmat.broadcast %x to [4096, 4096] : (!scalar) -> !square
  return %r : !square
}
func.func private @mul(%x: !square, %y: !square) -> !square {
  %r = arith.mulf %x, %y : !square
  return %r : !square
}
func.func private @apply(%x: !square, %y: !tall) -> !tall {
  %r = unmat.matmul %x, %y : (!square, !tall) -> !tall
  return %r : !tall
}
func.func private @neg(%x: !square) -> !square {
  %r = arith.negf %x : !square
  return %r : !square
}

unmat.graph joint results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  %loss = unmat.host "loss" @total(%e) : (!square) -> !scalar
  %t = unmat.host "t"() is<input, backward> : () -> !scalar
  %de = unmat.host "de" @spread(%t) is<backward> : (!scalar) -> !square
  %ds = unmat.host "ds" @mul(%de, %e) is<backward> : (!square, !square) -> !square
  %bent = unmat.host "bent" @neg(%ds) is<backward> : (!square) -> !square
  %da = unmat.host "da" @apply(%bent, %a) is<backward> : (!square, !tall) -> !tall
  unmat.yield %loss, %da : !scalar, !tall
}

// CHECK: "da" {{.*}} marked<early>

// -----

// A tanh does not.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

!scalar = tensor<f32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @exp(%x: !square) -> !square {
  %r = math.exp %x : !square
  return %r : !square
}
func.func private @total(%x: !square) -> !scalar {
  %r = unmat.reduce sum %x : (!square) -> !scalar
  return %r : !scalar
}
func.func private @spread(%x: !scalar) -> !square {
  %r = unmat.broadcast %x to [4096, 4096] : (!scalar) -> !square
  return %r : !square
}
func.func private @mul(%x: !square, %y: !square) -> !square {
  %r = arith.mulf %x, %y : !square
  return %r : !square
}
func.func private @apply(%x: !square, %y: !tall) -> !tall {
  %r = unmat.matmul %x, %y : (!square, !tall) -> !tall
  return %r : !tall
}
func.func private @tanh(%x: !square) -> !square {
  %r = math.tanh %x : !square
  return %r : !square
}

unmat.graph joint results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  %loss = unmat.host "loss" @total(%e) : (!square) -> !scalar
  %t = unmat.host "t"() is<input, backward> : () -> !scalar
  %de = unmat.host "de" @spread(%t) is<backward> : (!scalar) -> !square
  %ds = unmat.host "ds" @mul(%de, %e) is<backward> : (!square, !square) -> !square
  %bent = unmat.host "bent" @tanh(%ds) is<backward> : (!square) -> !square
  %da = unmat.host "da" @apply(%bent, %a) is<backward> : (!square, !tall) -> !tall
  unmat.yield %loss, %da : !scalar, !tall
}

// CHECK: "da" {{.*}} is<backward> :

// -----

// Nor does adding a constant.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

!scalar = tensor<f32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @exp(%x: !square) -> !square {
  %r = math.exp %x : !square
  return %r : !square
}
func.func private @total(%x: !square) -> !scalar {
  %r = unmat.reduce sum %x : (!square) -> !scalar
  return %r : !scalar
}
func.func private @spread(%x: !scalar) -> !square {
  %r = unmat.broadcast %x to [4096, 4096] : (!scalar) -> !square
  return %r : !square
}
func.func private @mul(%x: !square, %y: !square) -> !square {
  %r = arith.mulf %x, %y : !square
  return %r : !square
}
func.func private @apply(%x: !square, %y: !tall) -> !tall {
  %r = unmat.matmul %x, %y : (!square, !tall) -> !tall
  return %r : !tall
}
func.func private @shift(%x: !square) -> !square {
  %one = arith.constant dense<1.0> : !square
  %r = arith.addf %x, %one : !square
  return %r : !square
}

unmat.graph joint results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  %loss = unmat.host "loss" @total(%e) : (!square) -> !scalar
  %t = unmat.host "t"() is<input, backward> : () -> !scalar
  %de = unmat.host "de" @spread(%t) is<backward> : (!scalar) -> !square
  %ds = unmat.host "ds" @mul(%de, %e) is<backward> : (!square, !square) -> !square
  %bent = unmat.host "bent" @shift(%ds) is<backward> : (!square) -> !square
  %da = unmat.host "da" @apply(%bent, %a) is<backward> : (!square, !tall) -> !tall
  unmat.yield %loss, %da : !scalar, !tall
}

// CHECK: "da" {{.*}} is<backward> :

// -----

// Both halves round the scores, so both must get the same bits of them.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

!scalar = tensor<f32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @total(%x: !square) -> !scalar {
  %r = unmat.reduce sum %x : (!square) -> !scalar
  return %r : !scalar
}
func.func private @spread(%x: !scalar) -> !square {
  %r = unmat.broadcast %x to [4096, 4096] : (!scalar) -> !square
  return %r : !square
}
func.func private @mul(%x: !square, %y: !square) -> !square {
  %r = arith.mulf %x, %y : !square
  return %r : !square
}
func.func private @apply(%x: !square, %y: !tall) -> !tall {
  %r = unmat.matmul %x, %y : (!square, !tall) -> !tall
  return %r : !tall
}
func.func private @floor(%x: !square) -> !square {
  %r = math.floor %x : !square
  return %r : !square
}

unmat.graph joint results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @floor(%s) : (!square) -> !square
  %loss = unmat.host "loss" @total(%e) : (!square) -> !scalar
  %t = unmat.host "t"() is<input, backward> : () -> !scalar
  %de = unmat.host "de" @spread(%t) is<backward> : (!scalar) -> !square
  %ds = unmat.host "ds" @mul(%de, %e) is<backward> : (!square, !square) -> !square
  %da = unmat.host "da" @apply(%ds, %a) is<backward> : (!square, !tall) -> !tall
  unmat.yield %loss, %da : !scalar, !tall
}

// CHECK: "s" {{.*}} marked<recomputed, large, pinned, repeated>
// CHECK-NEXT: "e" {{.*}} marked<recomputed, large>

// -----

// An opaque op may decide something by its operand, unless it is smooth. The pin
// stops at a sum that is computed once.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @sum(%x: !square) -> !rows {
  %r = unmat.reduce sum %x axes [1] : (!square) -> !rows
  return %r : !rows
}

unmat.graph joint results 2 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %first = unmat.host "first" @sum(%s) : (!square) -> !rows
  %second = unmat.host "second" @sum(%s) : (!square) -> !rows
  %sorted = unmat.host "sorted"(%first) : (!rows) -> !rows
  %softmax = unmat.host "softmax"(%second) is<smooth> : (!rows) -> !rows
  unmat.yield %sorted, %softmax : !rows, !rows
}

// CHECK: "s" {{.*}} marked<recomputed, large>
// CHECK-NEXT: "first" {{.*}} marked<saved, pinned>
// CHECK-NEXT: "second" {{.*}} marked<saved>
