// What version 2 added: the pins of the core ops.

func.func @pins(%x: tensor<4x3xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %half = unmat.map pinned (i: 4, j: 3) %x[i, j] -> [i, j] : (tensor<4x3xf32>) -> tensor<4x3xf32> {
  ^bb0(%element: f32):
    %two = arith.constant 2.0 : f32
    %quotient = arith.divf %element, %two : f32
    unmat.yield %quotient : f32
  }
  %total = unmat.contract repeated sum (i: 4, j: 3) %half[i, j] -> [i] : (tensor<4x3xf32>) -> tensor<4xf32>
  %top = unmat.contract copied max (i: 4, j: 3) %half[i, j] -> [i] : (tensor<4x3xf32>) -> tensor<4xf32>
  return %total, %top : tensor<4xf32>, tensor<4xf32>
}
