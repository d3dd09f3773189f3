// Scans, top-k and scatters that are long, and have no rows for threads to share.

!v = tensor<16777216xf32>

func.func @reduced_scan(%x: !v) -> tensor<f32> {
  %s = unmat.scan sum %x axis 0 : (!v) -> !v
  %m = unmat.reduce max %s axes [0] : (!v) -> tensor<f32>
  return %m : tensor<f32>
}

func.func @scan(%x: !v) -> !v {
  %s = unmat.scan sum %x axis 0 : (!v) -> !v
  return %s : !v
}

func.func @dynamic_scan(%x: tensor<?xf32> {unmat.size_hint = array<i64: 16000001>}) -> tensor<f32> {
  %s = unmat.scan sum %x axis 0 : (tensor<?xf32>) -> tensor<?xf32>
  %m = unmat.reduce max %s axes [0] : (tensor<?xf32>) -> tensor<f32>
  return %m : tensor<f32>
}

func.func @top_k(%x: !v) -> (tensor<100xf32>, tensor<100xi64>) {
  %q = arith.mulf %x, %x : !v
  %v, %p = unmat.topk %q k 100 axis 0 : (!v) -> (tensor<100xf32>, tensor<100xi64>)
  return %v, %p : tensor<100xf32>, tensor<100xi64>
}

func.func @many_slots(%x: !v) -> (tensor<20000xf32>, tensor<20000xi64>) {
  %v, %p = unmat.topk %x k 20000 axis 0 : (!v) -> (tensor<20000xf32>, tensor<20000xi64>)
  return %v, %p : tensor<20000xf32>, tensor<20000xi64>
}

func.func @index_add(%x: tensor<100000x64xf32>, %to: tensor<4000000xi64>, %t: tensor<4000000x64xf32>) -> tensor<100000x64xf32> {
  %r = unmat.scatter_add %x, %to, %t axis 0 : (tensor<100000x64xf32>, tensor<4000000xi64>, tensor<4000000x64xf32>) -> tensor<100000x64xf32>
  return %r : tensor<100000x64xf32>
}

func.func @bins(%x: tensor<1000xf32>, %to: tensor<16777216xi64>, %t: !v) -> tensor<1000xf32> {
  %r = unmat.scatter_add %x, %to, %t axis 0 : (tensor<1000xf32>, tensor<16777216xi64>, !v) -> tensor<1000xf32>
  return %r : tensor<1000xf32>
}
