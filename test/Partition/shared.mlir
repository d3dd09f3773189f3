// RUN: unmat-opt %s --split-input-file --unmat-partition 2>/dev/null | FileCheck %s

// Another graph may compare the scores with their maxima, so their sums keep one order.

!tall = tensor<4096x64xf32>
!wide = tensor<64x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @max(%x: !square) -> !rows {
  %r = unmat.reduce max %x axes [1] : (!square) -> !rows
  return %r : !rows
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) is<shared> : (!tall, !wide) -> !square
  %r = unmat.host "r" @max(%s) : (!square) -> !rows
  unmat.yield %r : !rows
}

// CHECK: unmat.host "s" {{.*}} marked<{{.*}}pinned, repeated>

// -----

// A graph that builds a shared product compiles it, since the host's bits would differ.

!tall = tensor<4096x64xf32>
!wide = tensor<64x4096xf32>
!square = tensor<4096x4096xf32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) is<shared> : (!tall, !wide) -> !square
  unmat.yield %s : !square
}

// CHECK: unmat.host "s" {{.*}} marked<{{.*}}repeated, compiled>

// -----

// A sum shows no element's bits, so the scores stay free.

!tall = tensor<4096x64xf32>
!wide = tensor<64x4096xf32>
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

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) is<shared> : (!tall, !wide) -> !square
  %r = unmat.host "r" @sum(%s) : (!square) -> !rows
  unmat.yield %r : !rows
}

// CHECK: unmat.host "s" {{.*}} marked<recomputed, large> :
