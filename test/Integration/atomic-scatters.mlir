// A GPU's scatters of integers, and those that become such. Two orders of threads must give the
// same bits.
// REQUIRES: ci
// RUN: unmat-check %s --target=cuda-emulated --plan-ahead --sizes=0,301 --values=grid,special,real

!positions = tensor<?xi64>

func.func @rows(%terms: tensor<?x5xf32> {unmat.size_hint = array<i64: 4000000, 5>},
                %to: !positions {check.range = array<i64: -90, 90>}, %x: tensor<90x5xf32>) -> tensor<90x5xf32> {
  %r = unmat.scatter_add %x, %to, %terms axis 0 : (tensor<90x5xf32>, !positions, tensor<?x5xf32>) -> tensor<90x5xf32>
  return %r : tensor<90x5xf32>
}

func.func @doubles(%terms: tensor<?xf64> {unmat.size_hint = array<i64: 4000000>},
                   %to: !positions {check.range = array<i64: 0, 70>}, %x: tensor<99xf64>) -> tensor<99xf64> {
  %r = unmat.scatter_add %x, %to, %terms axis 0 : (tensor<99xf64>, !positions, tensor<?xf64>) -> tensor<99xf64>
  return %r : tensor<99xf64>
}

// Most rows get no term.
func.func @sparse(%terms: tensor<?x4xf32> {unmat.size_hint = array<i64: 8000, 4>},
                  %to: !positions {check.range = array<i64: 0, 200>},
                  %x: tensor<?x4xf32> {unmat.size_hint = array<i64: 400000, 4>, check.shape = array<i64: 200, 4>})
    -> tensor<?x4xf32> {
  %r = unmat.scatter_add %x, %to, %terms axis 0 : (tensor<?x4xf32>, !positions, tensor<?x4xf32>) -> tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}

// The last destination stays the identity.
func.func @extremes(%terms: tensor<?xf32> {unmat.size_hint = array<i64: 4000000>},
                    %bytes: tensor<?xi8> {check.range = array<i64: -128, 128>},
                    %to: !positions {check.range = array<i64: 0, 80>})
    -> (tensor<81xf32>, tensor<81xf32>, tensor<81xi8>, tensor<81xi8>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %terms, %c0 : tensor<?xf32>
  %most = unmat.contract max (d: 81, i: %n) scatter(d) %terms[i], %to[i] -> [d] : (tensor<?xf32>, !positions) -> tensor<81xf32>
  %least = unmat.contract min (d: 81, i: %n) scatter(d) %terms[i], %to[i] -> [d] : (tensor<?xf32>, !positions) -> tensor<81xf32>
  %small = unmat.contract unsigned min (d: 81, i: %n) scatter(d) %bytes[i], %to[i] -> [d] : (tensor<?xi8>, !positions) -> tensor<81xi8>
  %wrapped = unmat.contract sum (d: 81, i: %n) scatter(d) %bytes[i], %to[i] -> [d] : (tensor<?xi8>, !positions) -> tensor<81xi8>
  return %most, %least, %small, %wrapped : tensor<81xf32>, tensor<81xf32>, tensor<81xi8>, tensor<81xi8>
}

// Two positions, a kept index between them, and tiles that leave threads over.
func.func @integers(%a: tensor<3x37xi32> {check.range = array<i64: -9, 9>}, %rows: tensor<37xi64>, %columns: tensor<3x37xi64>)
    -> (tensor<3x3x4xi32>, tensor<3xi32>) {
  %sums = unmat.contract sum (p: 3, b: 3, q: 4, i: 37) scatter(p, q) %a[b, i], %rows[i], %columns[b, i] -> [p, b, q]
      : (tensor<3x37xi32>, tensor<37xi64>, tensor<3x37xi64>) -> tensor<3x3x4xi32>
  %most = unmat.contract unsigned max (p: 3, b: 3, i: 37) scatter(p) %a[b, i], %columns[b, i] -> [p]
      : (tensor<3x37xi32>, tensor<3x37xi64>) -> tensor<3xi32>
  return %sums, %most : tensor<3x3x4xi32>, tensor<3xi32>
}

func.func @in_a_loop(%x: tensor<?xf32> {unmat.size_hint = array<i64: 3000000>}, %to: tensor<?xi64>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%a = %x) -> tensor<?xf32> {
    %s = unmat.scan max %a axis 0 : (tensor<?xf32>) -> tensor<?xf32>
    %t = unmat.scatter_add %a, %to, %s axis 0 : (tensor<?xf32>, tensor<?xi64>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %t : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
