// RUN: unmat-opt %s --unmat-partition -o /dev/null 2>&1 | FileCheck %s

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>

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
  %first = unmat.host "first" @apply(%s, %a) : (!square, !tall) -> !tall
  %sorted = unmat.host "sorted"(%first) : (!tall) -> !tall
  %second = unmat.host "second" @apply(%s, %sorted) : (!square, !tall) -> !tall
  unmat.yield %second : !tall
}

// CHECK: graph 1
// CHECK-NEXT:   region: s, first -> first
// CHECK-NEXT:   host: sorted
// CHECK-NEXT:   region: s, second -> second
// CHECK-NEXT:   held: first, 65.5 KB, host runs sorted
// CHECK-NEXT:   held: sorted, 65.5 KB, host runs sorted
