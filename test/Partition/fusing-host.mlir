// RUN: unmat-opt %s --split-input-file --unmat-partition=host=eager -o /dev/null 2>&1 | FileCheck %s --check-prefixes=CHECK,EAGER
// RUN: unmat-opt %s --split-input-file --unmat-partition=host=fusing -o /dev/null 2>&1 | FileCheck %s --check-prefixes=CHECK,FUSING
// RUN: unmat-opt %s --split-input-file --unmat-partition=host=either -o /dev/null 2>&1 | FileCheck %s --check-prefix=EITHER
// RUN: not unmat-opt %s --split-input-file --unmat-partition=host=lazy 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not unmat-opt %s --split-input-file --unmat-partition="host=either budget=1MiB" 2>&1 | FileCheck %s --check-prefix=BUDGET

// UNKNOWN: error: the host 'lazy' is not eager, fusing or either
// BUDGET: error: a budget needs an eager host

// A fusing host keeps a pointwise chain and its sum. One region serves an eager
// host as well, so it is not asked to fuse.

!square = tensor<2048x2048xf32>
!rows = tensor<2048xf32>

func.func private @exp(%x: !square) -> !square {
  %r = math.exp %x : !square
  return %r : !square
}
func.func private @sum(%x: !square) -> !rows {
  %r = unmat.reduce sum %x axes [1] : (!square) -> !rows
  return %r : !rows
}

unmat.graph results 1 {
  %x = unmat.host "x"() is<input> : () -> !square
  %a = unmat.host "a" @exp(%x) : (!square) -> !square
  %b = unmat.host "b" @exp(%a) : (!square) -> !square
  %c = unmat.host "c" @exp(%b) : (!square) -> !square
  %chain = unmat.host "chain" @sum(%c) : (!square) -> !rows
  unmat.yield %chain : !rows
}

// CHECK: graph 1
// EAGER-NEXT: region: a, b, c, chain -> chain
// FUSING-SAME: for a fusing host
// FUSING-NEXT: host: a
// FUSING-NEXT: host: b
// FUSING-NEXT: host: c
// FUSING-NEXT: host: chain
// EITHER: graph 1{{$}}
// EITHER-NEXT: region: a, b, c, chain -> chain

// -----

// A large value streams for any host. The ops before it take a noticeable time,
// but little beside the region, so they are not worth fusing.

!tall = tensor<65536x8xf32>
!wide = tensor<8x65536xf32>
!square = tensor<65536x65536xf32>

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
  %x = unmat.host "x"() is<input> : () -> !tall
  %y = unmat.host "y"() is<input> : () -> !wide
  %a = unmat.host "a"(%x) is<composite> : (!tall) -> !tall
  %b = unmat.host "b"(%a) is<composite> : (!tall) -> !tall
  %c = unmat.host "c"(%b) is<composite> : (!tall) -> !tall
  %d = unmat.host "d"(%c) is<composite> : (!tall) -> !tall
  %s = unmat.host "s" @scores(%d, %y) : (!tall, !wide) -> !square
  %e = unmat.host "e" @exp(%s) : (!square) -> !square
  %r = unmat.host "r" @apply(%e, %x) : (!square, !tall) -> !tall
  unmat.yield %r : !tall
}

// CHECK: graph 1
// CHECK: region: s, e, r -> r
// EITHER: graph 1{{$}}
// EITHER: region: s, e, r -> r

// -----

// The same ops beside a short region are worth it.

!tall = tensor<65536x8xf32>
!wide = tensor<8x64xf32>
!scores = tensor<65536x64xf32>
!rows = tensor<65536xf32>

func.func private @scores(%x: !tall, %y: !wide) -> !scores {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !scores
  return %r : !scores
}
func.func private @exp(%x: !scores) -> !scores {
  %r = math.exp %x : !scores
  return %r : !scores
}
func.func private @sum(%x: !scores) -> !rows {
  %r = unmat.reduce sum %x axes [1] : (!scores) -> !rows
  return %r : !rows
}

unmat.graph results 1 {
  %x = unmat.host "x"() is<input> : () -> !tall
  %y = unmat.host "y"() is<input> : () -> !wide
  %a = unmat.host "a"(%x) is<composite> : (!tall) -> !tall
  %b = unmat.host "b"(%a) is<composite> : (!tall) -> !tall
  %c = unmat.host "c"(%b) is<composite> : (!tall) -> !tall
  %d = unmat.host "d"(%c) is<composite> : (!tall) -> !tall
  %s = unmat.host "s" @scores(%d, %y) : (!tall, !wide) -> !scores
  %e = unmat.host "e" @exp(%s) : (!scores) -> !scores
  %short = unmat.host "short" @sum(%e) : (!scores) -> !rows
  unmat.yield %short : !rows
}

