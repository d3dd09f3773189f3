// Two loops of a tile are contiguous in every tensor, but the body tells them apart.
// RUN: unmat-check %s --sizes=1,5,21 --values=grid

func.func @index(%x: tensor<?x4x64xf32>) -> tensor<?x4x64xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x4x64xf32>
  %r = unmat.map (h: %n, i: 4, j: 64) %x[h, i, j] -> [h, i, j] : (tensor<?x4x64xf32>) -> tensor<?x4x64xf32> {
  ^bb0(%e: f32):
    %i = unmat.index 1
    %w = arith.index_cast %i : index to i64
    %f = arith.sitofp %w : i64 to f32
    %s = arith.addf %e, %f : f32
    unmat.yield %s : f32
  }
  return %r : tensor<?x4x64xf32>
}

func.func @argmax(%x: tensor<?x4x64xf32>) -> tensor<64xi64> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x4x64xf32>
  %r:2 = unmat.contract argmax (h: %n, i: 4, j: 64) %x[h, i, j] -> [j], [j] : (tensor<?x4x64xf32>) -> (tensor<64xf32>, tensor<64xi64>)
  return %r#1 : tensor<64xi64>
}

func.func @scans(%x: tensor<?x4x64xf32>) -> (tensor<?x4x64xf32>, tensor<?x4x64xf32>) {
  %a = unmat.scan sum %x axis 1 : (tensor<?x4x64xf32>) -> tensor<?x4x64xf32>
  %b = unmat.scan sum %x axis 0 : (tensor<?x4x64xf32>) -> tensor<?x4x64xf32>
  return %a, %b : tensor<?x4x64xf32>, tensor<?x4x64xf32>
}
