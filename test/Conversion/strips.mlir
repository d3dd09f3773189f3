// RUN: unmat-opt %s --unmat-lower-streams | FileCheck %s --implicit-check-not=unmat.
// RUN: unmat-check %s --values=grid,special --sizes=0,21
// RUN: unmat-check %s --values=grid,special --sizes=0,21 --target=cuda-emulated --threads=1

// The sum over the rows is filled first. The panel has the strip's axis last, the
// partial results hold one strip, and the last strip is short.
// CHECK-LABEL: @normalised_rows
// CHECK:         scf.forall (
// CHECK:         scf.for %
// CHECK:           tensor.empty() : tensor<50x8xf32>
// CHECK:           tensor.empty() : tensor<3x8xf32>
// CHECK:           tensor.empty() : tensor<2x8x2xf32>
// CHECK-NOT:     tensor<?x50xf32>
// CHECK:         return
func.func @normalised_rows(%a: tensor<?x3xf32>, %b: tensor<3x50xf32>, %c: tensor<50x2xf32>)
    -> (tensor<?xf32>, tensor<?x2xf32>, tensor<50x3xf32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?x3xf32>
  %loop:3 = unmat.strips -> tensor<?xf32>, tensor<?x2xf32>, tensor<50x3xf32> {
    %s = unmat.stream strips [8, 0, 0] tiles [4, 16, 3] lanes 0 -> tensor<?x50xf32> {
      %0 = unmat.contract sum (i: %n, j: 50, k: 3) %a[i, k], %b[k, j] -> [i, j]
          : (tensor<?x3xf32>, tensor<3x50xf32>) -> tensor<?x50xf32>
      unmat.yield %0 : tensor<?x50xf32>
    }
    %top = unmat.stream strips [8, 0] tiles [8, 8] lanes 0 split 1 into 3 -> tensor<?xf32> {
      %0 = unmat.contract max (i: %n, j: 50) %s[i, j] -> [i] : (tensor<?x50xf32>) -> tensor<?xf32>
      unmat.yield %0 : tensor<?xf32>
    }
    %rows = unmat.stream strips [8, 0, 0] tiles [4, 2, 16] lanes 0 split 2 into 2 -> tensor<?x2xf32> {
      %0 = unmat.contract sum (i: %n, k: 2, j: 50) %s[i, j], %top[i], %c[j, k] -> [i, k]
          : (tensor<?x50xf32>, tensor<?xf32>, tensor<50x2xf32>) -> tensor<?x2xf32>
      unmat.yield %0 : tensor<?x2xf32>
    }
    %columns = unmat.stream strips [0, 0, 8] tiles [16, 3, 4] lanes 1 -> tensor<50x3xf32> {
      %0 = unmat.contract sum (j: 50, k: 3, i: %n) %s[i, j], %top[i], %a[i, k] -> [j, k]
          : (tensor<?x50xf32>, tensor<?xf32>, tensor<?x3xf32>) -> tensor<50x3xf32>
      unmat.yield %0 : tensor<50x3xf32>
    }
    unmat.yield %top, %rows, %columns : tensor<?xf32>, tensor<?x2xf32>, tensor<50x3xf32>
  }
  return %loop#0, %loop#1, %loop#2 : tensor<?xf32>, tensor<?x2xf32>, tensor<50x3xf32>
}

