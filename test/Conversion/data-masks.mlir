// A mask of data skips tiles by the bounds of its blocks, on a CPU and on a GPU.
// RUN: unmat-opt %s --unmat-lower-streams | FileCheck %s
// RUN: unmat-check %s --values=grid,special
// RUN: unmat-check %s --values=grid,special --target=cuda-emulated --entry=runs,finite_mask

!ids = tensor<2100xi32>
!line = tensor<2100xf32>
!pairs = tensor<2100x2100xf32>

// The ids come in runs of about 300, with ragged ends.
func.func private @make_ids(%noise: !ids) -> !ids {
  %ids = unmat.stream tiles [512] lanes 0 -> !ids {
    %own = unmat.map (i: 2100) %noise[i] -> [i] : (!ids) -> !ids {
    ^bb0(%shift: i32):
      %i = unmat.index 0
      %position = arith.index_cast %i : index to i32
      %moved = arith.addi %position, %shift : i32
      %length = arith.constant 300 : i32
      %id = arith.divsi %moved, %length : i32
      unmat.yield %id : i32
    }
    unmat.yield %own : !ids
  }
  return %ids : !ids
}

// CHECK-LABEL: @runs
// CHECK:       arith.minsi {{.*}} : i32
// CHECK:       scf.if
// CHECK:       library_call = "unmat_tally"
func.func @runs(%noise: !ids, %x: !line) -> !line {
  %ids = call @make_ids(%noise) : (!ids) -> !ids
  %r = unmat.stream tiles [64, 128] lanes 0 bounded -> !line {
    %kept = unmat.map (i: 2100, j: 2100) %ids[i], %ids[j], %x[j] -> [i, j] : (!ids, !ids, !line) -> !pairs {
    ^bb0(%row: i32, %column: i32, %element: f32):
      %keep = arith.cmpi eq, %row, %column : i32
      %one = arith.uitofp %keep : i1 to f32
      %term = arith.mulf %one, %element : f32
      unmat.yield %term : f32
    }
    %sum = unmat.contract sum (i: 2100, j: 2100) %kept[i, j] -> [i] : (!pairs) -> !line
    unmat.yield %sum : !line
  }
  return %r : !line
}

// A hidden tile is skipped once the shift of each of its rows is seen to be far above the mask.
// CHECK-LABEL: @finite_mask
// CHECK:       scf.for {{.*}} -> (i1)
// CHECK:       scf.if
func.func @finite_mask(%noise: !ids, %x: !line) -> (!line, !line) {
  %ids = call @make_ids(%noise) : (!ids) -> !ids
  %r:2 = unmat.stream tiles [64, 128] lanes 0 bounded -> !line, !line {
    %kept = unmat.map (i: 2100, j: 2100) %ids[i], %ids[j], %x[j] -> [i, j] : (!ids, !ids, !line) -> !pairs {
    ^bb0(%row: i32, %column: i32, %element: f32):
      %keep = arith.cmpi sgt, %row, %column : i32
      %low = arith.constant -1.0e9 : f32
      %score = arith.select %keep, %element, %low : f32
      unmat.yield %score : f32
    }
    %sum:2 = unmat.contract shifted_sum (i: 2100, j: 2100) %kept[i, j] -> [i], [i] : (!pairs) -> (!line, !line)
    unmat.yield %sum#0, %sum#1 : !line, !line
  }
  return %r#0, %r#1 : !line, !line
}

// Without `bounded`, the plan has no memory for bounds.
// CHECK-LABEL: @unbounded
// CHECK-NOT:   scf.if
func.func @unbounded(%ids: !ids, %x: !line) -> !line {
  %r = unmat.stream tiles [64, 128] lanes 0 -> !line {
    %kept = unmat.map (i: 2100, j: 2100) %ids[i], %ids[j], %x[j] -> [i, j] : (!ids, !ids, !line) -> !pairs {
    ^bb0(%row: i32, %column: i32, %element: f32):
      %keep = arith.cmpi eq, %row, %column : i32
      %zero = arith.constant 0.0 : f32
      %term = arith.select %keep, %element, %zero : f32
      unmat.yield %term : f32
    }
    %sum = unmat.contract sum (i: 2100, j: 2100) %kept[i, j] -> [i] : (!pairs) -> !line
    unmat.yield %sum : !line
  }
  return %r : !line
}
