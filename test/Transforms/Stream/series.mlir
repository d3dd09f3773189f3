// A sum of exponentials or of waves tries a series if their argument is a form in a few coordinates.
// RUN: unmat-opt %s --unmat-stream=remarks=false | FileCheck %s
// RUN: unmat-opt %s --unmat-stream="remarks=false series=false" | FileCheck %s --check-prefix=NONE
// RUN: unmat-opt %s --unmat-stream="remarks=false cpu=sm_80" | FileCheck %s --check-prefix=NONE
// RUN: unmat-check %s --search=always --sizes=0,1,64,333 --values=grid,real,special

// NONE-NOT: {{ series }}

!points = tensor<?x3xf32>
!line = tensor<?xf32>
!pairs = tensor<?x?xf32>

// CHECK-LABEL: @products
// CHECK:       unmat.stream {{.*}} series
func.func @products(%x: !points {check.range = array<i64: 0, 1>, unmat.size_hint = array<i64: 100000, 3>}, %y: !points {check.range = array<i64: -1, 1>, unmat.size_hint = array<i64: 100000, 3>},
                    %w: tensor<?x2xf32> {unmat.size_hint = array<i64: 100000, 2>}) -> tensor<?x2xf32> {
  %s = unmat.einsum "ik,jk->ij" %x, %y : (!points, !points) -> !pairs
  %e = math.exp %s : !pairs
  %r = unmat.matmul %e, %w : (!pairs, tensor<?x2xf32>) -> tensor<?x2xf32>
  return %r : tensor<?x2xf32>
}

// The shift stays the exact maximum.
// CHECK-LABEL: @shifted
// CHECK:       unmat.stream {{.*}} series
func.func @shifted(%x: !points {unmat.size_hint = array<i64: 100000, 3>}, %y: !points {unmat.size_hint = array<i64: 100000, 3>}, %w: !line {unmat.size_hint = array<i64: 100000>}) -> (!line, !line) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !points
  %m = tensor.dim %y, %c0 : !points
  %s = unmat.einsum "ik,jk->ij" %x, %y : (!points, !points) -> !pairs
  %r:2 = unmat.contract shifted_sum (i: %n, j: %m) %s[i, j], %w[j] -> [i], [i] : (!pairs, !line) -> (!line, !line)
  return %r#0, %r#1 : !line, !line
}

// A difference may be a factor where the exponent has its square.
// CHECK-LABEL: @slope
// CHECK:       unmat.stream {{.*}} series
func.func @slope(%x: !line {unmat.size_hint = array<i64: 100000>}, %y: !line {unmat.size_hint = array<i64: 100000>}) -> !line {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !line
  %m = tensor.dim %y, %c0 : !line
  %terms = unmat.map (i: %n, j: %m) %x[i], %y[j] -> [i, j] : (!line, !line) -> !pairs {
  ^bb0(%a: f32, %b: f32):
    %gap = arith.subf %b, %a : f32
    %square = arith.mulf %gap, %gap : f32
    %exponent = arith.negf %square : f32
    %e = math.exp %exponent : f32
    %term = arith.mulf %gap, %e : f32
    unmat.yield %term : f32
  }
  %r = unmat.contract sum (i: %n, j: %m) %terms[i, j] -> [i] : (!pairs) -> !line
  return %r : !line
}

// Doubles have no bits to spare for that.
// CHECK-LABEL: @slope_of_doubles
// CHECK-NOT:   {{ series }}
func.func @slope_of_doubles(%x: tensor<?xf64> {unmat.size_hint = array<i64: 100000>}, %y: tensor<?xf64> {unmat.size_hint = array<i64: 100000>}) -> tensor<?xf64> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf64>
  %m = tensor.dim %y, %c0 : tensor<?xf64>
  %terms = unmat.map (i: %n, j: %m) %x[i], %y[j] -> [i, j] : (tensor<?xf64>, tensor<?xf64>) -> tensor<?x?xf64> {
  ^bb0(%a: f64, %b: f64):
    %gap = arith.subf %b, %a : f64
    %square = arith.mulf %gap, %gap : f64
    %exponent = arith.negf %square : f64
    %e = math.exp %exponent : f64
    %term = arith.mulf %gap, %e : f64
    unmat.yield %term : f64
  }
  %r = unmat.contract sum (i: %n, j: %m) %terms[i, j] -> [i] : (tensor<?x?xf64>) -> tensor<?xf64>
  return %r : tensor<?xf64>
}

// Nothing says how much any other difference cancels.
// CHECK-LABEL: @other_difference
// CHECK-NOT:   {{ series }}
func.func @other_difference(%x: !line {unmat.size_hint = array<i64: 100000>}, %y: !line {unmat.size_hint = array<i64: 100000>}) -> !line {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !line
  %m = tensor.dim %y, %c0 : !line
  %terms = unmat.map (i: %n, j: %m) %x[i], %y[j] -> [i, j] : (!line, !line) -> !pairs {
  ^bb0(%a: f32, %b: f32):
    %gap = arith.subf %b, %a : f32
    %exponent = arith.mulf %a, %b : f32
    %e = math.exp %exponent : f32
    %term = arith.mulf %gap, %e : f32
    unmat.yield %term : f32
  }
  %r = unmat.contract sum (i: %n, j: %m) %terms[i, j] -> [i] : (!pairs) -> !line
  return %r : !line
}

