// A processor with AVX512-BF16 takes the terms of a product of bf16 in pairs.
// DEFINE: %{cpu} = znver4
// DEFINE: %{nests} = unmat-opt %s --unmat-normalize --unmat-legalize-types \
// DEFINE:   --unmat-stream="remarks=false cpu=%{cpu}" --unmat-print-nests=cpu=%{cpu} -o /dev/null 2>&1
// RUN: %{nests} | FileCheck %s
// RUN: unmat-compile %s --entry=product --cpu=znver4 --emit=asm | FileCheck %s --check-prefix=CODE
// REDEFINE: %{cpu} = skylake-avx512
// RUN: %{nests} | FileCheck %s --check-prefix=NONE

// These run the instruction on a host that has it. An odd length leaves half a pair.
// RUN: unmat-check %s --sizes=0,1,2,3,33,130 --values=grid,real,special --plan-ahead
// RUN: unmat-check %s --sizes=19,67 --entry=product,transposed,odd --budget=4KiB

// NONE-NOT: in pairs
// CODE: vdpbf16ps

// CHECK-LABEL:   stream 1{{$}}
// CHECK-COUNT-2: in pairs along a2
func.func @product(%a: tensor<?x?xbf16>, %b: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %r = unmat.matmul %a, %b : (tensor<?x?xbf16>, tensor<?x?xbf16>) -> tensor<?x?xbf16>
  return %r : tensor<?x?xbf16>
}

// Both operands are paired as they lie, and one is then transposed.
// CHECK-LABEL:   stream 2{{$}}
// CHECK-COUNT-3: in pairs along a2
func.func @transposed(%a: tensor<?x?xbf16>, %b: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %r = unmat.einsum "ik,jk->ij" %a, %b : (tensor<?x?xbf16>, tensor<?x?xbf16>) -> tensor<?x?xbf16>
  return %r : tensor<?x?xbf16>
}

// CHECK-LABEL: stream 3{{$}}
// CHECK:       in pairs along a2
func.func @odd(%a: tensor<1031x37xbf16>, %b: tensor<1031x19xbf16>) -> tensor<37x19xbf16> {
  %r = unmat.einsum "ki,kj->ij" %a, %b : (tensor<1031x37xbf16>, tensor<1031x19xbf16>) -> tensor<37x19xbf16>
  return %r : tensor<37x19xbf16>
}

// A sum along two axes is paired along the last. A computed factor may read its position.
// CHECK-LABEL: stream 4{{$}}
// CHECK:       in pairs along a3
func.func @two_axes(%a: tensor<3x21x20xbf16>, %b: tensor<3x21x24xbf16>) -> tensor<20x24xbf16> {
  %masked = unmat.map (b: 3, k: 21, i: 20) %a[b, k, i] -> [b, k, i] : (tensor<3x21x20xbf16>) -> tensor<3x21x20xbf16> {
  ^bb0(%x: bf16):
    %k = unmat.index 1
    %i = unmat.index 2
    %is_seen = arith.cmpi ule, %k, %i : index
    %negated = arith.negf %x : bf16
    %own = arith.select %is_seen, %x, %negated : bf16
    unmat.yield %own : bf16
  }
  %r = unmat.einsum "bki,bkj->ij" %masked, %b : (tensor<3x21x20xbf16>, tensor<3x21x24xbf16>) -> tensor<20x24xbf16>
  return %r : tensor<20x24xbf16>
}

// A product with a vector reads each element once, so pairs would not pay.
// CHECK-LABEL: stream 5{{$}}
// CHECK-NOT:   in pairs
func.func @vector(%a: tensor<?x?xbf16>, %b: tensor<?xbf16>) -> tensor<?xbf16> {
  %r = unmat.matmul %a, %b : (tensor<?x?xbf16>, tensor<?xbf16>) -> tensor<?xbf16>
  return %r : tensor<?xbf16>
}

// CHECK-LABEL: stream 6{{$}}
// CHECK-NOT:   in pairs
func.func @halves(%a: tensor<?x?xf16>, %b: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %r = unmat.matmul %a, %b : (tensor<?x?xf16>, tensor<?x?xf16>) -> tensor<?x?xf16>
  return %r : tensor<?x?xf16>
}
