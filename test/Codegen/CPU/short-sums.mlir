// With 16 registers, a distance of 8 terms is unrolled, and one of 16 is a loop over a register
// tile. That loop stays a loop, since unrolled whole its terms would wait for one another.
// RUN: unmat-opt %s --unmat-to-linalg=cpu=x86-64-v3 --unmat-bufferize -o /dev/null \
// RUN:   --unmat-vectorize-tiles='cpu=x86-64-v3 remarks' 2> %t
// RUN: FileCheck %s --implicit-check-not='unrolled [16, ' < %t
// RUN: FileCheck %s --check-prefix=SHORT < %t
// RUN: unmat-check %s --values=grid --sizes=45

func.func @nearest_8(%x: tensor<?x1x8xf32>, %y: tensor<?x8xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x1x8xf32>
  %m = tensor.dim %y, %c0 : tensor<?x8xf32>
  %xs = unmat.broadcast %x to [%n, %m, 8] : (tensor<?x1x8xf32>) -> tensor<?x?x8xf32>
  %ys = unmat.broadcast %y to [%n, %m, 8] : (tensor<?x8xf32>) -> tensor<?x?x8xf32>
  %offsets = arith.subf %xs, %ys : tensor<?x?x8xf32>
  %squares = arith.mulf %offsets, %offsets : tensor<?x?x8xf32>
  // SHORT-NOT: mlir:[[@LINE+1]]:{{.*}} remark
  %distances = unmat.reduce sum %squares axes [-1] : (tensor<?x?x8xf32>) -> tensor<?x?xf32>
  %least = unmat.reduce min %distances axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  return %least : tensor<?xf32>
}

func.func @nearest_16(%x: tensor<?x1x16xf32>, %y: tensor<?x16xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x1x16xf32>
  %m = tensor.dim %y, %c0 : tensor<?x16xf32>
  %xs = unmat.broadcast %x to [%n, %m, 16] : (tensor<?x1x16xf32>) -> tensor<?x?x16xf32>
  %ys = unmat.broadcast %y to [%n, %m, 16] : (tensor<?x16xf32>) -> tensor<?x?x16xf32>
  %offsets = arith.subf %xs, %ys : tensor<?x?x16xf32>
  %squares = arith.mulf %offsets, %offsets : tensor<?x?x16xf32>
  // CHECK: mlir:[[@LINE+1]]:{{.*}} unrolled [1, {{[2-9], [2-9]}}]
  %distances = unmat.reduce sum %squares axes [-1] : (tensor<?x?x16xf32>) -> tensor<?x?xf32>
  %least = unmat.reduce min %distances axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
  return %least : tensor<?xf32>
}