// Two axes are cut, and are the factors of one dimension. Positions, and so the
// tiles that a mask skips, count from the start of the whole axis. One result
// keeps one cut axis and reduces the other.
// CHECK-LABEL: @two_axes
// CHECK:         scf.for %
// CHECK:           arith.remui
// CHECK:           tensor.empty() : tensor<12x1x4xi32>
// CHECK:           scf.if
func.func @two_axes(%a: tensor<30xi32>, %b: tensor<12xi32>) -> (tensor<30xi64>, tensor<12xi32>, tensor<10xi32>) {
  %zero = arith.constant 0 : i32
  %loop:3 = unmat.strips -> tensor<30xi64>, tensor<12xi32>, tensor<10xi32> {
    %s = unmat.stream strips [1, 4, 0] tiles [1, 4, 8] lanes 1 -> tensor<30x12xi32> {
      %0 = unmat.contract sum (b: 3, i: 10, j: 12) %a[(b, i)], %b[j] -> [(b, i), j]
          : (tensor<30xi32>, tensor<12xi32>) -> tensor<30x12xi32>
      unmat.yield %0 : tensor<30x12xi32>
    }
    %best = unmat.stream strips [1, 4, 0] tiles [1, 2, 4] lanes 1 split 2 into 3 -> tensor<30xi64> {
      %0:2 = unmat.contract argmax (b: 3, i: 10, j: 12) %s[(b, i), j] -> [(b, i)], [(b, i)]
          : (tensor<30x12xi32>) -> (tensor<30xi32>, tensor<30xi64>)
      unmat.yield %0#1 : tensor<30xi64>
    }
    %columns = unmat.stream strips [0, 1, 4] tiles [2, 1, 2] lanes 0 -> tensor<12xi32> {
      %lower = unmat.map (b: 3, i: 10, j: 12) %s[(b, i), j] -> [b, i, j] : (tensor<30x12xi32>) -> tensor<3x10x12xi32> {
      ^bb0(%element: i32):
        %i = unmat.index 1
        %j = unmat.index 2
        %keep = arith.cmpi sle, %j, %i : index
        %kept = arith.select %keep, %element, %zero : i32
        unmat.yield %kept : i32
      }
      %0 = unmat.contract sum (j: 12, b: 3, i: 10) %lower[b, i, j] -> [j] : (tensor<3x10x12xi32>) -> tensor<12xi32>
      unmat.yield %0 : tensor<12xi32>
    }
    %least = unmat.stream strips [4, 1, 0] tiles [4, 1, 12] lanes 0 -> tensor<10xi32> {
      %0 = unmat.contract min (i: 10, b: 3, j: 12) %s[(b, i), j] -> [i] : (tensor<30x12xi32>) -> tensor<10xi32>
      unmat.yield %0 : tensor<10xi32>
    }
    unmat.yield %best, %columns, %least : tensor<30xi64>, tensor<12xi32>, tensor<10xi32>
  }
  return %loop#0, %loop#1, %loop#2 : tensor<30xi64>, tensor<12xi32>, tensor<10xi32>
}

// The chunks of a split write the results that keep its axis directly, here the
// panel and a sum over the strips, in the one sweep that makes their partial
// results for the others.
// CHECK-LABEL: @kept_and_reduced
// CHECK:         scf.for %
// CHECK:           scf.forall ({{.*}} -> (tensor<50x8xf32>, tensor<3x8xf32>)
// CHECK:           scf.forall ({{.*}} -> (tensor<4x8x2xf32>, tensor<50x3xf32>)
// CHECK:             math.absf
// CHECK-NOT:     math.absf
// CHECK:         return
func.func @kept_and_reduced(%a: tensor<?x3xf32>, %b: tensor<3x50xf32>, %c: tensor<50x2xf32>)
    -> (tensor<?x2xf32>, tensor<50x3xf32>) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?x3xf32>
  %loop:2 = unmat.strips -> tensor<?x2xf32>, tensor<50x3xf32> {
    %s, %top = unmat.stream strips [8, 0, 0] tiles [8, 8, 3] lanes 0 split 1 into 3 -> tensor<?x50xf32>, tensor<?xf32> {
      %0 = unmat.contract sum (i: %n, j: 50, k: 3) %a[i, k], %b[k, j] -> [i, j]
          : (tensor<?x3xf32>, tensor<3x50xf32>) -> tensor<?x50xf32>
      %1 = unmat.contract max (i: %n, j: 50) %0[i, j] -> [i] : (tensor<?x50xf32>) -> tensor<?xf32>
      unmat.yield %0, %1 : tensor<?x50xf32>, tensor<?xf32>
    }
    %result:2 = unmat.stream strips [8, 0, 0, 0] tiles [8, 2, 4, 3] lanes 0 split 2 into 4 -> tensor<?x2xf32>, tensor<50x3xf32> {
      %gap = unmat.map (i: %n, j: 50) %s[i, j], %top[i] -> [i, j] : (tensor<?x50xf32>, tensor<?xf32>) -> tensor<?x50xf32> {
      ^bb0(%score: f32, %m: f32):
        %difference = arith.subf %score, %m : f32
        %size = math.absf %difference : f32
        unmat.yield %size : f32
      }
      %rows = unmat.contract sum (i: %n, k: 2, j: 50) %gap[i, j], %c[j, k] -> [i, k]
          : (tensor<?x50xf32>, tensor<50x2xf32>) -> tensor<?x2xf32>
      %columns = unmat.contract sum (j: 50, k: 3, i: %n) %gap[i, j], %a[i, k] -> [j, k]
          : (tensor<?x50xf32>, tensor<?x3xf32>) -> tensor<50x3xf32>
      unmat.yield %rows, %columns : tensor<?x2xf32>, tensor<50x3xf32>
    }
    unmat.yield %result#0, %result#1 : tensor<?x2xf32>, tensor<50x3xf32>
  }
  return %loop#0, %loop#1 : tensor<?x2xf32>, tensor<50x3xf32>
}

