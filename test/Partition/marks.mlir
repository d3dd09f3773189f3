// RUN: unmat-opt %s --split-input-file --unmat-partition 2> /dev/null | FileCheck %s

// A layer's activations are stored.

!x = tensor<4096x768xf32>
!w = tensor<768x3072xf32>
!y = tensor<4096x3072xf32>
!r = tensor<4096xf32>

func.func private @mm(%x: !x, %y: !w) -> !y {
  %r = unmat.matmul %x, %y : (!x, !w) -> !y
  return %r : !y
}
func.func private @sum(%x: !y) -> !r {
  %r = unmat.reduce max %x axes [-1] : (!y) -> !r
  return %r : !r
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !x
  %w = unmat.host "w"() is<input> : () -> !w
  %y = unmat.host "y" @mm(%x, %w) : (!x, !w) -> !y
  %r = unmat.host "r" @sum(%y) : (!y) -> !r
  unmat.yield %r : !r
}

// CHECK: unmat.host "y" {{.*}} marked<saved>

// -----

// A head's logits are recomputed.

!x = tensor<1024x768xf32>
!w = tensor<768x50257xf32>
!y = tensor<1024x50257xf32>
!r = tensor<1024xf32>

func.func private @mm(%x: !x, %y: !w) -> !y {
  %r = unmat.matmul %x, %y : (!x, !w) -> !y
  return %r : !y
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !x
  %w = unmat.host "w"() is<input> : () -> !w
  %y = unmat.host "y" @mm(%x, %w) : (!x, !w) -> !y
  %r = unmat.host "r"(%y) : (!y) -> !r
  unmat.yield %r : !r
}

// CHECK: unmat.host "y" {{.*}} marked<recomputed, large, pinned>

// -----

// Their rank does not matter.

!x = tensor<2x512x768xf32>
!w = tensor<768x50257xf32>
!y = tensor<2x512x50257xf32>
!r = tensor<2x512xf32>

func.func private @mm(%x: !x, %y: !w) -> !y {
  %r = unmat.matmul %x, %y : (!x, !w) -> !y
  return %r : !y
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !x
  %w = unmat.host "w"() is<input> : () -> !w
  %y = unmat.host "y" @mm(%x, %w) : (!x, !w) -> !y
  %r = unmat.host "r"(%y) : (!y) -> !r
  unmat.yield %r : !r
}

// CHECK: unmat.host "y" {{.*}} marked<recomputed, large, pinned>

// -----

// Logits no bigger than the weights are recomputed if they are reduced away.

!x = tensor<4096x4096xf32>
!w = tensor<4096x128256xf32>
!y = tensor<4096x128256xf32>
!r = tensor<4096xf32>

func.func private @mm(%x: !x, %y: !w) -> !y {
  %r = unmat.matmul %x, %y : (!x, !w) -> !y
  return %r : !y
}
func.func private @sum(%x: !y) -> !r {
  %r = unmat.reduce max %x axes [-1] : (!y) -> !r
  return %r : !r
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !x
  %w = unmat.host "w"() is<input> : () -> !w
  %y = unmat.host "y" @mm(%x, %w) : (!x, !w) -> !y
  %r = unmat.host "r" @sum(%y) : (!y) -> !r
  unmat.yield %r : !r
}

// CHECK: unmat.host "y" {{.*}} marked<recomputed, large>

// -----

// Otherwise they are stored.

!x = tensor<4096x4096xf32>
!w = tensor<4096x128256xf32>
!y = tensor<4096x128256xf32>
!r = tensor<4096xf32>

func.func private @mm(%x: !x, %y: !w) -> !y {
  %r = unmat.matmul %x, %y : (!x, !w) -> !y
  return %r : !y
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !x
  %w = unmat.host "w"() is<input> : () -> !w
  %y = unmat.host "y" @mm(%x, %w) : (!x, !w) -> !y
  %r = unmat.host "r"(%y) : (!y) -> !r
  unmat.yield %r : !r
}

// CHECK: unmat.host "y" {{.*}} marked<saved, pinned>

// -----

// A value that fits in the cache is stored, however much it has grown.

!x = tensor<128x2xf32>
!w = tensor<2x128xf32>
!y = tensor<128x128xf32>
!r = tensor<128xf32>

func.func private @mm(%x: !x, %y: !w) -> !y {
  %r = unmat.matmul %x, %y : (!x, !w) -> !y
  return %r : !y
}
func.func private @sum(%x: !y) -> !r {
  %r = unmat.reduce max %x axes [-1] : (!y) -> !r
  return %r : !r
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !x
  %w = unmat.host "w"() is<input> : () -> !w
  %y = unmat.host "y" @mm(%x, %w) : (!x, !w) -> !y
  %r = unmat.host "r" @sum(%y) : (!y) -> !r
  unmat.yield %r : !r
}

// CHECK: unmat.host "y" {{.*}} marked<saved>

// -----

// A composite op that reads a large value is opened.

!small = tensor<1x4096xf32>
!image = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

func.func private @grow(%x: !small) -> !image {
  %r = unmat.broadcast %x to [4096, 4096] : (!small) -> !image
  return %r : !image
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !small
  %wide = unmat.host "wide" @grow(%x) : (!small) -> !image
  %r = unmat.host "r"(%wide) is<composite> : (!image) -> !rows
  unmat.yield %r : !rows
}

// CHECK: unmat.host "r"({{.*}} marked<open>

// -----

// So is one with a streaming kernel, since the value is costly.

!small = tensor<1x4096xf32>
!image = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

