// Scans with few rows, which run in chunks. A CPU cuts only longer ones than the reference takes,
// so it is planned for size hints.
// REQUIRES: ci
// RUN: unmat-check %s --target=cuda-emulated --threads=1 --plan-ahead --sizes=1,700 --values=grid,special
// RUN: unmat-check %s --entry=reduced,position,states --plan-ahead --sizes=1,700 --values=grid,special
// RUN: unmat-check %s --sizes=0,33 --values=real,special \
// RUN:   --pass-pipeline='builtin.module(unmat-normalize,func.func(unmat-legalize-types,unmat-parallelize{cpu=sm_80 remarks=false}))'

!exact = tensor<2x640xf32>
!prime = tensor<641xf32>
!any = tensor<?xf32>

func.func @in_place(%x: !exact) -> (!exact, !exact) {
  %sums = unmat.scan sum %x axis 1 : (!exact) -> !exact
  %least = unmat.scan min %sums axis 1 reversed : (!exact) -> !exact
  return %sums, %least : !exact, !exact
}

func.func @ragged(%x: !prime, %bytes: tensor<641xi8> {check.range = array<i64: -128, 128>})
    -> (!prime, tensor<641xi8>, tensor<641xi8>) {
  %back = unmat.scan sum %x axis 0 reversed : (!prime) -> !prime
  %most = unmat.scan unsigned max %bytes axis 0 reversed : (tensor<641xi8>) -> tensor<641xi8>
  %wrapped = unmat.scan product %bytes axis 0 : (tensor<641xi8>) -> tensor<641xi8>
  return %back, %most, %wrapped : !prime, tensor<641xi8>, tensor<641xi8>
}

func.func @logarithms(%x: !prime) -> (!prime, !prime) {
  %forth = unmat.scan logsumexp %x axis 0 : (!prime) -> !prime
  %back = unmat.scan logsumexp %x axis 0 reversed : (!prime) -> !prime
  return %forth, %back : !prime, !prime
}

func.func @weighted(%s: !prime, %g: tensor<641x3xf32>) -> (tensor<641x3xf32>, !prime) {
  %r:2 = unmat.contract shifted_sum (t: 641, j: 3) scan(t) %s[t], %g[t, j] -> [t, j], [t]
      : (!prime, tensor<641x3xf32>) -> (tensor<641x3xf32>, !prime)
  return %r#0, %r#1 : tensor<641x3xf32>, !prime
}

func.func @narrow(%x: tensor<600xf16>) -> tensor<600xf16> {
  %sums = unmat.scan sum %x axis 0 : (tensor<600xf16>) -> tensor<600xf16>
  return %sums : tensor<600xf16>
}

// On a GPU the totals are many enough to be cut in turn.
func.func @reduced(%x: !any {unmat.size_hint = array<i64: 1000000>}) -> tensor<f32> {
  %squares = arith.mulf %x, %x : !any
  %sums = unmat.scan sum %squares axis 0 : (!any) -> !any
  %shifted = arith.subf %x, %sums : !any
  %total = unmat.reduce sum %shifted axes [0] : (!any) -> tensor<f32>
  return %total : tensor<f32>
}

func.func @position(%x: tensor<?xi32> {unmat.size_hint = array<i64: 1000000>, check.range = array<i64: -3, 3>},
                    %last: tensor<1xi32>) -> tensor<i64> {
  %all = unmat.concat %x, %last axis 0 : (tensor<?xi32>, tensor<1xi32>) -> tensor<?xi32>
  %sums = unmat.scan sum %all axis 0 reversed : (tensor<?xi32>) -> tensor<?xi32>
  %where = unmat.reduce argmin %sums axes [0] : (tensor<?xi32>) -> tensor<i64>
  return %where : tensor<i64>
}

func.func @states(%k: tensor<?x2xf32> {unmat.size_hint = array<i64: 1000000, 2>}, %v: tensor<?x3xf32>)
    -> tensor<2x3xf32> {
  %outer = unmat.einsum "td,te->tde" %k, %v : (tensor<?x2xf32>, tensor<?x3xf32>) -> tensor<?x2x3xf32>
  %states = unmat.scan sum %outer axis 0 : (tensor<?x2x3xf32>) -> tensor<?x2x3xf32>
  %r = unmat.einsum "td,tde->de" %k, %states : (tensor<?x2xf32>, tensor<?x2x3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}