// CHECK: graph 1
// CHECK: region: s, e, short -> short
// EITHER: graph 1, for a fusing host
// EITHER: region: s, e, short -> short

// -----

// Ops on small values take no noticeable time, and a host fuses neither its
// tuned ops nor opaque ones.

!small = tensor<64xf32>
!big = tensor<2048x2048xf32>

unmat.graph results 2 {
  %x = unmat.host "x"() is<input> : () -> !small
  %a = unmat.host "a"(%x) is<composite> : (!small) -> !small
  %b = unmat.host "b"(%a) is<composite> : (!small) -> !small
  %c = unmat.host "c"(%b) is<composite> : (!small) -> !small
  %d = unmat.host "d"(%c) is<composite> : (!small) -> !small
  %y = unmat.host "y"() is<input> : () -> !big
  %e = unmat.host "e"(%y) is<composite, tuned> : (!big) -> !big
  %f = unmat.host "f"(%e) : (!big) -> !big
  unmat.yield %d, %f : !small, !big
}

// CHECK: graph 1
// CHECK-NEXT: host: a
// EITHER: graph 1{{$}}
// EITHER-NEXT: host: a

// -----

// Too few ops to be worth their time, but forward saves 64 MiB that a fusing
// host would compute again.

!big = tensor<4096x4096xf32>

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !big
  %t = unmat.host "t"() is<input, backward> : () -> !big
  %a = unmat.host "a"(%x) is<composite> : (!big) -> !big
  %r = unmat.host "r"(%a) : (!big) -> !big
  %g = unmat.host "g"(%t, %a) is<backward> : (!big, !big) -> !big
  unmat.yield %r, %g : !big, !big
}

// CHECK: graph 1
// EITHER: graph 1, for a fusing host

// -----

// Backward reads only the input, so there is nothing to compute again.

!big = tensor<4096x4096xf32>

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !big
  %t = unmat.host "t"() is<input, backward> : () -> !big
  %a = unmat.host "a"(%x) is<composite> : (!big) -> !big
  %r = unmat.host "r"(%a) : (!big) -> !big
  %g = unmat.host "g"(%t, %x) is<backward> : (!big, !big) -> !big
  unmat.yield %r, %g : !big, !big
}

// CHECK: graph 1
// EITHER: graph 1{{$}}

// -----

// A product with a broadcast is large, but no larger than its other operand. It
// draws no matrix product away from a fusing host. One of two broadcasts does.

!row = tensor<1x512xf32>
!column = tensor<512x1xf32>
!square = tensor<512x512xf32>

func.func private @rows(%x: !row) -> !square {
  %r = unmat.broadcast %x to [512, 512] : (!row) -> !square
  return %r : !square
}
func.func private @columns(%x: !column) -> !square {
  %r = unmat.broadcast %x to [512, 512] : (!column) -> !square
  return %r : !square
}
func.func private @times(%x: !square, %y: !square) -> !square {
  %r = arith.mulf %x, %y : !square
  return %r : !square
}
func.func private @product(%x: !square, %y: !square) -> !square {
  %r = unmat.matmul %x, %y : (!square, !square) -> !square
  return %r : !square
}

unmat.graph results 2 {
  %u = unmat.host "u"() is<input> : () -> !row
  %v = unmat.host "v"() is<input> : () -> !column
  %x = unmat.host "x"() is<input> : () -> !square
  %w = unmat.host "w"() is<input> : () -> !square
  %us = unmat.host "us" @rows(%u) is<view> distinct [512] : (!row) -> !square
  %scaled = unmat.host "scaled" @times(%us, %x) : (!square, !square) -> !square
  %p = unmat.host "p" @product(%scaled, %w) : (!square, !square) -> !square
  %ut = unmat.host "ut" @rows(%u) is<view> distinct [512] : (!row) -> !square
  %vs = unmat.host "vs" @columns(%v) is<view> distinct [512] : (!column) -> !square
  %outer = unmat.host "outer" @times(%ut, %vs) : (!square, !square) -> !square
  %q = unmat.host "q" @product(%outer, %w) : (!square, !square) -> !square
  unmat.yield %p, %q : !square, !square
}

// CHECK: graph 1
// EAGER: region: us, scaled, p -> p
// FUSING: host: scaled
// FUSING-NEXT: host: p
// CHECK: region: ut, vs, outer, q -> q
// EITHER: graph 1{{$}}
