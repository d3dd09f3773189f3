// A costly product under a scalar loss streams, since forward takes its gradients. At this size it
// would not be worth computing twice.

// DEFINE: %{partition} = unmat-opt --unmat-partition 2> /dev/null
// DEFINE: %{stored} = FileCheck %s --check-prefix=STORED --implicit-check-not='marked<early'
// RUN: %{partition} < %s | FileCheck %s
// RUN: sed s/f32/f64/g %s | %{partition} | FileCheck %s
// CHECK: "s" {{.*}} marked<recomputed, large>
// CHECK: "dh" {{.*}} marked<early>
// CHECK: "dw" {{.*}} marked<early>

// RUN: unmat-opt %s --unmat-partition=strict 2> /dev/null | %{stored}
// STORED: "s" @
// STORED-NOT: large
// STORED: "e" @

// Its gradients would be far larger than it is.
// RUN: sed s/x1024x/x8192x/g %s | %{partition} | %{stored}

// Its gradient comes from a second result too.
// RUN: sed 's/@spread(%%t)/@blend(%%t, %u)/; /"de"/s/(!scalar)/(!scalar, !scalar)/' %s \
// RUN:   | %{partition} | %{stored}

// The host may change an operand of the gradients before backward.
// RUN: sed '/"other"/s/is<input>/is<input, overwritten>/' %s > %t
// RUN: sed 's/@by_row(%%ds, %w)/@by_row(%%ds, %other)/' %t | %{partition} \
// RUN:   | FileCheck %s --check-prefix=LATE --implicit-check-not='marked<early'
// LATE: "dw"

// No other input matters.
// RUN: %{partition} < %t | FileCheck %s

// The weights are widened in each region that reads them, unless another op needs them.
// RUN: %{partition} < %s | FileCheck %s --check-prefix=WIDENED
// WIDENED: "w" {{.*}} marked<recomputed>
// RUN: sed 's/"decay" @copy(%other)/"decay" @copy(%w)/' %s | %{partition} \
// RUN:   | FileCheck %s --check-prefix=SHARED
// SHARED: "w" {{.*}} marked<saved>

!hidden = tensor<600x1024xf32>
!weight = tensor<20000x1024xf32>
!logits = tensor<600x20000xf32>
!scalar = tensor<f32>

func.func private @widen(%w: tensor<20000x1024xbf16>) -> !weight {
  %r = arith.extf %w : tensor<20000x1024xbf16> to !weight
  return %r : !weight
}
func.func private @copy(%w: !weight) -> !weight {
  %r = arith.negf %w : !weight
  return %r : !weight
}
func.func private @scores(%h: !hidden, %w: !weight) -> !logits {
  %r = unmat.einsum "id,jd->ij" %h, %w : (!hidden, !weight) -> !logits
  return %r : !logits
}
func.func private @exp(%x: !logits) -> !logits {
  %r = math.exp %x : !logits
  return %r : !logits
}
func.func private @total(%x: !logits) -> !scalar {
  %r = unmat.reduce sum %x : (!logits) -> !scalar
  return %r : !scalar
}
func.func private @spread(%t: !scalar) -> !logits {
  %r = unmat.broadcast %t to [600, 20000] : (!scalar) -> !logits
  return %r : !logits
}
func.func private @blend(%t: !scalar, %u: !scalar) -> !logits {
  %sum = arith.addf %t, %u : !scalar
  %r = unmat.broadcast %sum to [600, 20000] : (!scalar) -> !logits
  return %r : !logits
}
func.func private @mul(%x: !logits, %y: !logits) -> !logits {
  %r = arith.mulf %x, %y : !logits
  return %r : !logits
}
func.func private @by_row(%g: !logits, %w: !weight) -> !hidden {
  %r = unmat.einsum "ij,jd->id" %g, %w : (!logits, !weight) -> !hidden
  return %r : !hidden
}
func.func private @by_column(%g: !logits, %h: !hidden) -> !weight {
  %r = unmat.einsum "ij,id->jd" %g, %h : (!logits, !hidden) -> !weight
  return %r : !weight
}

unmat.graph joint results 2 {
  %h = unmat.host "h"() is<input> : () -> !hidden
  %narrow = unmat.host "narrow"() is<input> : () -> tensor<20000x1024xbf16>
  %other = unmat.host "other"() is<input> : () -> !weight
  %w = unmat.host "w" @widen(%narrow) : (tensor<20000x1024xbf16>) -> !weight
  %decay = unmat.host "decay" @copy(%other) : (!weight) -> !weight
  %s = unmat.host "s" @scores(%h, %w) : (!hidden, !weight) -> !logits
  %e = unmat.host "e" @exp(%s) : (!logits) -> !logits
  %loss = unmat.host "loss" @total(%e) : (!logits) -> !scalar
  %t = unmat.host "t"() is<input, backward> : () -> !scalar
  %u = unmat.host "u"() is<input, backward> : () -> !scalar
  %de = unmat.host "de" @spread(%t) is<backward> : (!scalar) -> !logits
  %ds = unmat.host "ds" @mul(%de, %e) is<backward> : (!logits, !logits) -> !logits
  %dh = unmat.host "dh" @by_row(%ds, %w) is<backward> : (!logits, !weight) -> !hidden
  %dw = unmat.host "dw" @by_column(%ds, %h) is<backward> : (!logits, !hidden) -> !weight
  unmat.yield %loss, %decay, %dh, %dw : !scalar, !weight, !hidden, !weight
}
