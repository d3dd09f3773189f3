// RUN: unmat-opt %s --split-input-file --unmat-partition -o /dev/null 2>&1 | FileCheck %s

// Of two graphs that compute the same thing, the cheaper is chosen, wherever it stands.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @exp(%x: !square) -> !square {
  %r = math.exp %x : !square
  return %r : !square
}
func.func private @apply(%x: !square, %y: !tall) -> !tall {
  %r = unmat.matmul %x, %y : (!square, !tall) -> !tall
  return %r : !tall
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  %r = unmat.host "r" @apply(%e, %a) : (!square, !tall) -> !tall
  %copy = unmat.host "copy"(%r) : (!tall) -> !tall
  %again = unmat.host "again" @apply(%e, %copy) : (!square, !tall) -> !tall
  unmat.yield %again : !tall
}
unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  %r = unmat.host "r" @apply(%e, %a) : (!square, !tall) -> !tall
  unmat.yield %r : !tall
}

// CHECK: graph 2
// CHECK-NEXT: region: s, e, r -> r

// -----

// The first wins a tie.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @apply(%x: !square, %y: !tall) -> !tall {
  %r = unmat.matmul %x, %y : (!square, !tall) -> !tall
  return %r : !tall
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %r = unmat.host "r" @apply(%s, %a) : (!square, !tall) -> !tall
  unmat.yield %r : !tall
}
unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %r = unmat.host "r" @apply(%s, %a) : (!square, !tall) -> !tall
  unmat.yield %r : !tall
}

// CHECK: graph 1
