// RUN: unmat-opt %s --unmat-lower-streams --split-input-file --verify-diagnostics

func.func @read_after_the_loop(%a: tensor<8x6xf32>) -> tensor<8x6xf32> {
  // expected-error @+1 {{has strips that do not suit its ops}}
  %s = unmat.stream tiles [4, 6] -> tensor<8x6xf32> attributes {panel, strips = array<i64: 4, 0>} {
    %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
    unmat.yield %0 : tensor<8x6xf32>
  }
  return %s : tensor<8x6xf32>
}

// -----

func.func @no_panel(%a: tensor<8x6xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{has strips that do not suit its ops}}
  %rows = unmat.stream tiles [4, 6] -> tensor<8xf32> attributes {strips = array<i64: 4, 0>} {
    %0 = unmat.contract sum (i: 8, j: 6) %a[i, j] -> [i] : (tensor<8x6xf32>) -> tensor<8xf32>
    unmat.yield %0 : tensor<8xf32>
  }
  return %rows : tensor<8xf32>
}

// -----

func.func @too_few_sizes(%a: tensor<8x6xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{has strips, which need a CPU, a size for each axis}}
  %rows = unmat.stream tiles [4, 6] -> tensor<8xf32> attributes {strips = array<i64: 4>} {
    %0 = unmat.contract sum (i: 8, j: 6) %a[i, j] -> [i] : (tensor<8x6xf32>) -> tensor<8xf32>
    unmat.yield %0 : tensor<8xf32>
  }
  return %rows : tensor<8xf32>
}

// -----

func.func @unfinished_sum(%a: tensor<8x6xf32>) -> tensor<8xf32> {
  %s = unmat.stream tiles [4, 6] -> tensor<8x6xf32> attributes {panel, strips = array<i64: 4, 0>} {
    %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
    unmat.yield %0 : tensor<8x6xf32>
  }
  %columns = unmat.stream tiles [6, 4] -> tensor<6xf32> attributes {strips = array<i64: 0, 4>} {
    %0 = unmat.contract sum (j: 6, i: 8) %s[i, j] -> [j] : (tensor<8x6xf32>) -> tensor<6xf32>
    unmat.yield %0 : tensor<6xf32>
  }
  // expected-error @+1 {{has strips that do not suit its ops}}
  %rows = unmat.stream tiles [4, 6] -> tensor<8xf32> attributes {strips = array<i64: 4, 0>} {
    %0 = unmat.contract sum (i: 8, j: 6) %s[i, j], %columns[j] -> [i] : (tensor<8x6xf32>, tensor<6xf32>) -> tensor<8xf32>
    unmat.yield %0 : tensor<8xf32>
  }
  return %rows : tensor<8xf32>
}

// -----

func.func @another_axis(%a: tensor<8x8xf32>) -> tensor<8xf32> {
  %s = unmat.stream tiles [4, 8] -> tensor<8x8xf32> attributes {panel, strips = array<i64: 4, 0>} {
    %0 = unmat.contract sum (i: 8, j: 8) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
    unmat.yield %0 : tensor<8x8xf32>
  }
  // expected-error @+1 {{has strips that do not suit its ops}}
  %columns = unmat.stream tiles [4, 8] -> tensor<8xf32> attributes {strips = array<i64: 4, 0>} {
    %0 = unmat.contract sum (j: 8, i: 8) %s[i, j] -> [j] : (tensor<8x8xf32>) -> tensor<8xf32>
    unmat.yield %0 : tensor<8xf32>
  }
  return %columns : tensor<8xf32>
}

// -----

func.func @panel_yielded_twice(%a: tensor<8x6xf32>) -> tensor<8x6xf32> {
  // expected-error @+1 {{has strips that do not suit its ops}}
  %s:2 = unmat.stream tiles [4, 6] -> tensor<8x6xf32>, tensor<8x6xf32> attributes {panel, strips = array<i64: 4, 0>} {
    %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
    unmat.yield %0, %0 : tensor<8x6xf32>, tensor<8x6xf32>
  }
  return %s#1 : tensor<8x6xf32>
}
