// RUN: unmat-opt %s --unmat-normalize --unmat-fold-broadcasts 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK < %t
// RUN: unmat-check %s --unmat-normalize --unmat-fold-broadcasts=remarks=false --sizes=0,1,6 \
// RUN:   --values=grid,special
// RUN: unmat-check %s --sizes=0,1,19

!row = tensor<1x?xf32>
!three = tensor<3x?xf32>
!six = tensor<6x?xf32>

// CHECK-LABEL: @split_and_joined
// CHECK-NOT: scf.if
// CHECK: return
func.func @split_and_joined(%x: !six) -> !six {
  %a = unmat.slice %x[0:1] : (!six) -> !row
  %b = unmat.slice %x[1:4] : (!six) -> !three
  %c = unmat.slice %x[4:6] : (!six) -> tensor<2x?xf32>
  // REMARK: :[[@LINE+1]]:{{.*}} never built: the pieces of this concatenation are one view
  %r = unmat.concat %a, %b, %c axis 0 : (!row, !three, tensor<2x?xf32>) -> !six
  return %r : !six
}

// CHECK-LABEL: @every_other_row_backwards
// CHECK-NOT: scf.if
// CHECK: return
func.func @every_other_row_backwards(%x: !six) -> !three {
  %a = unmat.slice %x[5:6] : (!six) -> !row
  %b = unmat.slice %x[3:4] : (!six) -> !row
  %c = unmat.slice %x[1:2] : (!six) -> !row
  %r = unmat.concat %a, %b, %c axis 0 : (!row, !row, !row) -> !three
  return %r : !three
}

// CHECK-LABEL: @windows
// CHECK-NOT: scf.if
// CHECK: return
func.func @windows(%x: tensor<1x11xi32>) -> tensor<3x5xi32> {
  %a = unmat.slice %x[:, 0:5] : (tensor<1x11xi32>) -> tensor<1x5xi32>
  %b = unmat.slice %x[:, 3:8] : (tensor<1x11xi32>) -> tensor<1x5xi32>
  %c = unmat.slice %x[:, 6:11] : (tensor<1x11xi32>) -> tensor<1x5xi32>
  %r = unmat.concat %a, %b, %c axis 0
      : (tensor<1x5xi32>, tensor<1x5xi32>, tensor<1x5xi32>) -> tensor<3x5xi32>
  return %r : tensor<3x5xi32>
}

// CHECK-LABEL: @rows_of_a_product
// CHECK: unmat.contract
// CHECK-NOT: {{scf.if|unmat.contract}}
// CHECK: return
func.func @rows_of_a_product(%x: !six, %w: tensor<?x?xf32>) -> !six {
  %p = unmat.matmul %x, %w : (!six, tensor<?x?xf32>) -> !six
  %a = unmat.slice %p[0:3] : (!six) -> !three
  %b = unmat.slice %p[3:6] : (!six) -> !three
  %r = unmat.concat %a, %b axis 0 : (!three, !three) -> !six
  return %r : !six
}

// CHECK-LABEL: @uneven_steps
// CHECK: scf.if
func.func @uneven_steps(%x: !six) -> !three {
  %a = unmat.slice %x[0:1] : (!six) -> !row
  %b = unmat.slice %x[1:2] : (!six) -> !row
  %c = unmat.slice %x[3:4] : (!six) -> !row
  %r = unmat.concat %a, %b, %c axis 0 : (!row, !row, !row) -> !three
  return %r : !three
}

// CHECK-LABEL: @swapped_halves
// CHECK: scf.if
func.func @swapped_halves(%x: !six) -> !six {
  %a = unmat.slice %x[3:6] : (!six) -> !three
  %b = unmat.slice %x[0:3] : (!six) -> !three
  %r = unmat.concat %a, %b axis 0 : (!three, !three) -> !six
  return %r : !six
}

// CHECK-LABEL: @two_sources
// CHECK: scf.if
func.func @two_sources(%x: !six, %y: !six) -> !six {
  %a = unmat.slice %x[0:3] : (!six) -> !three
  %b = unmat.slice %y[3:6] : (!six) -> !three
  %r = unmat.concat %a, %b axis 0 : (!three, !three) -> !six
  return %r : !six
}

// The positions agree along the joined axis, but not along the other.
// CHECK-LABEL: @one_piece_reversed
// CHECK: scf.if
func.func @one_piece_reversed(%x: !six) -> !six {
  %a = unmat.slice %x[0:3] : (!six) -> !three
  %b = unmat.slice %x[3:6, ::-1] : (!six) -> !three
  %r = unmat.concat %a, %b axis 0 : (!three, !three) -> !six
  return %r : !six
}

// CHECK-LABEL: @padded
// CHECK: scf.if
func.func @padded(%x: !three) -> !six {
  %r = unmat.pad %x low [1, 0] high [2, 0] : (!three) -> !six
  return %r : !six
}
