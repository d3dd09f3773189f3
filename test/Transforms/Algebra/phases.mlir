// RUN: unmat-opt %s --unmat-normalize --unmat-expand-phases=remarks=false | FileCheck %s
// RUN: unmat-check %s --unmat-normalize --unmat-expand-phases=remarks=false --values=grid,real,special

// exp(-2j * x * y)
// CHECK-LABEL: @phase
// CHECK-NOT: complex.exp
// CHECK: math.cos
// CHECK-NEXT: math.sin
// CHECK-NEXT: complex.create
func.func @phase(%x: tensor<9xf32>, %y: tensor<9xf32>) -> tensor<9xcomplex<f32>> {
  %r = unmat.map (i: 9) %x[i], %y[i] -> [i] : (tensor<9xf32>, tensor<9xf32>) -> tensor<9xcomplex<f32>> {
  ^bb0(%first: f32, %second: f32):
    %zero = arith.constant 0.0 : f32
    %unit = complex.constant [0.0 : f32, -2.0 : f32] : complex<f32>
    %left = complex.create %first, %zero : complex<f32>
    %right = complex.create %second, %zero : complex<f32>
    %turned = complex.mul %unit, %left : complex<f32>
    %exponent = complex.mul %turned, %right : complex<f32>
    %power = complex.exp %exponent : complex<f32>
    unmat.yield %power : complex<f32>
  }
  return %r : tensor<9xcomplex<f32>>
}

// exp((1 + 2j) * x) and exp(2j * 2j * x)
// CHECK-LABEL: @real_part
// CHECK-NOT: math.cos
// CHECK: return
func.func @real_part(%x: tensor<9xf32>) -> tensor<9xcomplex<f32>> {
  %r = unmat.map (i: 9) %x[i] -> [i] : (tensor<9xf32>) -> tensor<9xcomplex<f32>> {
  ^bb0(%element: f32):
    %zero = arith.constant 0.0 : f32
    %mixed = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
    %unit = complex.constant [0.0 : f32, 2.0 : f32] : complex<f32>
    %number = complex.create %element, %zero : complex<f32>
    %spiral = complex.mul %mixed, %number : complex<f32>
    %once = complex.mul %unit, %number : complex<f32>
    %twice = complex.mul %unit, %once : complex<f32>
    %first = complex.exp %spiral : complex<f32>
    %second = complex.exp %twice : complex<f32>
    %sum = complex.add %first, %second : complex<f32>
    unmat.yield %sum : complex<f32>
  }
  return %r : tensor<9xcomplex<f32>>
}
