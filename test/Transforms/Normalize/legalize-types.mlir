// RUN: unmat-opt %s --unmat-normalize --unmat-legalize-types \
// RUN:   | FileCheck %s --implicit-check-not='complex.{{(mul|add|constant|abs|angle)}}'
// RUN: unmat-check %s --unmat-normalize --unmat-legalize-types --sizes=1,5 --values=grid,real,special

// CHECK-LABEL: @narrow_pointwise
// CHECK: %[[WIDE:.*]] = arith.extf %{{.*}} : bf16 to f32
// CHECK: %[[POWER:.*]] = math.exp %[[WIDE]] : f32
// CHECK: arith.truncf %[[POWER]] : f32 to bf16
// CHECK: arith.cmpf olt, %{{.*}}, %{{.*}} : f32
// CHECK: arith.select %{{.*}} : bf16
// CHECK: scf.if %{{.*}} -> (f32)
func.func @narrow_pointwise(%x: tensor<?xbf16>) -> tensor<?xbf16> {
  %e = math.exp %x : tensor<?xbf16>
  %less = arith.cmpf olt, %x, %e : tensor<?xbf16>
  %r = arith.select %less, %x, %e : tensor<?xi1>, tensor<?xbf16>
  %both = unmat.concat %r, %e axis 0 : (tensor<?xbf16>, tensor<?xbf16>) -> tensor<?xbf16>
  return %both : tensor<?xbf16>
}

// CHECK-LABEL: @narrow_product
// CHECK-COUNT-2: arith.extf
// CHECK: unmat.contract pinned sum {{.*}} (tensor<?x?xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
// CHECK: arith.truncf
// CHECK: unmat.contract largest {{.*}} -> (tensor<?x2xf32>, tensor<?x2xi64>)
func.func @narrow_product(%a: tensor<?x?xf16>, %b: tensor<?x3xf16>) -> (tensor<?x2xf16>, tensor<?x2xi64>) {
  %c = unmat.matmul %a, %b : (tensor<?x?xf16>, tensor<?x3xf16>) -> tensor<?x3xf16>
  %best:2 = unmat.topk %c k 2 axis 1 : (tensor<?x3xf16>) -> (tensor<?x2xf16>, tensor<?x2xi64>)
  return %best#0, %best#1 : tensor<?x2xf16>, tensor<?x2xi64>
}

// The shift must stay finite in the narrow type.
// CHECK-LABEL: @narrow_shift
// CHECK: arith.constant 6.550400e+04 : f32
func.func @narrow_shift(%s: tensor<9x2xf16>, %g: tensor<2x3xf16>) -> (tensor<9x3xf16>, tensor<9xf16>) {
  %soft:2 = unmat.contract shifted_sum (i: 9, j: 2, k: 3) %s[i, j], %g[j, k] -> [i, k], [i]
      : (tensor<9x2xf16>, tensor<2x3xf16>) -> (tensor<9x3xf16>, tensor<9xf16>)
  return %soft#0, %soft#1 : tensor<9x3xf16>, tensor<9xf16>
}

// CHECK-LABEL: @narrow_is_normal
func.func @narrow_is_normal() -> tensor<6xi1> {
  %x = arith.constant dense<[0x0000, 0x03FF, 0x0400, 0x7BFF, 0x7C00, 0x8001]> : tensor<6xf16>
  %normal = math.isnormal %x : tensor<6xf16>
  return %normal : tensor<6xi1>
}

// Four real contractions, however many factors there are.
// CHECK-LABEL: @complex_chain
// CHECK-COUNT-4: unmat.contract sum {{.*}} -> tensor<?xf32>
// CHECK-NOT: unmat.contract
func.func @complex_chain(%a: tensor<?x?xcomplex<f32>>, %v: tensor<?xcomplex<f32>>) -> tensor<?xcomplex<f32>> {
  %r = unmat.einsum "ij,jk,kk,k->i" %a, %a, %a, %v
      : (tensor<?x?xcomplex<f32>>, tensor<?x?xcomplex<f32>>, tensor<?x?xcomplex<f32>>, tensor<?xcomplex<f32>>)
      -> tensor<?xcomplex<f32>>
  return %r : tensor<?xcomplex<f32>>
}

// CHECK-LABEL: @complex_reductions
// CHECK: unmat.contract product {{.*}} -> tensor<9xf64>
// CHECK-NOT: unmat.contract product
// CHECK-COUNT-6: tensor.extract
func.func @complex_reductions(%a: tensor<9x40xcomplex<f32>>, %b: tensor<9x?xcomplex<f64>>, %c: tensor<2x9x3xcomplex<f64>>)
    -> (tensor<9xcomplex<f32>>, tensor<9xcomplex<f64>>, tensor<1x?xcomplex<f64>>) {
  %single = unmat.reduce product %a axes [1] : (tensor<9x40xcomplex<f32>>) -> tensor<9xcomplex<f32>>
  %double = unmat.reduce product %c axes [0, 2] : (tensor<2x9x3xcomplex<f64>>) -> tensor<9xcomplex<f64>>
  %mean = unmat.reduce mean %b axes [0] keepdims : (tensor<9x?xcomplex<f64>>) -> tensor<1x?xcomplex<f64>>
  return %single, %double, %mean : tensor<9xcomplex<f32>>, tensor<9xcomplex<f64>>, tensor<1x?xcomplex<f64>>
}

// CHECK-LABEL: @complex_placement
// CHECK: scatter(j)
// CHECK: scf.if %{{.*}} -> (f32, f32)
func.func @complex_placement(%base: tensor<3xcomplex<f32>>, %at: tensor<?xi32>, %updates: tensor<?xcomplex<f32>>)
    -> tensor<4xcomplex<f32>> {
  %sums = unmat.scatter_add %base, %at, %updates axis 0
      : (tensor<3xcomplex<f32>>, tensor<?xi32>, tensor<?xcomplex<f32>>) -> tensor<3xcomplex<f32>>
  %padded = unmat.pad %sums low [1] high [0] : (tensor<3xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return %padded : tensor<4xcomplex<f32>>
}

// CHECK-LABEL: @already_legal
// CHECK-NEXT: unmat.contract sum (i: 4) %arg0[i] -> [] : (tensor<4xi32>) -> tensor<i32>
// CHECK-NEXT: return
func.func @already_legal(%x: tensor<4xi32>) -> tensor<i32> {
  %total = unmat.reduce sum %x : (tensor<4xi32>) -> tensor<i32>
  return %total : tensor<i32>
}

// CHECK-LABEL: @log_near_one
func.func @log_near_one() -> tensor<3xcomplex<f32>> {
  %z = arith.constant dense<[(1.0, 1.0e-4), (0.9999, 3.0e-4), (0.0, 2.0)]> : tensor<3xcomplex<f32>>
  %logs = unmat.map (i: 3) %z[i] -> [i] : (tensor<3xcomplex<f32>>) -> tensor<3xcomplex<f32>> {
  ^bb0(%element: complex<f32>):
    %log = complex.log %element : complex<f32>
    unmat.yield %log : complex<f32>
  }
  return %logs : tensor<3xcomplex<f32>>
}

// CHECK-LABEL: @two_results
// CHECK-NOT: math.sincos
// CHECK: return
func.func @two_results(%x: tensor<?xf16>) -> (tensor<?xf16>, tensor<?xf16>) {
  %sin, %cos = math.sincos %x : tensor<?xf16>
  return %sin, %cos : tensor<?xf16>, tensor<?xf16>
}