// CHECK-LABEL: @waves
// CHECK:       unmat.stream {{.*}} series
func.func @waves(%x: !points {unmat.size_hint = array<i64: 100000, 3>}, %y: !points {unmat.size_hint = array<i64: 100000, 3>}) -> !line {
  %s = unmat.einsum "ik,jk->ij" %x, %y : (!points, !points) -> !pairs
  %cosine = math.cos %s : !pairs
  %sine = math.sin %s : !pairs
  %both = arith.addf %cosine, %sine : !pairs
  %r = unmat.reduce sum %both axes [1] : (!pairs) -> !line
  return %r : !line
}

// CHECK-LABEL: @damped_wave
// CHECK-NOT:   {{ series }}
func.func @damped_wave(%x: !points {unmat.size_hint = array<i64: 100000, 3>}, %y: !points {unmat.size_hint = array<i64: 100000, 3>}) -> !line {
  %s = unmat.einsum "ik,jk->ij" %x, %y : (!points, !points) -> !pairs
  %cosine = math.cos %s : !pairs
  %e = math.exp %s : !pairs
  %terms = arith.mulf %cosine, %e : !pairs
  %r = unmat.reduce sum %terms axes [1] : (!pairs) -> !line
  return %r : !line
}

// The square of a sum would cancel, were it multiplied out.
// CHECK-LABEL: @squared_factor
// CHECK-NOT:   {{ series }}
func.func @squared_factor(%x: !points {unmat.size_hint = array<i64: 100000, 3>}, %y: !points {unmat.size_hint = array<i64: 100000, 3>}) -> !line {
  %s = unmat.einsum "ik,jk->ij" %x, %y : (!points, !points) -> !pairs
  %square = arith.mulf %s, %s : !pairs
  %e = math.exp %s : !pairs
  %terms = arith.mulf %square, %e : !pairs
  %r = unmat.reduce sum %terms axes [1] : (!pairs) -> !line
  return %r : !line
}

// A pinned term must have the same bits in its sum as elsewhere.
// CHECK-LABEL: @pinned
// CHECK-NOT:   {{ series }}
func.func @pinned(%x: !line {unmat.size_hint = array<i64: 100000>}, %y: !line {unmat.size_hint = array<i64: 100000>}) -> !line {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !line
  %m = tensor.dim %y, %c0 : !line
  %terms = unmat.map pinned (i: %n, j: %m) %x[i], %y[j] -> [i, j] : (!line, !line) -> !pairs {
  ^bb0(%a: f32, %b: f32):
    %exponent = arith.mulf %a, %b : f32
    %e = math.exp %exponent : f32
    unmat.yield %e : f32
  }
  %r = unmat.contract sum (i: %n, j: %m) %terms[i, j] -> [i] : (!pairs) -> !line
  return %r : !line
}

// No term may exceed its sum, since a root reads their quotient.
// CHECK-LABEL: @read_elsewhere
// CHECK-NOT:   {{ series }}
func.func @read_elsewhere(%x: !points {check.range = array<i64: 0, 1>, unmat.size_hint = array<i64: 100000, 3>}, %y: !points {check.range = array<i64: 0, 1>, unmat.size_hint = array<i64: 100000, 3>}) -> !line {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !points
  %m = tensor.dim %y, %c0 : !points
  %s = unmat.einsum "ik,jk->ij" %x, %y : (!points, !points) -> !pairs
  %e = math.exp %s : !pairs
  %total = unmat.reduce sum %e axes [1] : (!pairs) -> !line
  %doubt = unmat.map (i: %n, j: %m) %e[i, j], %total[i] -> [i, j] : (!pairs, !line) -> !pairs {
  ^bb0(%term: f32, %sum: f32):
    %one = arith.constant 1.0 : f32
    %share = arith.divf %term, %sum : f32
    %rest = arith.subf %one, %share : f32
    %root = math.sqrt %rest : f32
    unmat.yield %root : f32
  }
  %r = unmat.reduce sum %doubt axes [1] : (!pairs) -> !line
  return %r : !line
}

// An absolute value is no polynomial.
// CHECK-LABEL: @kink
// CHECK-NOT:   {{ series }}
func.func @kink(%x: !points {unmat.size_hint = array<i64: 100000, 3>}, %y: !points {unmat.size_hint = array<i64: 100000, 3>}) -> !line {
  %s = unmat.einsum "ik,jk->ij" %x, %y : (!points, !points) -> !pairs
  %size = math.absf %s : !pairs
  %e = math.exp %size : !pairs
  %r = unmat.reduce sum %e axes [1] : (!pairs) -> !line
  return %r : !line
}

// CHECK-LABEL: @many_coordinates
// CHECK-NOT:   {{ series }}
func.func @many_coordinates(%x: tensor<?x16xf32> {unmat.size_hint = array<i64: 100000, 16>}, %y: tensor<?x16xf32> {unmat.size_hint = array<i64: 100000, 16>}) -> !line {
  %s = unmat.einsum "ik,jk->ij" %x, %y : (tensor<?x16xf32>, tensor<?x16xf32>) -> !pairs
  %e = math.exp %s : !pairs
  %r = unmat.reduce sum %e axes [1] : (!pairs) -> !line
  return %r : !line
}
