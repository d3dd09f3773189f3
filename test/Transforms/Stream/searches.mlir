// A reduction over all pairs is searched where bounds may rule out terms, and sorting is cheap beside it.
// RUN: unmat-opt %s --unmat-stream=remarks=false | FileCheck %s
// RUN: unmat-opt %s --unmat-stream="remarks=false search=never" | FileCheck %s --check-prefix=NONE
// RUN: unmat-opt %s --unmat-stream="remarks=false cpu=sm_80" | FileCheck %s --check-prefix=NONE
// RUN: unmat-opt %s --unmat-stream="remarks=false budget=1MiB" | FileCheck %s --check-prefix=NONE
// RUN: unmat-opt %s --unmat-to-linalg | FileCheck %s --check-prefix=UPSTREAM
// RUN: not unmat-opt %s --unmat-stream=search=often 2>&1 | FileCheck %s --check-prefix=ERROR

// NONE-NOT: {{ search }}
// UPSTREAM-NOT: unmat_order
// ERROR: search must be auto, never or always, but is 'often'

!line = tensor<100000xf32>
!pairs = tensor<100000x100000xf32>

func.func private @gaps(%x: !line, %y: !line) -> !pairs {
  %gaps = unmat.map (i: 100000, j: 100000) %x[i], %y[j] -> [i, j] : (!line, !line) -> !pairs {
  ^bb0(%a: f32, %b: f32):
    %difference = arith.subf %a, %b : f32
    %gap = math.absf %difference : f32
    unmat.yield %gap : f32
  }
  return %gaps : !pairs
}

// CHECK-LABEL: @nearest
// CHECK:       unmat.stream {{.*}} search
// CHECK:         unmat.contract min
func.func @nearest(%x: !line, %y: !line) -> !line {
  %gaps = call @gaps(%x, %y) : (!line, !line) -> !pairs
  %least = unmat.reduce min %gaps axes [1] : (!pairs) -> !line
  return %least : !line
}

// Each direction has a walk of its own.
// CHECK-LABEL:   @both_ways
// CHECK-COUNT-2: unmat.stream {{.*}} search
func.func @both_ways(%x: !line, %y: !line) -> (!line, !line) {
  %gaps = call @gaps(%x, %y) : (!line, !line) -> !pairs
  %rows = unmat.reduce min %gaps axes [1] : (!pairs) -> !line
  %columns = unmat.reduce min %gaps axes [0] : (!pairs) -> !line
  return %rows, %columns : !line, !line
}

// A total becomes one of each row, and one of those.
// CHECK-LABEL: @closest_pair
// CHECK:       unmat.stream {{.*}} search -> tensor<100000xf32>
// CHECK:       unmat.stream
// CHECK-NEXT:    unmat.contract min (i: 100000)
func.func @closest_pair(%x: !line, %y: !line) -> tensor<f32> {
  %gaps = call @gaps(%x, %y) : (!line, !line) -> !pairs
  %least = unmat.reduce min %gaps : (!pairs) -> tensor<f32>
  return %least : tensor<f32>
}

// An operand is stored, so that it can be sorted.
// CHECK-LABEL: @of_a_function
// CHECK:       unmat.stream
// CHECK:         math.sin
// CHECK:       unmat.stream {{.*}} search
// CHECK-NOT:     math.sin
func.func @of_a_function(%x: !line, %y: !line) -> !line {
  %sine = math.sin %y : !line
  %gaps = call @gaps(%x, %sine) : (!line, !line) -> !pairs
  %least = unmat.reduce min %gaps axes [1] : (!pairs) -> !line
  return %least : !line
}

// Every term of a plain sum counts, and its total stays whole.
// CHECK-LABEL: @plain_sum
// CHECK-NOT:   {{ search }}
// CHECK:       unmat.contract sum (i: 100000, j: 100000) {{.*}} -> []
func.func @plain_sum(%x: !line, %y: !line) -> tensor<f32> {
  %gaps = call @gaps(%x, %y) : (!line, !line) -> !pairs
  %total = unmat.reduce sum %gaps : (!pairs) -> tensor<f32>
  return %total : tensor<f32>
}

// An operand of both axes would have to be read whole.
// CHECK-LABEL: @with_a_matrix
// CHECK-NOT:   {{ search }}
func.func @with_a_matrix(%x: !line, %y: !line, %toll: !pairs) -> !line {
  %gaps = call @gaps(%x, %y) : (!line, !line) -> !pairs
  %costs = arith.addf %gaps, %toll : !pairs
  %least = unmat.reduce min %costs axes [1] : (!pairs) -> !line
  return %least : !line
}

// Sorting the long axis would take longer than visiting its few partners.
// CHECK-LABEL: @few_columns
// CHECK-NOT:   {{ search }}
func.func @few_columns(%x: !line, %y: tensor<200xf32>) -> !line {
  %gaps = unmat.map (i: 100000, j: 200) %x[i], %y[j] -> [i, j] : (!line, tensor<200xf32>) -> tensor<100000x200xf32> {
  ^bb0(%a: f32, %b: f32):
    %difference = arith.subf %a, %b : f32
    %gap = math.absf %difference : f32
    unmat.yield %gap : f32
  }
  %least = unmat.reduce min %gaps axes [1] : (tensor<100000x200xf32>) -> !line
  return %least : !line
}