func.func private @grow(%x: !small) -> !image {
  %r = unmat.broadcast %x to [4096, 4096] : (!small) -> !image
  return %r : !image
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !small
  %wide = unmat.host "wide" @grow(%x) : (!small) -> !image
  %r = unmat.host "r"(%wide) is<composite, streaming> : (!image) -> !rows
  unmat.yield %r : !rows
}

// CHECK: unmat.host "r"({{.*}} marked<open>

// -----

// A tuned kernel is not given up for 64 MiB.

!small = tensor<1x4096xf32>
!image = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

func.func private @grow(%x: !small) -> !image {
  %r = unmat.broadcast %x to [4096, 4096] : (!small) -> !image
  return %r : !image
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !small
  %wide = unmat.host "wide" @grow(%x) : (!small) -> !image
  %r = unmat.host "r"(%wide) is<composite, tuned> : (!image) -> !rows
  unmat.yield %r : !rows
}

// CHECK: unmat.host "r"({{.*}} marked<saved>

// -----

// It is for 1 GiB.

!small = tensor<1x16384xf32>
!image = tensor<16384x16384xf32>
!rows = tensor<16384xf32>

func.func private @grow(%x: !small) -> !image {
  %r = unmat.broadcast %x to [16384, 16384] : (!small) -> !image
  return %r : !image
}

unmat.graph joint results 1 {
  %x = unmat.host "x"() is<input> : () -> !small
  %wide = unmat.host "wide" @grow(%x) : (!small) -> !image
  %r = unmat.host "r"(%wide) is<composite, tuned> : (!image) -> !rows
  unmat.yield %r : !rows
}

// CHECK: unmat.host "r"({{.*}} marked<open>

// -----

// One that may hide a large value is inspected, and any other stays whole.

!t = tensor<512x64xf32>


unmat.graph joint results 2 {
  %x = unmat.host "x"() is<input> : () -> !t
  %distances = unmat.host "distances"(%x) is<composite, hiding> : (!t) -> !t
  %softmax = unmat.host "softmax"(%x) is<composite> : (!t) -> !t
  unmat.yield %distances, %softmax : !t, !t
}

// CHECK: unmat.host "distances"({{.*}} marked<saved, inspect>
// CHECK-NEXT: unmat.host "softmax"({{.*}} marked<saved>

// -----

// A small view of a large value is to be copied, and a big one is not.

!tall = tensor<4096x4xf32>
!wide = tensor<4x4096xf32>
!square = tensor<4096x4096xf32>
!rows = tensor<4096xf32>

!few = tensor<8x4096xf32>
!half = tensor<2048x4096xf32>

func.func private @scores(%x: !tall, %y: !wide) -> !square {
  %r = unmat.matmul %x, %y : (!tall, !wide) -> !square
  return %r : !square
}
func.func private @few(%x: !square) -> !few {
  %r = unmat.slice %x[0:8, :] : (!square) -> !few
  return %r : !few
}
func.func private @half(%x: !square) -> !half {
  %r = unmat.slice %x[0:2048, :] : (!square) -> !half
  return %r : !half
}

unmat.graph joint results 2 {
  %a = unmat.host "a"() is<input> : () -> !tall
  %b = unmat.host "b"() is<input> : () -> !wide
  %s = unmat.host "s" @scores(%a, %b) : (!tall, !wide) -> !square
  %few = unmat.host "few" @few(%s) is<view> : (!square) -> !few
  %half = unmat.host "half" @half(%s) is<view> : (!square) -> !half
  unmat.yield %few, %half : !few, !half
}

// CHECK: unmat.host "few" {{.*}} marked<recomputed, large, compact>
// CHECK-NEXT: unmat.host "half" {{.*}} marked<recomputed, large>

// -----

// One answer opens a whole chain.

!small = tensor<1x4096xf32>
!image = tensor<4096x4096xf32>

func.func private @grow(%x: !small) -> !image {
  %r = unmat.broadcast %x to [4096, 4096] : (!small) -> !image
  return %r : !image
}

unmat.graph results 1 {
  %x = unmat.host "x"() is<input> : () -> !small
  %wide = unmat.host "wide" @grow(%x) : (!small) -> !image
  %first = unmat.host "first"(%wide) is<composite> : (!image) -> !image
  %second = unmat.host "second"(%first) is<composite> : (!image) -> !image
  unmat.yield %second : !image
}

// CHECK: unmat.host "first"({{.*}} marked<open>
// CHECK-NEXT: unmat.host "second"({{.*}} marked<open>

// -----

// A function of a broadcast scalar is recomputed, and one of a vector is not.

!row = tensor<5000xf32>

func.func private @spread(%x: tensor<f32>) -> !row {
  %r = unmat.broadcast %x to [5000] : (tensor<f32>) -> !row
  return %r : !row
}
func.func private @exp(%x: !row) -> !row {
  %r = math.exp %x : !row
  return %r : !row
}

unmat.graph joint results 1 {
  %scalar = unmat.host "scalar"() is<input> : () -> tensor<f32>
  %vector = unmat.host "vector"() is<input> : () -> !row
  %spread = unmat.host "spread" @spread(%scalar) is<view> : (tensor<f32>) -> !row
  %uniform = unmat.host "uniform" @exp(%spread) : (!row) -> !row
  %varied = unmat.host "varied" @exp(%vector) : (!row) -> !row
  %r = unmat.host "r"(%uniform, %varied) : (!row, !row) -> !row
  unmat.yield %r : !row
}

// CHECK: unmat.host "uniform" {{.*}} marked<recomputed
// CHECK: unmat.host "varied"
// CHECK-NOT: recomputed
// CHECK-SAME: -> tensor
