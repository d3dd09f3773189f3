// RUN: unmat-opt %s --unmat-normalize --unmat-reassociate=remarks=false | FileCheck %s
// RUN: unmat-opt %s --unmat-normalize --unmat-reassociate=strict | FileCheck %s --check-prefix=STRICT
// RUN: unmat-check %s --unmat-normalize --unmat-reassociate=remarks=false \
// RUN:   --sizes=0,1,6 --values=grid,real,special

!scalar = tensor<f32>
!vector = tensor<?xf32>
!matrix = tensor<?x?xf32>
!tall = tensor<?x3xf32>
!wide = tensor<3x?xf32>

// CHECK-LABEL: @chain
// CHECK: %[[WX:.*]] = unmat.contract sum {{.*}} (tensor<?x?xf64>, tensor<?xf64>) -> tensor<?xf64>
// CHECK: %[[VWX:.*]] = unmat.contract sum ({{.*}}) %[[WX]][j], {{.*}} -> tensor<3xf64>
// CHECK: unmat.contract sum ({{.*}}) %[[VWX]][j], {{.*}} -> tensor<?xf64>
// CHECK: arith.truncf
// STRICT-LABEL: @chain
// STRICT: unmat.contract sum ({{.*}}) %arg0[i, k], %arg1[k, j] -> [i, j]
func.func @chain(%u: !tall, %v: !wide, %w: !matrix, %x: !vector) -> !vector {
  %uv = unmat.matmul %u, %v : (!tall, !wide) -> !matrix
  %uvw = unmat.matmul %uv, %w : (!matrix, !matrix) -> !matrix
  %r = unmat.matmul %uvw, %x : (!matrix, !vector) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @product_then_sum
// CHECK-NOT: unmat.map
// CHECK: unmat.contract sum ({{.*}}) %arg0[i, j], %arg1[i, j] -> [i]
func.func @product_then_sum(%x: !matrix, %y: !matrix) -> !vector {
  %p = arith.mulf %x, %y : !matrix
  %r = unmat.reduce sum %p axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// CHECK-LABEL: @squared_distance
// CHECK: %[[D:.*]] = unmat.map
// CHECK: arith.subf
// CHECK-NOT: unmat.map
// CHECK: unmat.contract sum ({{.*}}) %[[D]][i, j], %[[D]][i, j] -> [i]
func.func @squared_distance(%x: tensor<5x3xf32>, %y: tensor<5x3xf32>) -> tensor<5xf32> {
  %d = arith.subf %x, %y : tensor<5x3xf32>
  %two = arith.constant dense<2.0> : tensor<5x3xf32>
  %square = math.powf %d, %two : tensor<5x3xf32>
  %r = unmat.reduce sum %square axes [1] : (tensor<5x3xf32>) -> tensor<5xf32>
  return %r : tensor<5xf32>
}

// CHECK-LABEL: @kronecker
// CHECK-NOT: arith.mulf
// CHECK-COUNT-2: unmat.contract sum (i: {{[0-9]+}}, j: {{[0-9]+}}, k: {{[0-9]+}})
func.func @kronecker(%a: tensor<6x6xf32>, %b: tensor<5x5xf32>, %v: tensor<30xf32>) -> tensor<30xf32> {
  %outer = unmat.einsum "ij,kl->ikjl" %a, %b
      : (tensor<6x6xf32>, tensor<5x5xf32>) -> tensor<6x5x6x5xf32>
  %kron = unmat.reshape %outer to [30, 30] : (tensor<6x5x6x5xf32>) -> tensor<30x30xf32>
  %r = unmat.matmul %kron, %v : (tensor<30x30xf32>, tensor<30xf32>) -> tensor<30xf32>
  return %r : tensor<30xf32>
}

// With no columns the divisor is 0, and the result must still be 0.
// CHECK-LABEL: @division_moves_out
// CHECK-NOT: arith.divf
// CHECK: unmat.contract sum {{.*}} -> tensor<4x3xf64>
// CHECK: arith.divf {{.*}} : f64
// CHECK: arith.select
func.func @division_moves_out(%e: tensor<4x?xf32> {check.range = array<i64: 1, 3>}, %v: !tall)
    -> tensor<4x3xf32> {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %e, %c1 : tensor<4x?xf32>
  %total = unmat.reduce sum %e axes [1] keepdims : (tensor<4x?xf32>) -> tensor<4x1xf32>
  %totals = unmat.broadcast %total to [4, %n] : (tensor<4x1xf32>) -> tensor<4x?xf32>
  %p = arith.divf %e, %totals : tensor<4x?xf32>
  %r = unmat.matmul %p, %v : (tensor<4x?xf32>, !tall) -> tensor<4x3xf32>
  return %r : tensor<4x3xf32>
}

// CHECK-LABEL: @division_stays
// CHECK: %[[Q:.*]] = unmat.map ({{.*}}) %arg0[i, j], %arg1[i, j]
// CHECK: arith.divf
// CHECK: unmat.contract sum ({{.*}}) %[[Q]][i, j] -> [i]
func.func @division_stays(%x: !matrix, %y: !matrix {check.range = array<i64: 1, 3>}) -> !vector {
  %q = arith.divf %x, %y : !matrix
  %r = unmat.reduce sum %q axes [1] : (!matrix) -> !vector
  return %r : !vector
}

// Scaling an operand would round terms that the product may cancel exactly.
// CHECK-LABEL: @scale_stays_outside
// CHECK: unmat.contract sum ({{.*}}) %arg0[i, k], %arg1[k, j]
// CHECK: arith.divf
func.func @scale_stays_outside(%q: tensor<20x3xf32>, %k: tensor<3x30xf32>) -> tensor<20x30xf32> {
  %s = unmat.matmul %q, %k : (tensor<20x3xf32>, tensor<3x30xf32>) -> tensor<20x30xf32>
  %seven = arith.constant dense<7.0> : tensor<20x30xf32>
  %r = arith.divf %s, %seven : tensor<20x30xf32>
  return %r : tensor<20x30xf32>
}

// A scale below 1 comes before the sum, and one above it after, so that nothing overflows sooner.
// CHECK-LABEL: @scales_move_apart
// CHECK: %[[V:.*]] = unmat.map (i: 30) %arg1[i]
// CHECK: arith.constant 1.25{{0*}}e-01
// CHECK: unmat.contract sum ({{.*}}) %[[V]][j], %arg0[i, j]
// CHECK: unmat.contract sum ({{.*}}) %arg0[i, j], %arg1[j]
// CHECK: arith.constant 8.0
func.func @scales_move_apart(%x: tensor<20x30xf32>, %v: tensor<30xf32>) -> (tensor<20xf32>, tensor<20xf32>) {
  %eight = arith.constant dense<8.0> : tensor<20x30xf32>
  %less = arith.divf %x, %eight : tensor<20x30xf32>
  %more = arith.mulf %x, %eight : tensor<20x30xf32>
  %first = unmat.matmul %less, %v : (tensor<20x30xf32>, tensor<30xf32>) -> tensor<20xf32>
  %second = unmat.matmul %more, %v : (tensor<20x30xf32>, tensor<30xf32>) -> tensor<20xf32>
  return %first, %second : tensor<20xf32>, tensor<20xf32>
}

// In f64 the other order would take as long.
// CHECK-LABEL: @small_gain
// CHECK-NOT: f64
// CHECK: return
func.func @small_gain(%a: tensor<300x200xf32>, %b: tensor<200x300xf32>, %c: tensor<300x200xf32>)
    -> tensor<300x200xf32> attributes {check.skip} {
  %ab = unmat.matmul %a, %b : (tensor<300x200xf32>, tensor<200x300xf32>) -> tensor<300x300xf32>
  %r = unmat.matmul %ab, %c : (tensor<300x300xf32>, tensor<300x200xf32>) -> tensor<300x200xf32>
  return %r : tensor<300x200xf32>
}

// A square with weights of unknown sign could not be kept from going below zero.
// CHECK-LABEL: @weighted_square
// CHECK: unmat.contract sum {{.*}} -> tensor<20x30xf32>
func.func @weighted_square(%g: tensor<2x20xf32>, %x: tensor<2x30xf32>, %w: tensor<30xf32>) -> tensor<20xf32> {
  %p = unmat.einsum "to,ti->oi" %g, %x : (tensor<2x20xf32>, tensor<2x30xf32>) -> tensor<20x30xf32>
  %square = arith.mulf %p, %p : tensor<20x30xf32>
  %r = unmat.matmul %square, %w : (tensor<20x30xf32>, tensor<30xf32>) -> tensor<20xf32>
  return %r : tensor<20xf32>
}

// f64 has no wider type, so each factor's power of two is taken out.
// CHECK-LABEL: @chain_of_f64
// CHECK-NOT: tensor<40x40xf64>
// CHECK: unmat.contract max
// CHECK-NOT: tensor<40x40xf64>
// CHECK: return
func.func @chain_of_f64(%u: tensor<40x2xf64>, %v: tensor<2x40xf64>, %x: tensor<40xf64>) -> tensor<40xf64> {
  %uv = unmat.matmul %u, %v : (tensor<40x2xf64>, tensor<2x40xf64>) -> tensor<40x40xf64>
  %r = unmat.matmul %uv, %x : (tensor<40x40xf64>, tensor<40xf64>) -> tensor<40xf64>
  return %r : tensor<40xf64>
}

// Nor does it take the Gram form, whose error is not the written one's.
// CHECK-LABEL: @square_of_f64
// CHECK: %[[P:.*]] = unmat.contract sum {{.*}} -> tensor<20x30xf64>
// CHECK: unmat.contract sum ({{.*}}) %[[P]][i, j], %[[P]][i, j]
func.func @square_of_f64(%g: tensor<2x20xf64>, %x: tensor<2x30xf64>) -> tensor<f64> {
  %p = unmat.einsum "to,ti->oi" %g, %x : (tensor<2x20xf64>, tensor<2x30xf64>) -> tensor<20x30xf64>
  %square = arith.mulf %p, %p : tensor<20x30xf64>
  %r = unmat.reduce sum %square : (tensor<20x30xf64>) -> tensor<f64>
  return %r : tensor<f64>
}

// CHECK-LABEL: @centred
// CHECK: unmat.contract sum {{.*}} -> tensor<4xf64>
// CHECK: arith.subf
// CHECK: unmat.contract sum {{.*}} -> tensor<4xf32>
func.func @centred(%x: tensor<4x40xf32>, %y: tensor<4x40xf32>) -> (tensor<4x40xf32>, tensor<4x40xf32>) {
  %own = unmat.reduce mean %x axes [1] keepdims : (tensor<4x40xf32>) -> tensor<4x1xf32>
  %owns = unmat.broadcast %own to [4, 40] : (tensor<4x1xf32>) -> tensor<4x40xf32>
  %centred = arith.subf %x, %owns : tensor<4x40xf32>
  %other = unmat.reduce mean %y axes [1] keepdims : (tensor<4x40xf32>) -> tensor<4x1xf32>
  %others = unmat.broadcast %other to [4, 40] : (tensor<4x1xf32>) -> tensor<4x40xf32>
  %moved = arith.subf %x, %others : tensor<4x40xf32>
  return %centred, %moved : tensor<4x40xf32>, tensor<4x40xf32>
}

// The mask goes on the columns of b, and still hides their NaNs.
// CHECK-LABEL: @masked_columns
// CHECK-NOT: (i: 20, j: 30
// CHECK: return
func.func @masked_columns(%a: tensor<20x2xf32>, %b: tensor<2x30xf32>, %keep: tensor<30xi1>)
    -> tensor<20xf32> {
  %p = unmat.matmul %a, %b : (tensor<20x2xf32>, tensor<2x30xf32>) -> tensor<20x30xf32>
  %mask = unmat.broadcast %keep to [20, 30] : (tensor<30xi1>) -> tensor<20x30xi1>
  %zero = arith.constant dense<0.0> : tensor<20x30xf32>
  %kept = arith.select %mask, %p, %zero : tensor<20x30xi1>, tensor<20x30xf32>
  %r = unmat.reduce sum %kept axes [1] : (tensor<20x30xf32>) -> tensor<20xf32>
  return %r : tensor<20xf32>
}

// Each use is cheaper from the factors, so the shared product goes away.
// CHECK-LABEL: @shared_and_avoided
// CHECK-NOT: -> tensor<?x?xf32>
// CHECK: return
func.func @shared_and_avoided(%u: !tall, %v: !wide, %x: !vector) -> (!vector, !vector) {
  %uv = unmat.matmul %u, %v : (!tall, !wide) -> !matrix
  %right = unmat.matmul %uv, %x : (!matrix, !vector) -> !vector
  %left = unmat.matmul %x, %uv : (!vector, !matrix) -> !vector
  return %right, %left : !vector, !vector
}

// CHECK-LABEL: @shared_and_reused
// CHECK: %[[AB:.*]] = unmat.contract sum ({{.*}}) %arg0[i, k], %arg1[k, j]
// CHECK: unmat.contract sum ({{.*}}) %[[AB]][i, k], %arg2[k, j]
// CHECK-NEXT: return
func.func @shared_and_reused(%a: !matrix, %b: !matrix, %c: !tall) -> (!matrix, !tall) {
  %ab = unmat.matmul %a, %b : (!matrix, !matrix) -> !matrix
  %abc = unmat.matmul %ab, %c : (!matrix, !tall) -> !tall
  return %ab, %abc : !matrix, !tall
}

// The norm of a sum of outer products, from two small Gram matrices.
// CHECK-LABEL: @square_of_a_sum
// CHECK-NOT: tensor<20x30xf32>
// CHECK: return
func.func @square_of_a_sum(%g: tensor<2x20xf32>, %x: tensor<2x30xf32>) -> !scalar {
  %p = unmat.einsum "to,ti->oi" %g, %x : (tensor<2x20xf32>, tensor<2x30xf32>) -> tensor<20x30xf32>
  %square = arith.mulf %p, %p : tensor<20x30xf32>
  %r = unmat.reduce sum %square : (tensor<20x30xf32>) -> !scalar
  return %r : !scalar
}

// The product wraps at 8 bits before it is widened.
// CHECK-LABEL: @not_across_a_cast
// CHECK: arith.muli
// CHECK: arith.extsi
// CHECK: unmat.contract
func.func @not_across_a_cast(%x: tensor<9xi8> {check.range = array<i64: -128, 128>}) -> tensor<i32> {
  %square = arith.muli %x, %x : tensor<9xi8>
  %wide = arith.extsi %square : tensor<9xi8> to tensor<9xi32>
  %r = unmat.reduce sum %wide : (tensor<9xi32>) -> tensor<i32>
  return %r : tensor<i32>
}

// A new order rounds no new intermediate to 16 bits.
// CHECK-LABEL: @narrow
// CHECK: unmat.contract {{.*}} -> tensor<2xf32>
// CHECK: unmat.contract {{.*}} -> tensor<9xf32>
// CHECK: arith.truncf
func.func @narrow(%u: tensor<9x2xf16>, %v: tensor<2x9xf16>, %x: tensor<9xf16>) -> tensor<9xf16> {
  %uv = unmat.matmul %u, %v : (tensor<9x2xf16>, tensor<2x9xf16>) -> tensor<9x9xf16>
  %r = unmat.matmul %uv, %x : (tensor<9x9xf16>, tensor<9xf16>) -> tensor<9xf16>
  return %r : tensor<9xf16>
}

// Scaling a factor would gain little, and make it f32.
// CHECK-LABEL: @stays_narrow
// CHECK-NOT: f32
// CHECK: return
func.func @stays_narrow(%a: tensor<20x24xf16>, %b: tensor<24x20xf16>) -> tensor<20x20xf16> {
  %product = unmat.matmul %a, %b : (tensor<20x24xf16>, tensor<24x20xf16>) -> tensor<20x20xf16>
  %half = arith.constant dense<0.5> : tensor<20x20xf16>
  %r = arith.mulf %product, %half : tensor<20x20xf16>
  return %r : tensor<20x20xf16>
}

// The division leaves the sum, although its quotients were rounded.
// CHECK-LABEL: @rounded_weights
// CHECK: unmat.contract sum {{.*}} -> tensor<4x2xf32>
// CHECK: arith.divf
func.func @rounded_weights(%s: tensor<4x40xf16>, %v: tensor<40x2xf16>) -> tensor<4x2xf16> {
  %weights = unmat.softmax %s axis 1 : (tensor<4x40xf16>) -> tensor<4x40xf16>
  %r = unmat.matmul %weights, %v : (tensor<4x40xf16>, tensor<40x2xf16>) -> tensor<4x2xf16>
  return %r : tensor<4x2xf16>
}

// CHECK-LABEL: @returned_weights
// CHECK: unmat.contract sum {{.*}} -> tensor<4x2xf16>
func.func @returned_weights(%s: tensor<4x40xf16>, %v: tensor<40x2xf16>)
    -> (tensor<4x2xf16>, tensor<4x40xf16>) {
  %weights = unmat.softmax %s axis 1 : (tensor<4x40xf16>) -> tensor<4x40xf16>
  %r = unmat.matmul %weights, %v : (tensor<4x40xf16>, tensor<40x2xf16>) -> tensor<4x2xf16>
  return %r, %weights : tensor<4x2xf16>, tensor<4x40xf16>
}

// CHECK-LABEL: @product_before_look_up
// CHECK: %[[S:.*]] = unmat.contract sum (i: %{{.*}}, j: 3, k: 8) %arg0[i, k], %arg1[j, k]
// CHECK: tensor.extract %[[S]]
func.func @product_before_look_up(%q: tensor<?x8xf32>, %table: tensor<3x8xf32>,
                                  %buckets: tensor<?x?xi64>) -> !matrix {
  %keys = unmat.gather %table, %buckets axis 0
      : (tensor<3x8xf32>, tensor<?x?xi64>) -> tensor<?x?x8xf32>
  %r = unmat.einsum "id,ijd->ij" %q, %keys : (tensor<?x8xf32>, tensor<?x?x8xf32>) -> !matrix
  return %r : !matrix
}

// CHECK-LABEL: @look_up_in_large_table
// CHECK: tensor.extract %arg1
// CHECK: unmat.contract
func.func @look_up_in_large_table(%q: tensor<8xf32>, %table: tensor<50x8xf32>, %rows: tensor<4xi64>)
    -> tensor<4xf32> {
  %keys = unmat.gather %table, %rows axis 0 : (tensor<50x8xf32>, tensor<4xi64>) -> tensor<4x8xf32>
  %r = unmat.matmul %keys, %q : (tensor<4x8xf32>, tensor<8xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// The new order multiplies c by zeros, but an empty sum hides its NaNs.
// CHECK-LABEL: @empty_inner_sum
// CHECK: unmat.contract sum {{.*}} -> tensor<2x9xf64>
// CHECK: arith.select
func.func @empty_inner_sum(%a: tensor<2x?xf32>, %b: tensor<?x9xf32>, %c: tensor<9x9xf32>)
    -> tensor<2x9xf32> {
  %bc = unmat.matmul %b, %c : (tensor<?x9xf32>, tensor<9x9xf32>) -> tensor<?x9xf32>
  %r = unmat.matmul %a, %bc : (tensor<2x?xf32>, tensor<?x9xf32>) -> tensor<2x9xf32>
  return %r : tensor<2x9xf32>
}
