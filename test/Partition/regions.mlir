// RUN: unmat-opt %s --split-input-file --unmat-partition -o /dev/null 2>&1 | FileCheck %s

// A large value is never built.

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
  unmat.yield %r : !tall
}

// CHECK: graph 1
// CHECK-NEXT: region: s, e, r -> r
// CHECK-NOT: held

// -----

// A lone product has nothing to fuse with.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  unmat.yield %s : !square
}

// CHECK: graph 1
// CHECK-NEXT: host: s
// CHECK-NOT: region

// -----

// An opaque op gets its operand whole, from one region.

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
func.func private @sum(%x: !square) -> !rows {
  %r = unmat.reduce sum %x axes [1] : (!square) -> !rows
  return %r : !rows
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  %sorted = unmat.host "sorted"(%e) : (!square) -> !square
  %r = unmat.host "r" @sum(%sorted) : (!square) -> !rows
  unmat.yield %r : !rows
}

// CHECK: graph 1
// CHECK-NEXT: region: s, e -> e
// CHECK-NEXT: host: sorted
// CHECK-NEXT: host: r
// CHECK-NEXT: held: e, 67.1 MB, host runs sorted

// -----

// A pure op waits for the region, which goes on growing. An op with an effect closes it.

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
func.func private @max(%x: !square) -> !rows {
  %r = unmat.reduce max %x axes [1] : (!square) -> !rows
  return %r : !rows
}
func.func private @min(%x: !square) -> !rows {
  %r = unmat.reduce min %x axes [1] : (!square) -> !rows
  return %r : !rows
}

unmat.graph results 3 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %total = unmat.host "total" @sum(%s) : (!square) -> !rows
  %sorted = unmat.host "sorted"(%total) : (!rows) -> !rows
  %most = unmat.host "most" @max(%s) : (!square) -> !rows
  %printed = unmat.host "printed"(%most) is<ordered> : (!rows) -> !rows
  %least = unmat.host "least" @min(%s) : (!square) -> !rows
  unmat.yield %sorted, %printed, %least : !rows, !rows, !rows
}

// CHECK: graph 1
// CHECK-NEXT: region: s, total, most -> total, most
// CHECK-NEXT: host: sorted
// CHECK-NEXT: host: printed
// CHECK-NEXT: region: s, least -> least

// -----

// A value is not recomputed from an input that has been overwritten meanwhile.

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

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %store = unmat.host "store"(%a) is<write> : (!tall) -> !tall
  %r = unmat.host "r" @sum(%s) : (!square) -> !rows
  unmat.yield %r : !rows
}

// CHECK: graph 1
// CHECK-NEXT: host: s
// CHECK-NEXT: host: store
// CHECK-NEXT: host: r

// -----

// The host is faster at a chain of products that is already in its best order.

!matrix = tensor<1024x1024xf32>
!vector = tensor<1024xf32>

func.func private @mm(%x: !matrix, %y: !matrix) -> !matrix {
  %r = unmat.matmul %x, %y : (!matrix, !matrix) -> !matrix
  return %r : !matrix
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !matrix
  %b = unmat.host "b"() is<input> : () -> !matrix
  %c = unmat.host "c"() is<input> : () -> !matrix
  %ab = unmat.host "ab" @mm(%a, %b) : (!matrix, !matrix) -> !matrix
  %abc = unmat.host "abc" @mm(%ab, %c) : (!matrix, !matrix) -> !matrix
  unmat.yield %abc : !matrix
}

// CHECK: graph 1
// CHECK-NEXT: host: ab
// CHECK-NEXT: host: abc

// -----

// It is not, if another order is cheaper.

!matrix = tensor<1024x1024xf32>
!vector = tensor<1024xf32>

func.func private @mm(%x: !matrix, %y: !matrix) -> !matrix {
  %r = unmat.matmul %x, %y : (!matrix, !matrix) -> !matrix
  return %r : !matrix
}
func.func private @mv(%x: !matrix, %y: !vector) -> !vector {
  %r = unmat.matmul %x, %y : (!matrix, !vector) -> !vector
  return %r : !vector
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !matrix
  %b = unmat.host "b"() is<input> : () -> !matrix
  %c = unmat.host "c"() is<input> : () -> !vector
  %ab = unmat.host "ab" @mm(%a, %b) : (!matrix, !matrix) -> !matrix
  %abc = unmat.host "abc" @mv(%ab, %c) : (!matrix, !vector) -> !vector
  unmat.yield %abc : !vector
}

// CHECK: graph 1
// CHECK-NEXT: region: ab, abc -> abc

// -----

// The host gets its product back, and what follows the product is still fused.

!matrix = tensor<1024x1024xf32>
!vector = tensor<1024xf32>

func.func private @mm(%x: !matrix, %y: !matrix) -> !matrix {
  %r = unmat.matmul %x, %y : (!matrix, !matrix) -> !matrix
  return %r : !matrix
}
func.func private @exp(%x: !matrix) -> !matrix {
  %r = math.exp %x : !matrix
  return %r : !matrix
}
func.func private @sum(%x: !matrix) -> !vector {
  %r = unmat.reduce sum %x axes [1] : (!matrix) -> !vector
  return %r : !vector
}

unmat.graph results 1 {
  %a = unmat.host "a"() is<input> : () -> !matrix
  %b = unmat.host "b"() is<input> : () -> !matrix
  %ab = unmat.host "ab" @mm(%a, %b) : (!matrix, !matrix) -> !matrix
  %e = unmat.host "e" @exp(%ab) : (!matrix) -> !matrix
  %r = unmat.host "r" @sum(%e) : (!matrix) -> !vector
  unmat.yield %r : !vector
}

// CHECK: graph 1
// CHECK-NEXT: host: ab
// CHECK-NEXT: region: e, r -> r

// -----

// Results count as held only if the graph passes them on.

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

unmat.graph passed_on results 1 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  unmat.yield %e : !square
}

// CHECK: graph 1
// CHECK-NEXT: region: s, e -> e
// CHECK-NEXT: held: e, 67.1 MB, passed on
