// RUN: unmat-opt %s --unmat-expand-math=cpu=x86-64-v3 | FileCheck %s

// CHECK-LABEL: func @copies
// CHECK: math.floor
// CHECK-NEXT: math.floor
// CHECK: arith.shli
// CHECK-NEXT: arith.shli
func.func @copies(%x: vector<8xf32>, %y: vector<8xf32>) -> (vector<8xf32>, vector<8xf32>) {
  %a = math.exp2 %x : vector<8xf32>
  %b = math.exp2 %y : vector<8xf32>
  return %a, %b : vector<8xf32>, vector<8xf32>
}

// CHECK-LABEL: func @chained
// CHECK: math.floor
// CHECK-NOT: math.floor
// CHECK: arith.shli
// CHECK: math.floor
func.func @chained(%x: vector<8xf32>) -> vector<8xf32> {
  %a = math.exp2 %x : vector<8xf32>
  %b = math.exp2 %a : vector<8xf32>
  return %b : vector<8xf32>
}

// Five would run out of registers, so they go as three and two.
// CHECK-LABEL: func @many
// CHECK-COUNT-3: math.floor
// CHECK-NOT: math.floor
// CHECK: arith.shli
// CHECK-COUNT-2: math.floor
func.func @many(%x: f32) -> (f32, f32, f32, f32, f32) {
  %a = math.exp2 %x : f32
  %b = math.exp2 %x : f32
  %c = math.exp2 %x : f32
  %d = math.exp2 %x : f32
  %e = math.exp2 %x : f32
  return %a, %b, %c, %d, %e : f32, f32, f32, f32, f32
}
