// RUN: unmat-opt %s --unmat-normalize --unmat-narrow-integers=remarks=false | FileCheck %s
// RUN: unmat-check %s --unmat-normalize --unmat-narrow-integers=remarks=false --values=grid

!wide = tensor<256x256xi64>
!floats = tensor<256x256xf32>

func.func private @offsets() -> !wide {
  %r = unmat.map (i: 256, j: 256) -> [i, j] : () -> !wide {
    %i = unmat.index 0
    %j = unmat.index 1
    %row = arith.index_cast %i : index to i64
    %column = arith.index_cast %j : index to i64
    %offset = arith.subi %column, %row : i64
    unmat.yield %offset : i64
  }
  return %r : !wide
}

// CHECK-LABEL: @bias_and_mask
// CHECK-DAG: arith.subi {{.*}} : i32
// CHECK-DAG: arith.divsi {{.*}} : i32
// CHECK-DAG: arith.sitofp {{.*}} : i32 to f32
// CHECK-DAG: arith.cmpi ult, {{.*}} : i32
func.func @bias_and_mask() -> (!floats, tensor<256x256xi1>) {
  %offsets = call @offsets() : () -> !wide
  %width = arith.constant dense<7> : !wide
  %buckets = arith.divsi %offsets, %width : !wide
  %bias = arith.sitofp %buckets : !wide to !floats
  %mask = arith.cmpi ult, %offsets, %width : !wide
  return %bias, %mask : !floats, tensor<256x256xi1>
}

// 255 times the first factor is the last multiple that fits.
// CHECK-LABEL: @at_the_limit
// CHECK: arith.sitofp {{.*}} : i32 to f32
// CHECK: arith.sitofp {{.*}} : i64 to f32
func.func @at_the_limit() -> (!floats, !floats) {
  %offsets = call @offsets() : () -> !wide
  %most = arith.constant dense<8421504> : !wide
  %more = arith.constant dense<8421505> : !wide
  %fits = arith.muli %offsets, %most : !wide
  %overflows = arith.muli %offsets, %more : !wide
  %first = arith.sitofp %fits : !wide to !floats
  %second = arith.sitofp %overflows : !wide to !floats
  return %first, %second : !floats, !floats
}

// The quotient fits, but the dividend does not.
// CHECK-LABEL: @wide_dividend
// CHECK: arith.divsi {{.*}} : i64
// CHECK: arith.sitofp {{.*}} : i32 to f32
func.func @wide_dividend() -> !floats {
  %offsets = call @offsets() : () -> !wide
  %factor = arith.constant dense<1000000000> : !wide
  %divisor = arith.constant dense<70000> : !wide
  %product = arith.muli %offsets, %factor : !wide
  %quotient = arith.divsi %product, %divisor : !wide
  %r = arith.sitofp %quotient : !wide to !floats
  return %r : !floats
}

// CHECK-LABEL: @data
// CHECK-NOT: i32
// CHECK: return
func.func @data(%given: !wide) -> !floats {
  %offsets = call @offsets() : () -> !wide
  %sum = arith.addi %offsets, %given : !wide
  %r = arith.sitofp %sum : !wide to !floats
  return %r : !floats
}

// A hint is no bound, so the positions may be beyond i32.
// CHECK-LABEL: @dynamic_extent
// CHECK-NOT: i32
// CHECK: arith.sitofp {{.*}} : i64 to f32
func.func @dynamic_extent(%n: index {unmat.size_hint = array<i64: 512>}) -> tensor<?x256xf32> {
  %r = unmat.map (i: %n, j: 256) -> [i, j] : () -> tensor<?x256xf32> {
    %i = unmat.index 0
    %j = unmat.index 1
    %row = arith.index_cast %i : index to i64
    %column = arith.index_cast %j : index to i64
    %offset = arith.subi %column, %row : i64
    %bias = arith.sitofp %offset : i64 to f32
    unmat.yield %bias : f32
  }
  return %r : tensor<?x256xf32>
}
