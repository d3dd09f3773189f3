// A GPU's top-k with few rows or many slots. On the grid, most terms tie.
// REQUIRES: ci
// RUN: unmat-check %s --target=cuda-emulated --threads=1 --plan-ahead --sizes=5,300 --values=grid,special,real
// RUN: unmat-check %s --entry=dynamic,dynamic_k --sizes=5,6,70 --values=grid,special \
// RUN:   --pass-pipeline='builtin.module(unmat-normalize,func.func(unmat-parallelize{cpu=sm_80 remarks=false}))'

func.func @ranked(%x: tensor<2x150xf32>) -> (tensor<2x40xf32>, tensor<2x40xi64>) {
  %values, %positions = unmat.topk smallest %x k 40 axis 1
      : (tensor<2x150xf32>) -> (tensor<2x40xf32>, tensor<2x40xi64>)
  return %values, %positions : tensor<2x40xf32>, tensor<2x40xi64>
}

func.func @filtered(%x: tensor<30011xf32>) -> (tensor<20xf32>, tensor<20xi64>) {
  %squares = arith.mulf %x, %x : tensor<30011xf32>
  %values, %positions = unmat.topk %squares k 20 axis 0 : (tensor<30011xf32>) -> (tensor<20xf32>, tensor<20xi64>)
  return %values, %positions : tensor<20xf32>, tensor<20xi64>
}

func.func @two_axes(%a: tensor<130xi8> {check.range = array<i64: -128, 128>},
                    %b: tensor<200xi8> {check.range = array<i64: -128, 128>}) -> (tensor<7xi8>, tensor<7xi64>) {
  %best:2 = unmat.contract unsigned smallest (k: 7, i: 130, j: 200) slot(k) %a[i], %b[j] -> [k], [k]
      : (tensor<130xi8>, tensor<200xi8>) -> (tensor<7xi8>, tensor<7xi64>)
  return %best#0, %best#1 : tensor<7xi8>, tensor<7xi64>
}

// The axis may be far shorter than its hint, which leaves chunks empty.
func.func @dynamic(%x: tensor<?x2xf64> {unmat.size_hint = array<i64: 30000, 2>}) -> (tensor<5x2xf64>, tensor<5x2xi64>) {
  %values, %positions = unmat.topk smallest %x k 5 axis 0 : (tensor<?x2xf64>) -> (tensor<5x2xf64>, tensor<5x2xi64>)
  return %values, %positions : tensor<5x2xf64>, tensor<5x2xi64>
}

func.func @dynamic_k(%x: tensor<300xf32>, %k: index) -> tensor<?xi64> {
  %values, %positions = unmat.topk %x k %k axis 0 : (tensor<300xf32>) -> (tensor<?xf32>, tensor<?xi64>)
  return %positions : tensor<?xi64>
}

// So many slots that runs are merged, in two rounds.
func.func @merged(%x: tensor<?xf32> {unmat.size_hint = array<i64: 30000>, check.shape = array<i64: 4500>}, %k: index)
    -> tensor<?xi64> {
  %values, %positions = unmat.topk %x k %k axis 0 : (tensor<?xf32>) -> (tensor<?xf32>, tensor<?xi64>)
  return %positions : tensor<?xi64>
}

func.func @one_slot(%x: tensor<30011xf32>) -> (tensor<1xf32>, tensor<1xi64>) {
  %v, %p = unmat.topk %x k 1 axis 0 : (tensor<30011xf32>) -> (tensor<1xf32>, tensor<1xi64>)
  return %v, %p : tensor<1xf32>, tensor<1xi64>
}

func.func @no_rows(%x: tensor<0x900xf32>) -> (tensor<0x50xf32>, tensor<0x900xf32>) {
  %v, %p = unmat.topk %x k 50 axis 1 : (tensor<0x900xf32>) -> (tensor<0x50xf32>, tensor<0x50xi64>)
  %s = unmat.scan sum %x axis 1 : (tensor<0x900xf32>) -> tensor<0x900xf32>
  return %v, %s : tensor<0x50xf32>, tensor<0x900xf32>
}
