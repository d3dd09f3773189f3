// RUN: unmat-opt %s --unmat-lower-streams --split-input-file --verify-diagnostics

func.func @outside_a_loop(%a: tensor<8x6xf32>) {
  // expected-error @+1 {{must have strips if and only if it is in unmat.strips}}
  %s = unmat.stream strips [4, 0] tiles [4, 6] -> tensor<8x6xf32> {
    %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
    unmat.yield %0 : tensor<8x6xf32>
  }
  return
}

// -----

func.func @no_strips(%a: tensor<8x6xf32>) {
  %loop = unmat.strips -> tensor<8x6xf32> {
    // expected-error @+1 {{must have strips if and only if it is in unmat.strips}}
    %s = unmat.stream tiles [4, 6] -> tensor<8x6xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
      unmat.yield %0 : tensor<8x6xf32>
    }
    unmat.yield %s : tensor<8x6xf32>
  }
  return
}

// -----

func.func @too_few_lengths(%a: tensor<8x6xf32>) {
  %loop = unmat.strips -> tensor<8x6xf32> {
    // expected-error @+1 {{needs a length of strip for each axis}}
    %s = unmat.stream strips [4] tiles [4, 6] -> tensor<8x6xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
      unmat.yield %0 : tensor<8x6xf32>
    }
    unmat.yield %s : tensor<8x6xf32>
  }
  return
}

// -----

func.func @nothing_cut(%a: tensor<8x6xf32>) {
  %loop = unmat.strips -> tensor<8x6xf32> {
    // expected-error @+1 {{at least one positive}}
    %s = unmat.stream strips [0, 0] tiles [4, 6] -> tensor<8x6xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
      unmat.yield %0 : tensor<8x6xf32>
    }
    unmat.yield %s : tensor<8x6xf32>
  }
  return
}

// -----

func.func @other_op(%a: tensor<8x6xf32>) {
  %loop = unmat.strips -> tensor<8x6xf32> {
    %s = unmat.stream strips [4, 0] tiles [4, 6] -> tensor<8x6xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
      unmat.yield %0 : tensor<8x6xf32>
    }
    // expected-error @+1 {{is in a loop over strips, which holds only streams}}
    %unused = arith.constant 0 : index
    unmat.yield %s : tensor<8x6xf32>
  }
  return
}

// -----

func.func @yielded_twice(%a: tensor<8x6xf32>) {
  %loop:2 = unmat.strips -> tensor<8x6xf32>, tensor<8x6xf32> {
    %s = unmat.stream strips [4, 0] tiles [4, 6] -> tensor<8x6xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
      unmat.yield %0 : tensor<8x6xf32>
    }
    // expected-error @+1 {{names a value twice}}
    unmat.yield %s, %s : tensor<8x6xf32>, tensor<8x6xf32>
  }
  return
}

// -----

func.func @no_product(%a: tensor<8x6xf32>) {
  %loop = unmat.strips -> tensor<8x6xf32> {
    // expected-error @+1 {{is left to cuBLAS, which needs a target with +cublas}}
    %s = unmat.stream library strips [4, 0] tiles [4, 6] -> tensor<8x6xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
      unmat.yield %0 : tensor<8x6xf32>
    }
    unmat.yield %s : tensor<8x6xf32>
  }
  return
}

// -----

func.func @panel_is_a_sum(%a: tensor<8x6xf32>) -> tensor<8xf32> {
  %loop = unmat.strips -> tensor<8xf32> {
    %s = unmat.stream strips [4, 0] tiles [4, 6] -> tensor<8x6xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
      unmat.yield %0 : tensor<8x6xf32>
    }
    // expected-error @+1 {{has strips that do not suit its ops}}
    %columns = unmat.stream strips [0, 4] tiles [6, 4] -> tensor<6xf32> {
      %0 = unmat.contract sum (j: 6, i: 8) %s[i, j] -> [j] : (tensor<8x6xf32>) -> tensor<6xf32>
      unmat.yield %0 : tensor<6xf32>
    }
    %rows = unmat.stream strips [4, 0] tiles [4, 6] -> tensor<8xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %s[i, j], %columns[j] -> [i] : (tensor<8x6xf32>, tensor<6xf32>) -> tensor<8xf32>
      unmat.yield %0 : tensor<8xf32>
    }
    unmat.yield %rows : tensor<8xf32>
  }
  return %loop : tensor<8xf32>
}

// -----

func.func @unfinished_sum(%a: tensor<8x6xf32>) -> (tensor<8xf32>, tensor<6xf32>) {
  %loop:2 = unmat.strips -> tensor<8xf32>, tensor<6xf32> {
    %s = unmat.stream strips [4, 0] tiles [4, 6] -> tensor<8x6xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x6xf32>, tensor<8x6xf32>) -> tensor<8x6xf32>
      unmat.yield %0 : tensor<8x6xf32>
    }
    %columns = unmat.stream strips [0, 4] tiles [6, 4] -> tensor<6xf32> {
      %0 = unmat.contract sum (j: 6, i: 8) %s[i, j] -> [j] : (tensor<8x6xf32>) -> tensor<6xf32>
      unmat.yield %0 : tensor<6xf32>
    }
    // expected-error @+1 {{has strips that do not suit its ops}}
    %rows = unmat.stream strips [4, 0] tiles [4, 6] -> tensor<8xf32> {
      %0 = unmat.contract sum (i: 8, j: 6) %s[i, j], %columns[j] -> [i] : (tensor<8x6xf32>, tensor<6xf32>) -> tensor<8xf32>
      unmat.yield %0 : tensor<8xf32>
    }
    unmat.yield %rows, %columns : tensor<8xf32>, tensor<6xf32>
  }
  return %loop#0, %loop#1 : tensor<8xf32>, tensor<6xf32>
}

// -----

func.func @another_axis(%a: tensor<8x8xf32>) -> tensor<8xf32> {
  %loop = unmat.strips -> tensor<8xf32> {
    %s = unmat.stream strips [4, 0] tiles [4, 8] -> tensor<8x8xf32> {
      %0 = unmat.contract sum (i: 8, j: 8) %a[i, j], %a[i, j] -> [i, j] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
      unmat.yield %0 : tensor<8x8xf32>
    }
    // expected-error @+1 {{has strips that do not suit its ops}}
    %columns = unmat.stream strips [4, 0] tiles [4, 8] -> tensor<8xf32> {
      %0 = unmat.contract sum (j: 8, i: 8) %s[i, j] -> [j] : (tensor<8x8xf32>) -> tensor<8xf32>
      unmat.yield %0 : tensor<8xf32>
    }
    unmat.yield %columns : tensor<8xf32>
  }
  return %loop : tensor<8xf32>
}