// The panel is itself merged from partial results. Its readers are a scan along
// the other axis, and a split top-k.
// CHECK-LABEL: @merged_panel
// CHECK:         tensor.empty() : tensor<10x4xi32>
// CHECK:         tensor.empty() : tensor<2x10x4xi32>
func.func @merged_panel(%a: tensor<9x6xi32>, %b: tensor<6x10xi32>) -> (tensor<10xi32>, tensor<9x2xi64>) {
  %loop:2 = unmat.strips -> tensor<10xi32>, tensor<9x2xi64> {
    %s = unmat.stream strips [4, 0, 0] tiles [4, 4, 2] lanes 0 split 2 into 2 -> tensor<9x10xi32> {
      %0 = unmat.contract sum (i: 9, j: 10, k: 6) %a[i, k], %b[k, j] -> [i, j]
          : (tensor<9x6xi32>, tensor<6x10xi32>) -> tensor<9x10xi32>
      unmat.yield %0 : tensor<9x10xi32>
    }
    %sums = unmat.stream strips [0, 4] tiles [4, 2] lanes 1 -> tensor<10xi32> {
      %0 = unmat.contract sum (i: 9, j: 10) scan(j) %s[i, j] -> [i, j] : (tensor<9x10xi32>) -> tensor<9x10xi32>
      %1 = unmat.contract sum (j: 10, i: 9) %0[i, j] -> [j] : (tensor<9x10xi32>) -> tensor<10xi32>
      unmat.yield %1 : tensor<10xi32>
    }
    %best = unmat.stream strips [4, 0, 0] tiles [2, 1, 4] lanes 2 split 2 into 2 -> tensor<9x2xi64> {
      %0:2 = unmat.contract largest (i: 9, k: 2, j: 10) slot(k) %s[i, j] -> [i, k], [i, k]
          : (tensor<9x10xi32>) -> (tensor<9x2xi32>, tensor<9x2xi64>)
      unmat.yield %0#1 : tensor<9x2xi64>
    }
    unmat.yield %sums, %best : tensor<10xi32>, tensor<9x2xi64>
  }
  return %loop#0, %loop#1 : tensor<10xi32>, tensor<9x2xi64>
}

// The strips cut the columns, and a second panel is made from the first.
// CHECK-LABEL: @two_panels
// CHECK:         scf.for %
// CHECK-COUNT-2:   tensor.empty() : tensor<9x4xf32>
// CHECK-NOT:     tensor<9x10xf32>
// CHECK:         return
func.func @two_panels(%a: tensor<9x6xf32>, %b: tensor<10x6xf32>) -> (tensor<9x6xf32>, tensor<10x6xf32>) {
  %loop:2 = unmat.strips -> tensor<9x6xf32>, tensor<10x6xf32> {
    %s = unmat.stream strips [0, 4, 0] tiles [4, 4, 6] lanes 1 -> tensor<9x10xf32> {
      %0 = unmat.contract sum (i: 9, j: 10, k: 6) %a[i, k], %b[j, k] -> [i, j]
          : (tensor<9x6xf32>, tensor<10x6xf32>) -> tensor<9x10xf32>
      unmat.yield %0 : tensor<9x10xf32>
    }
    %g = unmat.stream strips [0, 4] tiles [4, 4] lanes 1 -> tensor<9x10xf32> {
      %0 = unmat.map (i: 9, j: 10) %s[i, j] -> [i, j] : (tensor<9x10xf32>) -> tensor<9x10xf32> {
      ^bb0(%score: f32):
        %size = math.absf %score : f32
        unmat.yield %size : f32
      }
      unmat.yield %0 : tensor<9x10xf32>
    }
    %rows = unmat.stream strips [0, 0, 4] tiles [4, 6, 4] lanes 1 -> tensor<9x6xf32> {
      %0 = unmat.contract sum (i: 9, k: 6, j: 10) %g[i, j], %b[j, k] -> [i, k]
          : (tensor<9x10xf32>, tensor<10x6xf32>) -> tensor<9x6xf32>
      unmat.yield %0 : tensor<9x6xf32>
    }
    %columns = unmat.stream strips [4, 0, 0] tiles [4, 6, 4] lanes 1 -> tensor<10x6xf32> {
      %0 = unmat.contract sum (j: 10, k: 6, i: 9) %g[i, j], %a[i, k] -> [j, k]
          : (tensor<9x10xf32>, tensor<9x6xf32>) -> tensor<10x6xf32>
      unmat.yield %0 : tensor<10x6xf32>
    }
    unmat.yield %rows, %columns : tensor<9x6xf32>, tensor<10x6xf32>
  }
  return %loop#0, %loop#1 : tensor<9x6xf32>, tensor<10x6xf32>
}
