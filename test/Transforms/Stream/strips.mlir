// RUN: split-file %s %t

// The rows' sums have to be finished before the two products start, so no one
// kernel can share the scores. A loop over strips of 16 MiB can.
// RUN: unmat-opt %t/rows.mlir --unmat-stream 2>&1 | FileCheck %s --check-prefix=STRIPS
// STRIPS:     remark: stored in strips (16.8 MB), because several kernels share each strip of it
// STRIPS:     unmat.strips
// STRIPS-NEXT: unmat.stream strips [128, 0, 0] {{.*}} -> tensor<4096x32768xf32>
// STRIPS-NEXT:  unmat.contract sum
// STRIPS-NOT: unmat.contract {{.*}} -> tensor<4096x32768xf32>
// STRIPS:     return

// RUN: unmat-compile %t/rows.mlir --emit=plan --cpu=x86-64-v3 | FileCheck %s --check-prefix=PLAN
// PLAN:      %scores: 4096x32768xf32, 537 MB
// PLAN:        streamed in tiles of 128x32768, computed once, in kernel 1
// PLAN:      operations 207 G 20{{[78]}} G
// PLAN:      The workspace is {{(1[6-9]|2[0-9])\.[0-9]}} MB
// PLAN:      1. {{.*}} {{6[89]\.[0-9]}} G operations {{.*}} on each of 32 strips
// PLAN-NEXT:   stores %scores: 32768x128xf32, 16.8 MB, because several kernels share each strip of it

// Scores that are small enough to be stored whole need not be.
// RUN: sed s/4096x/512x/g %t/rows.mlir | unmat-opt --unmat-stream 2>&1 | FileCheck %s --check-prefix=FEW
// FEW: unmat.stream strips [128, 0, 0]

// With long rows, 16 MiB hold so few that each strip would spend its time reading `w`.
// RUN: sed 's/32768x/131072x/g; s/x256x/x4096x/g' %t/rows.mlir \
// RUN:   | unmat-opt --unmat-stream=cpu=x86-64-v3 2>&1 | FileCheck %s --check-prefix=LONG
// LONG: unmat.stream strips [{{(0, )?}}128, 0

// The panel and the partial results keep within a budget, or there are no strips.
// RUN: unmat-compile %t/rows.mlir --emit=plan --cpu=x86-64-v3 --budget=40MB | FileCheck %s --check-prefix=TIGHT
// TIGHT: The workspace is {{(1[6-9]|2[0-9])\.[0-9]}} MB
// RUN: unmat-opt %t/rows.mlir --unmat-stream="budget=4MiB" 2>&1 | FileCheck %s --check-prefix=NONE

// Here a sum over the rows is needed too, so no axis can be cut.
// RUN: unmat-opt %t/both.mlir --unmat-stream 2>&1 | FileCheck %s --check-prefix=NONE
// NONE-NOT: unmat.strips
// NONE:     unmat.stream
// NONE-NOT: unmat.strips

//--- rows.mlir
func.func @main(%h: tensor<4096x256xf32>, %w: tensor<32768x256xf32>) -> (tensor<4096x256xf32>, tensor<32768x256xf32>) {
  %scores = unmat.einsum "id,jd->ij" %h, %w : (tensor<4096x256xf32>, tensor<32768x256xf32>) -> tensor<4096x32768xf32>
  %p = unmat.softmax %scores axis 1 : (tensor<4096x32768xf32>) -> tensor<4096x32768xf32>
  %q = math.absf %p : tensor<4096x32768xf32>
  %dh = unmat.einsum "ij,jd->id" %q, %w : (tensor<4096x32768xf32>, tensor<32768x256xf32>) -> tensor<4096x256xf32>
  %dw = unmat.einsum "ij,id->jd" %q, %h : (tensor<4096x32768xf32>, tensor<4096x256xf32>) -> tensor<32768x256xf32>
  return %dh, %dw : tensor<4096x256xf32>, tensor<32768x256xf32>
}

//--- both.mlir
func.func @main(%h: tensor<16384x256xf32>, %w: tensor<32768x256xf32>) -> tensor<16384x256xf32> {
  %scores = unmat.einsum "id,jd->ij" %h, %w : (tensor<16384x256xf32>, tensor<32768x256xf32>) -> tensor<16384x32768xf32>
  %p = unmat.softmax %scores axis 1 : (tensor<16384x32768xf32>) -> tensor<16384x32768xf32>
  %q = unmat.softmax %p axis 0 : (tensor<16384x32768xf32>) -> tensor<16384x32768xf32>
  %out = unmat.einsum "ij,jd->id" %q, %w : (tensor<16384x32768xf32>, tensor<32768x256xf32>) -> tensor<16384x256xf32>
  return %out : tensor<16384x256xf32>
}
